/// A plan as text: one line a step, then the memory.
#pragma once

#include <ingrain/ir/plan.hpp>

#include <algorithm>
#include <array>
#include <ostream>

namespace ingrain {
namespace detail {

/// "conv2d + relu", or "conv2d d1 + update" for the gradient of input 1.
inline std::string work_of(const plan::step& step) {
    std::string work(step.operation);
    for (unsigned input = 0; (step.gradients >> input) != 0; ++input)
        if ((step.gradients >> input & 1U) != 0) work += " d" + std::to_string(input);
    for (const std::string_view fused : step.fused) (work += " + ") += fused;
    return work;
}

using plan_row = std::array<std::string, 10>;

inline plan_row row_of(const plan::step& step) {
    constexpr std::array stages{"forward", "backward", "update"};
    return {std::to_string(step.rank),
            stages[static_cast<std::size_t>(step.stage)],
            std::to_string(step.subgraph),
            step.layer.empty() ? "-" : step.layer,
            work_of(step),
            describe(step.result).c_str(),
            std::string(step.backend),
            std::string(describe(step.layout)),
            std::string(step.kernel),
            step.parallel ? "all" : "one"};
}

} // namespace detail

inline std::string to_string(const plan& compiled) {
    if (!compiled.error().empty()) return "error: " + std::string(compiled.error()) + "\n";
    std::vector<detail::plan_row> rows{
        {"rank", "stage", "subgraph", "layer", "work", "result", "backend", "layout", "kernel", "threads"}};
    for (const plan::step& step : compiled.steps()) rows.push_back(detail::row_of(step));
    std::array<std::size_t, std::tuple_size_v<detail::plan_row>> widths{};
    for (const detail::plan_row& row : rows)
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());

    std::string out;
    for (const detail::plan_row& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column)
            out.append(row[column]).append(widths[column] + 2 - row[column].size(), ' ');
        out.append(row.back()).append("\n");
    }
    const auto bytes = [&](region which) { return std::to_string(compiled.bytes(which)); };
    return out + std::to_string(compiled.parameter_count()) + " parameters; " +
           std::to_string(compiled.memory_bytes()) + " bytes: " + bytes(region::frozen_weights) + " frozen weights, " +
           bytes(region::trainable_weights) + " trainable weights, " + bytes(region::optimizer_state) +
           " optimizer state, " + bytes(region::workspace) + " workspace\n";
}

inline std::ostream& operator<<(std::ostream& out, const plan& compiled) { return out << to_string(compiled); }

} // namespace ingrain
