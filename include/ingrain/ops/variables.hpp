/// How values enter and leave a branch or a loop: through variables, the only tensors that are written more than once.
/// The gradient of a variable is a variable too, so that each read below is the gradient of a write, and the reverse.
#pragma once

#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain {

namespace detail {

/// Which part of a sequence a trip of the loop around it means.
struct stepping {
    int axis = 1;
    int reverse = 0; ///< Whether the first trip means the last step.
};

} // namespace detail

namespace ops {

/// variable = x.
struct store : elementwise {
    static constexpr std::string_view name = "store";
    static auto forward(auto x) { return x; }
    static constexpr void derive(derivation& d);
};

/// y = variable. Its option says whether a loop carries the variable from trip to trip.
struct load : elementwise {
    static constexpr std::string_view name = "load";
    static auto forward(auto x) { return x; }
    static constexpr void derive(derivation& d);
};

/// This trip's step of the variable = x.
struct put_step : detail::builtin_operation {
    static constexpr std::string_view name = "put_step";
    static constexpr void derive(derivation& d);
};

/// y = this trip's step of the variable.
struct take_step : detail::builtin_operation {
    static constexpr std::string_view name = "take_step";
    static constexpr void derive(derivation& d);
};

} // namespace ops

template <> struct registry<id_of<ops::store>> : registered<ops::store> {};
template <> struct registry<id_of<ops::load>> : registered<ops::load> {};
template <> struct registry<id_of<ops::put_step>> : registered<ops::put_step> {};
template <> struct registry<id_of<ops::take_step>> : registered<ops::take_step> {};

namespace detail {

/// It has no layout, so nothing that reads or writes it is ever moved to another.
constexpr tensor make_variable(graph& g, const tensor_type& type, int block) {
    return {g, internals::tables(g).add_tensor({.shape = type.shape, .element = type.element, .block = block})};
}

constexpr void store(tensor variable, tensor x) { internals::overwrite<ops::store>(variable, {x}); }

constexpr tensor load(tensor variable, bool carried = false) {
    return variable.graph().apply<ops::load>({variable}, variable.type(), int{carried});
}

constexpr void put_step(tensor variable, tensor x, const stepping& where) {
    internals::overwrite<ops::put_step>(variable, {x}, where);
}

constexpr tensor take_step(tensor variable, const stepping& where) {
    return variable.graph().apply<ops::take_step>(
        {variable}, {without_axis(variable.shape(), where.axis), variable.element()}, where);
}

constexpr bool loads_carried(const node& step) { return step.op->id == id_of<ops::load> && step.options.words[0] != 0; }

constexpr bool reads_variable(const node& step) {
    return step.op->id == id_of<ops::load> || step.op->id == id_of<ops::take_step>;
}

} // namespace detail

constexpr void ops::store::derive(derivation& d) { d.set(0, detail::load(d.output_gradient())); }

constexpr void ops::put_step::derive(derivation& d) {
    d.set(0, detail::take_step(d.output_gradient(), d.options<detail::stepping>()));
}

// The deriver gives these two the variable's gradient beforehand, as their input's.
constexpr void ops::load::derive(derivation& d) {
    detail::store(d.input_gradient(0), d.output_gradient() ? d.output_gradient() : d.graph().scalar(0));
}

constexpr void ops::take_step::derive(derivation& d) {
    detail::put_step(d.input_gradient(0), d.output_gradient(), d.options<detail::stepping>());
}

} // namespace ingrain
