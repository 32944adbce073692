/// The workloads that are linked into `step`, with their types erased so that each compiles on its own.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

namespace benchmarks {

/// A new trainer and the batch that it is given at every step.
struct training {
    std::function<double()> step;         ///< Returns the loss.
    std::function<std::string()> profile; ///< Empty unless the build times each step.
    std::size_t parameters = 0;
    std::size_t memory_bytes = 0;
    int threads = 1; ///< Those that it uses, which may be fewer than were offered.
};

/// By memory budget in MiB, where 0 is none.
using builds = std::map<int, training (*)(int threads)>;

inline auto& registry() {
    static std::map<std::string, builds> starters;
    return starters;
}

/// One of those on the run-time executor. A budget of 0 is none.
training start_at_run_time(const std::string& workload, int budget_mib, int threads, bool profiled);

/// Too large for the compiled executor, so its entry has no builds. `precision` is int8, int4 or empty.
training start_smollm2(int budget_mib, int threads, bool profiled, const std::string& precision, bool integer);

} // namespace benchmarks
