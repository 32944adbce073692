/// What an operation's gradient rule sees. A rule either builds each gradient from other operations, or asks for the
/// operation's own backward kernel.
#pragma once

#include <ingrain/ir/graph.hpp>

#include <bit>

namespace ingrain {

/// A set of positions: {0, 2}.
struct positions {
    unsigned bits = 0;

    constexpr positions() = default;
    constexpr positions(std::initializer_list<int> list) {
        for (const int position : list) bits |= 1U << static_cast<unsigned>(position);
    }
    static constexpr positions all() {
        positions every;
        every.bits = ~0U;
        return every;
    }
    constexpr bool has(int position) const { return (bits >> static_cast<unsigned>(position) & 1U) != 0; }
};

/// What a backward kernel reads besides the gradients of the outputs. Everything else may be freed or overwritten.
struct saved {
    positions inputs{};
    positions outputs{};
};

class derivation {
public:
    constexpr derivation(ingrain::graph& g, const detail::node& forward, const tensor_list& output_gradients)
        : graph_(g), forward_(forward), output_gradients_(output_gradients) {}

    constexpr ingrain::graph& graph() const { return graph_; }
    template <attribute_struct Options> constexpr Options options() const { return forward_.options.as<Options>(); }
    constexpr tensor input(int index) const { return {graph_, forward_.tensor_of(role::input, index)}; }
    constexpr tensor output(int index = 0) const { return {graph_, forward_.tensor_of(role::output, index)}; }
    /// Absent for an output that no loss depends on.
    constexpr tensor output_gradient(int index = 0) const { return output_gradients_[index]; }

    /// Whether anything below this input trains.
    constexpr bool wanted(int index) const { return tables().tensors[input(index).id()].needs_gradient; }

    /// Gives an input its gradient. One that was broadcast may be given in the larger shape, and is summed.
    constexpr void set(int index, tensor gradient) { input_gradients_[index] = gradient; }
    constexpr tensor input_gradient(int index) const { return input_gradients_[index]; }

    /// Adds one call of the operation's backward kernel, for those of `inputs` that are wanted.
    constexpr void by_kernel(positions inputs, saved needs = {}) {
        detail::node made = forward_;
        made.instructions = {};
        made.stage = detail::internals::at(graph_).stage;
        made.block = detail::internals::at(graph_).block;
        for (detail::operand& use : made.operands)
            use.access =
                (use.role == role::input ? needs.inputs : needs.outputs).has(use.index) ? access::read : access::none;
        for (int at = 0; at < output_gradients_.count; ++at)
            if (output_gradients_[at])
                made.operands.add({output_gradients_[at].id(), role::output_gradient, at, access::read});

        const bool elementwise = forward_.op->family == op_family::elementwise;
        for (int at = 0; at < tensor_list::capacity; ++at) {
            if (!inputs.has(at) || !wanted(at)) continue;
            const detail::tensor_record& like = tables().tensors[(elementwise ? output() : input(at)).id()];
            const int id = tables().add_tensor({.shape = like.shape, .layout = like.layout, .block = made.block});
            made.operands.add({id, role::input_gradient, at, access::write});
            made.gradients |= positions{at}.bits;
            set(at, {graph_, id});
        }
        if (made.gradients == 0) return;
        if (elementwise) add_own_instruction(made, std::countr_zero(made.gradients));
        tables().nodes.add(made);
    }

private:
    constexpr detail::program& tables() const { return detail::internals::tables(graph_); }

    ingrain::graph& graph_;
    const detail::node& forward_;
    tensor_list output_gradients_;
    tensor_list input_gradients_;
};

} // namespace ingrain
