/// The operations that change weights, statistics and gradient sums in place.
#pragma once

#include <ingrain/ops/elementwise.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain {

/// Factors on an optimizer's settings for one parameter.
struct tuning {
    double learning_rate = 1;
    double weight_decay = 1;

    friend constexpr bool operator==(const tuning&, const tuning&) = default;
};

/// An optimizer is a struct of settings that may change between steps, with:
/// - `state_slots`, how many values it keeps for each weight, up to 6; they start at 0;
/// - `at<Scalar>(step, tuning)`, its update rule for one parameter at a step counted from 1. The rule is called as
///   rule(gradient, weight&, state&...) on numbers or vectors. It uses simd::fma for every product that feeds a sum,
///   which leaves the compiler no choice of rounding;
/// - optionally `problem()`: what is wrong with the settings, or nothing.
template <class Optimizer>
concept optimizer = std::semiregular<Optimizer> && requires(const Optimizer& settings) {
    { Optimizer::state_slots } -> std::convertible_to<int>;
    requires Optimizer::state_slots <= detail::max_arguments - 2; // The gradient and the weight come first.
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

/// statistic += share * (value - statistic), in a call that tracks statistics.
struct track : elementwise {
    static constexpr std::string_view name = "track";
    static auto forward(auto statistic, auto value, auto share, auto tracks) {
        return simd::fma(share * tracks, value - statistic, statistic);
    }
};

} // namespace ops

template <> struct registry<id_of<ops::update>> : registered<ops::update> {};
template <> struct registry<id_of<ops::accumulate>> : registered<ops::accumulate> {};
template <> struct registry<id_of<ops::track>> : registered<ops::track> {};

/// Moves a parameter of kind `statistic` towards a value of its size, in each training step. That happens in the
/// backward pass, so a step that is refused leaves it alone. `share` is one number.
constexpr void track(tensor statistic, tensor value, tensor share) {
    graph& g = statistic.graph();
    const graph::layer scope(g, "track");
    detail::program& p = detail::internals::tables(g);
    detail::cursor& at = detail::internals::at(g);
    const int index = p.tensors[statistic.id()].parameter;
    if (!g.require(index >= 0 && p.parameters[index].kind == parameter_kind::statistic,
                   "only a parameter of kind statistic can track a value") ||
        !g.training() || g.is_frozen(statistic) ||
        !g.require(p.blocks[at.block].loops == 0,
                   "running statistics cannot move inside a loop; freeze them, or use layer_norm"))
        return;
    const tensor_list inputs{statistic, reshape(value, statistic.shape()), share,
                             detail::internals::control(g, detail::control::tracks_statistics)};
    at.stage = stage::backward;
    detail::internals::overwrite<ops::track>(statistic, inputs);
}
constexpr void track(tensor statistic, tensor value, double share) {
    track(statistic, value, statistic.graph().scalar(share));
}

namespace detail {

/// The operands of an instruction that outlast the call: a weight with its state, or a statistic.
constexpr positions lasting_results(const instruction& step) {
    positions lasting;
    if (step.op == id_of<ops::track>) lasting = {step.result};
    for (int at = 1; step.op == id_of<ops::update> && at < step.argument_count; ++at)
        lasting.bits |= positions{step.arguments[at]}.bits;
    return lasting;
}

constexpr bool updates_weight(const node& step) {
    for (const instruction& each : step.instructions)
        if (each.op == id_of<ops::update>) return true;
    return false;
}

} // namespace detail
} // namespace ingrain
