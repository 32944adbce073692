/// The rule by which steps are timed. comparison/timing.py has it for the peers.
#pragma once

#include "registry.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace benchmarks {

struct timing {
    std::vector<double> milliseconds;
    double last_loss = 0;

    // These need `milliseconds` sorted.
    double median() const {
        return (milliseconds[(milliseconds.size() - 1) / 2] + milliseconds[milliseconds.size() / 2]) / 2;
    }
    /// What at most one step in a thousand exceeds.
    double tail() const { return milliseconds[milliseconds.size() - 1 - milliseconds.size() / 1000]; }
    double worst() const { return milliseconds.back(); }
};

/// Steps until both minimums are met, and sorts the times.
inline timing time_steps(const training& learner, std::size_t steps, double seconds) {
    using std::chrono::steady_clock;
    timing result;
    for (double total = 0; result.milliseconds.size() < steps || total < seconds;) {
        const auto start = steady_clock::now();
        result.last_loss = learner.step();
        const std::chrono::duration<double> taken = steady_clock::now() - start;
        result.milliseconds.push_back(1e3 * taken.count());
        total += taken.count();
    }
    std::ranges::sort(result.milliseconds);
    return result;
}

} // namespace benchmarks
