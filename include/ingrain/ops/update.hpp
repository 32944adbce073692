/// The operations that change weights and gradient sums in place.
#pragma once

#include <ingrain/ops/elementwise.hpp>

namespace ingrain {

/// Factors on an optimizer's settings for one parameter.
struct tuning {
    double learning_rate = 1;
    double weight_decay = 1;
};

/// An optimizer is a struct of settings that may change between steps, with:
/// - `state_slots`, how many values it keeps for each weight; they start at 0;
/// - `at<Scalar>(step, tuning)`, its update rule for one parameter at a step counted from 1. The rule is called as
///   rule(gradient, weight&, state&...) on numbers or vectors. It uses simd::fma for every product that feeds a sum,
///   which leaves the compiler no choice of rounding;
/// - optionally `problem()`: what is wrong with the settings, or nothing.
template <class Optimizer>
concept optimizer = std::semiregular<Optimizer> && requires(const Optimizer& settings) {
    { Optimizer::state_slots } -> std::convertible_to<int>;
    settings.template at<float>(std::int64_t{1}, tuning{});
};

namespace ops {

/// Applies the optimizer's rule. Its arguments are the gradient, the weight and the state.
struct update : elementwise {
    static constexpr std::string_view name = "update";
};

/// sum = (keep ? sum : 0) + weight * gradient.
struct accumulate : elementwise {
    static constexpr std::string_view name = "accumulate";
    static auto forward(auto gradient, auto sum, auto keep, auto weight) {
        return simd::fma(weight, gradient, simd::select(keep > simd::zero_like(keep), sum, simd::zero_like(sum)));
    }
};

} // namespace ops

template <> struct registry<id_of<ops::update>> : registered<ops::update> {};
template <> struct registry<id_of<ops::accumulate>> : registered<ops::accumulate> {};

namespace detail {

constexpr bool updates_weight(const node& step) {
    for (const instruction& each : step.instructions)
        if (each.op == id_of<ops::update>) return true;
    return false;
}

} // namespace detail
} // namespace ingrain
