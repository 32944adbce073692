/// What elementwise operations share: broadcasting, and the gradient rule that calls their `backward`.
#pragma once

#include <ingrain/base/simd_math.hpp>
#include <ingrain/ir/derivation.hpp>

namespace ingrain {

/// What an elementwise operation's `backward` takes before the output's gradient.
enum class keeps : std::uint8_t { inputs, output };

/// The base of an operation with `forward(x...)` alone, written once for numbers and vectors. It may add its own
/// `derive`. Booleans are 0 and 1, and integers arrive as doubles.
struct elementwise {
    static constexpr op_family family = op_family::elementwise;
};

/// The base of one that also has `backward(kept..., dy)`. That returns the first input's gradient, or a std::array
/// with those of the first `Gradients` inputs.
template <keeps Kept, int Gradients = 1> struct differentiable_elementwise : elementwise {
    static constexpr void derive(derivation& d) {
        for (int at = 0; at < Gradients; ++at)
            d.by_kernel({at}, Kept == keeps::output ? saved{.outputs = {0}} : saved{.inputs = positions::all()});
    }
};

template <class Op>
concept elementwise_operation = operation<Op> && std::derived_from<Op, elementwise>;

namespace detail {

/// Widens `whole` to take in `part` by NumPy's rule, except that the batch stays first and meets only itself or 1.
constexpr bool broadcast_into(shape& whole, const shape& part) {
    if (part.rank == 0) return true;
    shape merged = part.rank > whole.rank ? part : whole;
    const shape& lower = part.rank > whole.rank ? whole : part;
    const int lead = merged.rank - lower.rank;
    if (lower.batched && lead > 0) return false;
    for (int axis = 0; axis < lower.rank; ++axis) {
        const int a = merged.extents[axis + lead], b = lower.extents[axis];
        const bool a_is_batch = axis + lead == 0 && merged.batched, b_is_batch = axis == 0 && lower.batched;
        if (a == 1 && !a_is_batch)
            merged.extents[axis + lead] = b;
        else if ((a != b || a_is_batch != b_is_batch) && (b != 1 || b_is_batch))
            return false;
    }
    merged.batched = merged.batched || lower.batched;
    whole = merged;
    return true;
}

/// Real if any input is, else integer if any is, else boolean.
constexpr dtype common_element(const tensor_list& inputs) {
    dtype widest = dtype::boolean;
    for (const tensor x : inputs)
        if (x.element() < widest) widest = x.element();
    return widest;
}

/// Op on one vector or number from each argument; GradientOf is -1 for its forward pass.
template <elementwise_operation Op, int GradientOf, simd::value... Values> INGRAIN_INLINE auto evaluate(Values... x) {
    if constexpr (GradientOf < 0)
        return Op::forward(x...);
    else if constexpr (simd::value<decltype(Op::backward(x...))>)
        return Op::backward(x...);
    else
        return std::get<GradientOf>(Op::backward(x...));
}

} // namespace detail

/// Applies an elementwise operation to inputs that broadcast against each other.
template <elementwise_operation Op>
constexpr tensor map(const tensor_list& inputs, dtype element = dtype::real, const name& label = {}) {
    graph& g = inputs[0].graph();
    const graph::layer scope(g, Op::name, label);
    shape whole = inputs[0].shape();
    for (int at = 1; at < inputs.count; ++at) {
        const shape part = inputs[at].shape();
        if (detail::broadcast_into(whole, part)) continue;
        const shape& lower = part.rank < whole.rank ? part : whole;
        const bool displaced = part.rank == whole.rank ? part.batched != whole.batched : lower.batched;
        g.require(false, "shapes ", whole, " and ", part, " do not broadcast",
                  displaced ? "; the batch must stay the first axis" : "");
    }
    return g.apply<Op>(inputs, {whole, element});
}

} // namespace ingrain
