/// Piecewise-linear activations. A NaN passes through each, so that it reaches the loss and is reported.
#pragma once

#include <ingrain/ops/channels.hpp>
#include <ingrain/ops/comparisons.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/elementwise.hpp>

namespace ingrain {
namespace ops {

/// y = max(x, 0), with slope 0 at 0. The gradient reads y, so x may be overwritten.
struct relu : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "relu";
    static auto forward(auto x) { return simd::max(x, simd::zero_like(x)); }
    static auto backward(auto y, auto dy) { return simd::select(y > simd::zero_like(y), dy, simd::zero_like(dy)); }
};

/// y = min(max(x, 0), 6), with slope 0 at both corners.
struct relu6 : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "relu6";
    static auto forward(auto x) { return simd::min(relu::forward(x), simd::like(x, 6)); }
    static auto backward(auto y, auto dy) {
        return simd::select(y < simd::like(y, 6), relu::backward(y, dy), simd::zero_like(dy));
    }
};

/// y = x if x > 0, else slope * x.
struct prelu : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "prelu";
    static auto forward(auto x, auto slope) { return simd::select(x > simd::zero_like(x), x, slope * x); }
    static auto backward(auto x, auto slope, auto dy) {
        const auto zero = simd::zero_like(x);
        return std::array{simd::select(x > zero, dy, slope * dy), simd::select(x > zero, zero, x * dy)};
    }
};

/// y = relu6(x + 3) / 6.
struct hard_sigmoid : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "hard_sigmoid";
    static auto forward(auto x) { return relu6::forward(x + simd::like(x, 3)) * simd::like(x, 1.0 / 6); }
    static auto backward(auto x, auto dy) {
        return detail::only_if(simd::abs(x) < simd::like(x, 3), dy * simd::like(x, 1.0 / 6));
    }
};

/// y = x * hard_sigmoid(x).
struct hard_swish : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "hard_swish";
    static auto forward(auto x) { return x * hard_sigmoid::forward(x); }
    static auto backward(auto x, auto dy) {
        const auto between = simd::fma(x, simd::like(x, 1.0 / 3), simd::like(x, 0.5)) * dy;
        return simd::select(x < simd::like(x, 3), detail::only_if(x > simd::like(x, -3), between), dy);
    }
};

} // namespace ops

template <> struct registry<id_of<ops::relu>> : registered<ops::relu> {};
template <> struct registry<id_of<ops::relu6>> : registered<ops::relu6> {};
template <> struct registry<id_of<ops::prelu>> : registered<ops::prelu> {};
template <> struct registry<id_of<ops::hard_sigmoid>> : registered<ops::hard_sigmoid> {};
template <> struct registry<id_of<ops::hard_swish>> : registered<ops::hard_swish> {};

constexpr tensor relu(tensor x) { return map<ops::relu>({x}); }
constexpr tensor relu6(tensor x) { return map<ops::relu6>({x}); }
constexpr tensor hard_sigmoid(tensor x) { return map<ops::hard_sigmoid>({x}); }
constexpr tensor hard_swish(tensor x) { return map<ops::hard_swish>({x}); }
constexpr tensor leaky_relu(tensor x, double slope = 0.01) { return map<ops::prelu>({x, x.graph().scalar(slope)}); }

/// With slopes of the caller's, which broadcast against x.
constexpr tensor prelu(tensor x, tensor slopes) { return map<ops::prelu>({x, slopes}); }

struct prelu_options {
    bool per_channel = false;
    double start = 0.25;
};

/// A leaky ReLU that learns its slope. Makes `label.weight`, [1] or [channels].
constexpr tensor prelu(tensor x, const name& label, const prelu_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "prelu", label);
    if (!detail::require_name(g, label) || (options.per_channel && !detail::require_channels(x))) return g.nothing();
    const tensor slopes = g.parameter({label, ".weight"}, {options.per_channel ? detail::channels_of(x) : 1},
                                      init::constant(options.start));
    return prelu(x, options.per_channel ? detail::along_channels(slopes, x) : slopes);
}

} // namespace ingrain
