/// Elementwise operations and weight updates, one element at a time.
#pragma once

#include <ingrain/backend/instruction_forms.hpp>
#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/base/finite.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain {
namespace detail::reference {

/// An operand of any type.
template <std::floating_point Scalar> struct any_view {
    const void* data;
    dtype element;
    ingrain::shape shape;

    /// The element that goes with this one of a result. A double holds every one exactly.
    double beside(const ingrain::shape& whole, isize at) const {
        double value = 0;
        with_element_type<Scalar>(element, [&]<class Element>() {
            value = static_cast<const Element*>(data)[broadcast_source(whole, at, shape)];
        });
        return value;
    }
    /// False if an integer cannot be held.
    bool set(isize at, double value) const {
        bool held = true;
        with_element_type<Scalar>(element, [&]<class Element>() {
            held = simd::fits<Element>(value);
            simd::store(static_cast<Element*>(const_cast<void*>(data)) + at, value);
        });
        return held;
    }
};

/// An instruction's result, and then its arguments.
template <std::floating_point Scalar> using any_views = std::array<any_view<Scalar>, max_arguments + 1>;

template <kernel_call Call> any_views<typename Call::scalar> operands_of(const Call& c) {
    std::array<const void*, max_operands> data{};
    if constexpr (constant_call<Call>)
        for_each_index<Call::signature.operands.count>([&]<int At>() { data[At] = operand_data<At>(c); });
    else
        std::copy_n(c.operands, c.signature.operands.count, data.begin());
    const instruction& own = c.signature.instructions[0];
    any_views<typename Call::scalar> all{};
    for (int at = 0; at <= own.argument_count; ++at) {
        const int position = at == 0 ? own.result : own.arguments[at - 1];
        const operand_info& info = c.signature.operands[position];
        all[static_cast<std::size_t>(at)] = {data[static_cast<std::size_t>(position)], info.element,
                                             info.shape.for_samples(c.samples)};
    }
    return all;
}

/// False if an integer result cannot be held.
template <elementwise_operation Op, std::floating_point Scalar>
INGRAIN_NOINLINE bool map(const instruction& step, bool on_integers, const any_views<Scalar>& all) {
    const any_view<Scalar>& y = all[0];
    bool held = true;
    with_form<Op>(step, [&]<int GradientOf, int Arguments>() {
        [&]<std::size_t... At>(std::index_sequence<At...>) {
            for (isize at = 0; at < y.shape.size(); ++at) {
                const double result =
                    on_integers ? evaluate<Op, GradientOf>(all[At + 1].beside(y.shape, at)...)
                                : evaluate<Op, GradientOf>(static_cast<Scalar>(all[At + 1].beside(y.shape, at))...);
                held = y.set(at, result) && held;
            }
        }(std::make_index_sequence<static_cast<std::size_t>(Arguments)>{});
    });
    return held;
}

/// False if it left a weight as it was, since that or its state would not have been finite.
template <std::copyable Rule, std::floating_point Scalar, std::size_t... Lasting>
INGRAIN_NOINLINE bool update(Rule rule, const any_views<Scalar>& all,
                             std::index_sequence<Lasting...> /*weight_and_state*/) {
    const shape& extents = all[1].shape;
    bool whole = true;
    for (isize at = 0; at < extents.size(); ++at) {
        const auto move = [&](auto... next) {
            rule(static_cast<Scalar>(all[1].beside(extents, at)), next...);
            return (is_finite(next) && ...) && (all[Lasting + 2].set(at, next) && ...);
        };
        whole = move(static_cast<Scalar>(all[Lasting + 2].beside(extents, at))...) && whole;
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
    static constexpr detail::instruction prepare(const signature& s) { return s.instructions[0]; }

    static void forward(const kernel_call auto& c) {
        if constexpr (std::same_as<Op, ops::update>) {
            detail::with_constant<2, 3, 4, 5, 6, 7, 8>(
                detail::member<&detail::instruction::argument_count>(prepared<prepare>(c)), [&]<int Arguments>() {
                    constexpr std::make_index_sequence<static_cast<std::size_t>(Arguments - 1)> lasting;
                    if (!detail::reference::update(c.rule, detail::reference::operands_of(c), lasting))
                        c.refuse_update();
                });
        } else if constexpr (std::same_as<Op, ops::track>) {
            if (!detail::reference::track(output<0>(c), input<1>(c), *input<2>(c).data, *input<3>(c).data))
                c.refuse_update();
        } else if (!detail::reference::map<Op>(*prepared<prepare>(c), detail::has_integers(c.signature),
                                               detail::reference::operands_of(c))) {
            c.refuse_integer();
        }
    }
    static void backward(const kernel_call auto& c) { forward(c); }
};

} // namespace ingrain
