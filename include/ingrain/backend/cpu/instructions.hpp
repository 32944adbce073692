/// Runs a node's elementwise instructions, unrolled from a constant signature, on one vector from each operand. Values
/// between instructions stay in registers, and are stored only where another node reads them.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/traffic.hpp>
#include <ingrain/base/finite.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail::cpu {

/// An operand's element, or its one value for all lanes.
struct place {
    isize offset;
    bool repeats;
};

template <instruction Step, simd::value Value, constant_call Call, int... At>
INGRAIN_INLINE void execute(const Call& c, Value* values, std::integer_sequence<int, At...> /*arguments*/) {
    if constexpr (Step.op == id_of<ops::update>)
        c.rule(values[Step.arguments[At]]...);
    else
        values[Step.result] =
            simd::settled(evaluate<operation_of<Step.op>, Step.gradient_of>(values[Step.arguments[At]]...));
}

/// Of the values at these positions. It is finite only if they all are.
template <unsigned Positions, simd::value Value> INGRAIN_INLINE Value sum_of(const Value* values) {
    constexpr unsigned others = Positions & (Positions - 1);
    if constexpr (others == 0)
        return values[std::countr_zero(Positions)];
    else
        return values[std::countr_zero(Positions)] + sum_of<others>(values);
}

/// Calls body.operator()<Position>() for each of these positions, from the lowest.
template <unsigned Positions, generic_lambda Body> INGRAIN_INLINE void for_each_of(const Body& body) {
    if constexpr (Positions != 0) body.template operator()<std::countr_zero(Positions)>();
    if constexpr (constexpr unsigned others = Positions & (Positions - 1); others != 0) for_each_of<others>(body);
}

/// `locate.operator()<Position>()` gives each operand's place; `count` lanes are valid.
template <int Computed, simd::value Value, constant_call Call, generic_lambda Locate>
INGRAIN_INLINE void run_instructions(const Call& c, [[maybe_unused]] Value computed, const Locate& locate,
                                     isize count) {
    constexpr int operands = Call::signature.operands.count;
    constexpr traffic flow = traffic_of(Call::signature, Computed);
    Value values[static_cast<std::size_t>(operands)];
    if constexpr (Computed >= 0)
        values[Computed] = Call::signature.instructions.empty() ? computed : simd::settled(computed);
    for_each_of<flow.loaded.bits>([&]<int At>() INGRAIN_INLINE_LAMBDA {
        const place from = locate.template operator()<At>();
        const auto* source = operand_data<At>(c) + from.offset;
        values[At] = from.repeats ? simd::splat<Value>(*source) : simd::load<Value>(source, count);
    });
    for_each_index<Call::signature.instructions.count>([&]<int At>() INGRAIN_INLINE_LAMBDA {
        constexpr instruction step = Call::signature.instructions[At];
        execute<step>(c, values, std::make_integer_sequence<int, step.argument_count>{});
    });
    const auto store = [&]<int At>() INGRAIN_INLINE_LAMBDA {
        if constexpr (Call::signature.operands[At].element == dtype::integer)
            if (!simd::fits<std::int32_t>(values[At])) c.refuse_integer();
        simd::store(operand_data<At>(c) + locate.template operator()<At>().offset, values[At], count);
    };
    for_each_of<flow.stored.bits & ~flow.lasting.bits>(store);
    if constexpr (flow.lasting.bits != 0) {
        if (is_finite(simd::first_lanes(sum_of<flow.lasting.bits>(values), count, simd::splat<Value>(0)))) [[likely]]
            for_each_of<flow.lasting.bits>(store);
        else
            c.refuse_update();
    }
}

} // namespace ingrain::detail::cpu
