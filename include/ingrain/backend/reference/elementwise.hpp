/// Elementwise operations and weight updates, one element at a time.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/base/finite.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain {
namespace detail::reference {

/// False if an integer result cannot be held.
template <elementwise_operation Op, int GradientOf, std::floating_point Scalar, number Result, number... Arguments>
INGRAIN_NOINLINE bool map(view<Result> y, view<Arguments>... x) {
    // A double holds every integer exactly.
    constexpr bool integers =
        (std::same_as<Result, std::int32_t> || ... || std::same_as<Arguments, const std::int32_t>);
    using value = std::conditional_t<integers, double, Scalar>;
    bool held = true;
    for (isize at = 0; at < y.shape.size(); ++at) {
        const value result =
            evaluate<Op, GradientOf>(static_cast<value>(x.data[broadcast_source(y.shape, at, x.shape)])...);
        held = held && simd::fits<Result>(result);
        simd::store(y.data + at, result);
    }
    return held;
}

/// False if it left a weight as it was, since that or its state would not have been finite.
template <std::copyable Rule, std::floating_point Scalar, std::same_as<Scalar>... Lasting>
INGRAIN_NOINLINE bool update(Rule rule, view<const Scalar> gradient, view<Lasting>... weight_and_state) {
    bool whole = true;
    for (isize at = 0; at < gradient.shape.size(); ++at) {
        const auto move = [&](auto... next) {
            rule(gradient.data[at], next...);
            if (!(is_finite(next) && ...)) return false;
            ((weight_and_state.data[at] = next), ...);
            return true;
        };
        whole = move(weight_and_state.data[at]...) && whole;
    }
    return whole;
}

/// The same for a statistic.
template <std::floating_point Scalar>
INGRAIN_NOINLINE bool track(view<Scalar> statistic, view<const Scalar> value, Scalar share, Scalar tracks) {
    bool whole = true;
    for (isize at = 0; at < statistic.shape.size(); ++at)
        if (const Scalar next = ops::track::forward(statistic.data[at], value.data[at], share, tracks); is_finite(next))
            statistic.data[at] = next;
        else
            whole = false;
    return whole;
}

} // namespace detail::reference

template <elementwise_operation Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        static constexpr detail::instruction own = Call::signature.instructions[0];
        [&]<int... At>(std::integer_sequence<int, At...>) {
            if constexpr (std::same_as<Op, ops::update>) {
                if (!detail::reference::update(c.rule, detail::operand_view<own.arguments[At]>(c)...))
                    c.refuse_update();
            } else if constexpr (std::same_as<Op, ops::track>) {
                if (!detail::reference::track(output<0>(c), input<1>(c), *input<2>(c).data, *input<3>(c).data))
                    c.refuse_update();
            } else if (!detail::reference::map<Op, own.gradient_of, typename Call::scalar>(
                           detail::operand_view<own.result>(c), detail::operand_view<own.arguments[At]>(c)...)) {
                c.refuse_integer();
            }
        }(std::make_integer_sequence<int, own.argument_count>{});
    }
    static void backward(const kernel_call auto& c) { forward(c); }
};

} // namespace ingrain
