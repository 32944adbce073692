/// Piecewise-linear activations. A NaN passes through each, so that it reaches the loss and is reported.
#pragma once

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

} // namespace ops

template <> struct registry<id_of<ops::relu>> : registered<ops::relu> {};
template <> struct registry<id_of<ops::relu6>> : registered<ops::relu6> {};

constexpr tensor relu(tensor x) { return map<ops::relu>({x}); }
constexpr tensor relu6(tensor x) { return map<ops::relu6>({x}); }

} // namespace ingrain
