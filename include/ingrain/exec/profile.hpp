/// Where the time of a plan goes.
#pragma once

#include <ingrain/compiler/print.hpp>

#include <cmath>
#include <cstdint>

namespace ingrain {

struct step_time {
    std::int64_t runs = 0;
    double seconds = 0; ///< Of all runs. That of an If or a While includes its bodies'.
};

struct profile {
    std::vector<plan::step> steps;
    std::vector<step_time> times; ///< One for each step.
};

/// A line for each step that has run. Its rates assume full batches.
inline std::string to_string(const profile& measured) {
    const auto tenths = [](double value) {
        return std::to_string(std::llround(10 * value) / 10) + "." + std::to_string(std::llround(10 * value) % 10);
    };
    double total = 0;
    for (std::size_t at = 0; at < measured.steps.size(); ++at)
        total += measured.steps[at].subgraph == 0 ? measured.times[at].seconds : 0;
    detail::text_table rows{
        {"rank", "stage", "layer", "work", "result", "kernel", "runs", "us", "%", "GFLOP/s", "bytes", "GB/s"}};
    for (const plan::step& step : measured.steps) {
        const auto [runs, seconds] = measured.times[static_cast<std::size_t>(step.rank)];
        if (seconds <= 0) continue;
        const double each = seconds / static_cast<double>(runs);
        const auto rate = [&](isize amount) {
            return amount == 0 ? "-" : tenths(static_cast<double>(amount) / each / 1e9);
        };
        rows.push_back({std::to_string(step.rank), detail::stage_of(step), detail::layer_of(step),
                        detail::work_of(step), describe(step.result).c_str(), std::string(step.kernel),
                        std::to_string(runs), tenths(each * 1e6), tenths(100 * seconds / total), rate(step.flops),
                        std::to_string(step.bytes), rate(step.bytes)});
    }
    return detail::to_text(rows);
}

inline std::ostream& operator<<(std::ostream& out, const profile& measured) { return out << to_string(measured); }

} // namespace ingrain
