/// Asks each node's backend how it will run the node.
#pragma once

#include <ingrain/compiler/assign_backends.hpp>

namespace ingrain::detail {

constexpr void plan_kernels(program& p, const targets& all) {
    for (node& step : p.nodes) {
        const kernel_offer offer = find_kernel(p, all, step, step.op->family != op_family::image);
        if (p.failed()) return;
        const kernel_plan planned = offer.plan(signature_of(p, step));
        step.kernel = planned.name;
        step.shared_scratch = round_up(planned.shared_scratch, memory_alignment);
        step.thread_scratch = round_up(planned.thread_scratch, memory_alignment);
        step.cycles = planned.cycles;
        step.fusion = planned.fusion;
    }
}

} // namespace ingrain::detail
