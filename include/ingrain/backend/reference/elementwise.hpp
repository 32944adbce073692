/// Elementwise operations and weight updates, one element at a time.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain {
namespace detail::reference {

template <elementwise_operation Op, int GradientOf, std::floating_point Scalar, number Result, number... Arguments>
INGRAIN_NOINLINE void map(view<Result> y, view<Arguments>... x) {
    // A double holds every integer exactly.
    constexpr bool integers =
        (std::same_as<Result, std::int32_t> || ... || std::same_as<Arguments, const std::int32_t>);
    using value = std::conditional_t<integers, double, Scalar>;
    for (isize at = 0; at < y.shape.size(); ++at)
        simd::store(y.data + at,
                    evaluate<Op, GradientOf>(static_cast<value>(x.data[broadcast_source(y.shape, at, x.shape)])...));
}

template <std::copyable Rule, std::floating_point Scalar, std::same_as<Scalar>... State>
INGRAIN_NOINLINE void update(Rule rule, view<const Scalar> gradient, view<Scalar> weight, view<State>... state) {
    for (isize at = 0; at < weight.shape.size(); ++at) rule(gradient.data[at], weight.data[at], state.data[at]...);
}

} // namespace detail::reference

template <elementwise_operation Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        static constexpr detail::instruction own = Call::signature.instructions[0];
        [&]<int... At>(std::integer_sequence<int, At...>) {
            if constexpr (std::same_as<Op, ops::update>)
                detail::reference::update(c.rule, detail::operand_view<own.arguments[At]>(c)...);
            else
                detail::reference::map<Op, own.gradient_of, typename Call::scalar>(
                    detail::operand_view<own.result>(c), detail::operand_view<own.arguments[At]>(c)...);
        }(std::make_integer_sequence<int, own.argument_count>{});
    }
    static void backward(const kernel_call auto& c) { forward(c); }
};

} // namespace ingrain
