/// A plan as text, with one line a step and then the memory, and as a drawing.
#pragma once

#include <ingrain/ir/plan.hpp>

#include <algorithm>
#include <array>
#include <ostream>

namespace ingrain {
namespace detail {

/// "conv2d + relu", "conv2d d1 + update" for the gradient of input 1, or "norm > conv2d" with a prologue.
inline std::string work_of(const plan::step& step) {
    std::string work(step.prologue ? "norm > " : "");
    work += step.operation;
    for (unsigned input = 0; (step.gradients >> input) != 0; ++input)
        if ((step.gradients >> input & 1U) != 0) work += " d" + std::to_string(input);
    for (const std::string_view fused : step.fused) (work += " + ") += fused;
    return step.repeats ? work + " again" : work;
}

using text_table = std::vector<std::vector<std::string>>;

/// With the columns aligned.
inline std::string to_text(const text_table& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const auto& row : rows)
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    std::string out;
    for (const auto& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column)
            out.append(row[column]).append(widths[column] + 2 - row[column].size(), ' ');
        out.append(row.back()).append("\n");
    }
    return out;
}

inline std::string layer_of(const plan::step& step) { return step.layer.empty() ? "-" : step.layer; }

inline std::string stage_of(const plan::step& step) {
    return std::array{"forward", "backward", "update"}[static_cast<std::size_t>(step.stage)];
}

/// The largest buffers at the peak, each with the step that made it.
inline std::string describe_peak(const plan::peak& peak, const std::vector<plan::step>& steps) {
    constexpr std::size_t most = 8;
    text_table rows{{"bytes", "from", "until", "layer", "work"}};
    isize rest = peak.bytes;
    for (std::size_t at = 0; at < peak.buffers.size() && at < most; ++at) {
        const plan::buffer& each = peak.buffers[at];
        rest -= each.bytes;
        rows.push_back({std::to_string(each.bytes), "-", std::to_string(each.last_step), "-", "the caller's data"});
        if (each.first_step < 0) continue;
        const plan::step& maker = steps[static_cast<std::size_t>(each.first_step)];
        rows.back() = {rows.back()[0], std::to_string(maker.rank), rows.back()[2], layer_of(maker), work_of(maker)};
    }
    if (rest > 0)
        rows.push_back({std::to_string(rest), "-", "-", "-", std::to_string(peak.buffers.size() - most) + " more"});
    return "\nthe workspace is fullest at step " + std::to_string(peak.step) + ", with " + std::to_string(peak.bytes) +
           " bytes:\n" + to_text(rows);
}

} // namespace detail

inline std::string to_string(const plan& compiled) {
    if (!compiled.error().empty()) return "error: " + std::string(compiled.error()) + "\n";
    const std::vector<plan::step> steps = compiled.steps();
    detail::text_table rows{
        {"rank", "stage", "subgraph", "layer", "work", "result", "backend", "layout", "kernel", "threads"}};
    for (const plan::step& step : steps)
        rows.push_back({std::to_string(step.rank), detail::stage_of(step), std::to_string(step.subgraph),
                        detail::layer_of(step), detail::work_of(step), describe(step.result).c_str(),
                        std::string(step.backend), std::string(describe(step.layout)), std::string(step.kernel),
                        step.parallel ? "all" : "one"});
    const auto bytes = [&](region which) { return std::to_string(compiled.bytes(which)); };
    return detail::to_text(rows) + std::to_string(compiled.parameter_count()) + " parameters; " +
           std::to_string(compiled.memory_bytes()) + " bytes: " + bytes(region::frozen_weights) + " frozen weights, " +
           bytes(region::trainable_weights) + " trainable weights, " + bytes(region::optimizer_state) +
           " optimizer state, " + bytes(region::workspace) + " workspace\n" +
           detail::describe_peak(compiled.fullest(), steps);
}

inline std::ostream& operator<<(std::ostream& out, const plan& compiled) { return out << to_string(compiled); }

/// For Graphviz: a box for each step, shaded after the forward pass, and an arrow for each result that another reads.
inline std::string to_graphviz(const plan& compiled) {
    std::string out = "digraph plan {\n  node [shape=box]\n";
    for (const plan::step& step : compiled.steps()) {
        const std::string self = std::to_string(step.rank);
        out += "  " + self + " [label=\"";
        for (const char letter : (step.layer.empty() ? "" : step.layer + "\n") + detail::work_of(step) + "\n" +
                                     describe(step.result).c_str())
            out += letter == '\n'                    ? "\\n"
                   : letter == '&'                   ? "&amp;"
                   : letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                     : std::string{letter};
        out += step.stage == stage::forward ? "\"]\n" : "\", style=filled]\n";
        for (const int source : step.sources) out += "  " + std::to_string(source) + " -> " + self + "\n";
    }
    return out + "}\n";
}

} // namespace ingrain
