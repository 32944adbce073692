/// What a node's elementwise instructions read and write.
#pragma once

#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

/// Which operands of a node come from memory and which go to it, as bits by position.
struct traffic {
    positions loaded;
    positions stored;
    positions lasting; ///< Weights, their state and statistics, which are stored only if they are finite.
};

/// `computed` is the position of a value that the kernel itself supplies, or -1.
constexpr traffic traffic_of(const signature& s, int computed) {
    unsigned known = computed < 0 ? 0 : positions{computed}.bits, touched = known;
    traffic result;
    for (const instruction& step : s.instructions) {
        for (int at = 0; at < step.argument_count; ++at) {
            result.loaded.bits |= positions{step.arguments[at]}.bits & ~known;
            touched |= positions{step.arguments[at]}.bits;
        }
        known |= positions{step.result}.bits;
        result.lasting.bits |= lasting_results(step).bits;
    }
    for (int at = 0; at < s.operands.count; ++at)
        if (writes(s.operands[at].access)) result.stored.bits |= positions{at}.bits & (known | touched);
    return result;
}

/// All that follows from a signature, for kernels that run its instructions from a table.
struct instruction_plan {
    int computed = -1;
    traffic flow;        ///< Without the scalars.
    positions used;      ///< By any instruction.
    positions scalars;   ///< Those of one element that are only read.
    positions in_memory; ///< Those that `flow` loads or stores.
    positions in_place;  ///< The real ones among them that may be used where they lie.
    positions whole;     ///< Those among them of the computed value's size.
    isize size = 0;      ///< Of the computed value.
};

constexpr instruction_plan plan_instructions(const signature& s, int computed) {
    instruction_plan plan;
    plan.computed = computed;
    plan.size = computed < 0 ? 0 : s.operands[computed].shape.size();
    traffic& flow = plan.flow = traffic_of(s, computed);
    unsigned later_loads = 0, direct = 0;
    for (int at = s.instructions.count - 1; at >= 0; --at) {
        const instruction& step = s.instructions[at];
        // A result may share its memory with an operand that a later instruction has yet to read.
        if (later_loads == 0 || flow.loaded.has(step.result)) direct |= positions{step.result}.bits;
        for (int argument = 0; argument < step.argument_count; ++argument) {
            const int position = step.arguments[argument];
            plan.used.bits |= positions{position}.bits;
            if (flow.loaded.has(position) && !flow.stored.has(position) &&
                s.operands[position].shape.size() == s.operands[step.result].shape.size())
                later_loads |= positions{position}.bits;
        }
        plan.used.bits |= positions{step.result}.bits;
    }
    direct = (direct & flow.stored.bits) | flow.loaded.bits;
    for (int at = 0; at < s.operands.count; ++at) {
        const unsigned own = positions{at}.bits;
        const isize size = s.operands[at].shape.size();
        if (flow.loaded.has(at) && !flow.stored.has(at) && size == 1) {
            plan.scalars.bits |= own;
        } else if (flow.loaded.has(at) || flow.stored.has(at)) {
            plan.in_memory.bits |= own;
            if (s.operands[at].element == dtype::real) plan.in_place.bits |= own & direct;
            if (size == plan.size) plan.whole.bits |= own;
        }
    }
    flow.loaded.bits &= ~plan.scalars.bits;
    return plan;
}

} // namespace ingrain::detail
