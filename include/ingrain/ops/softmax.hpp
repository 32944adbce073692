/// Softmax and its logarithm. Both subtract the largest value first, so that exp cannot overflow.
#pragma once

#include <ingrain/base/simd.hpp>
#include <ingrain/ops/axes.hpp>

namespace ingrain {
namespace ops {

/// y = exp(x) / sum(exp(x)) along an axis; dx = y * (dy - sum(dy * y)).
struct softmax : detail::along_one_axis {
    static constexpr std::string_view name = "softmax";
    static constexpr bool logarithm = false;
    static constexpr void derive(derivation& d) { d.by_kernel({0}, {.outputs = {0}}); }

    /// y as the gradient reads it. A line of minus infinity gives NaN, which masked attention then replaces by 0.
    INGRAIN_INLINE static auto kept(auto y) { return simd::select(simd::is_nan(y), simd::zero_like(y), y); }
};

/// y = x - log(sum(exp(x))) along an axis; dx = dy - exp(y) * sum(dy).
struct log_softmax : softmax {
    static constexpr std::string_view name = "log_softmax";
    static constexpr bool logarithm = true;
};

} // namespace ops

template <> struct registry<id_of<ops::softmax>> : registered<ops::softmax> {};
template <> struct registry<id_of<ops::log_softmax>> : registered<ops::log_softmax> {};

namespace detail {

template <std::derived_from<ops::softmax> Op> constexpr tensor normalise_along(tensor x, int axis) {
    const graph::layer scope(x.graph(), Op::name);
    if (!require_fixed_axis(x, axis) || !require_real(x)) return x.graph().nothing();
    return x.graph().apply<Op>({x}, x.type(), x.shape().axis(axis));
}

} // namespace detail

constexpr tensor softmax(tensor x, int axis = -1) { return detail::normalise_along<ops::softmax>(x, axis); }
constexpr tensor log_softmax(tensor x, int axis = -1) { return detail::normalise_along<ops::log_softmax>(x, axis); }

} // namespace ingrain
