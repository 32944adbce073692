/// Decides which steps all threads share, and sizes their scratch accordingly.
#pragma once

#include <ingrain/ir/program.hpp>
#include <ingrain/ops/control.hpp>

namespace ingrain::detail {

constexpr void assign_threads(program& p, int max_threads) {
    // A barrier, and the cache lines that change cores after it, cost a few thousand cycles; waking threads costs more.
    constexpr isize least_for_step = 12'000, least_for_plan = 150'000;
    isize shared = 0;
    for (const node& step : p.nodes) shared += step.cycles >= least_for_step ? step.cycles : 0;
    p.threaded = max_threads > 1 && shared >= least_for_plan;

    list<bool> holds_parallel(2 * p.blocks.size(), false);
    for (node& step : p.nodes) {
        step.parallel = step.op->control
                            ? holds_parallel[p.construct_index(step.options.as<bodies>().first, step.stage)]
                            : p.threaded && step.cycles >= least_for_step;
        if (step.parallel) holds_parallel[p.construct_index(step.block, step.stage)] = true;
        const isize bytes = step.shared_scratch + step.thread_scratch * (step.parallel ? max_threads : 1);
        if (bytes > 0)
            step.scratch =
                p.add_tensor({.shape = {static_cast<int>(bytes / memory_alignment), static_cast<int>(memory_alignment)},
                              .element = dtype::byte,
                              .block = step.block});
    }
}

} // namespace ingrain::detail
