/// Whether a cross-entropy is to take an output as logits or as probabilities, and how a model says so itself.
#pragma once

#include <ingrain/ops/output_range.hpp>

#include <optional>

namespace ingrain {

/// y itself, with what it output_kind stated for the losses and metrics. It adds no operation. Without `class_axis`,
/// the classes lie where they would anyway.
constexpr tensor holding(tensor y, output_kind content, std::optional<int> class_axis = {}) {
    graph& g = y.graph();
    const graph::layer scope(g, "holding");
    if (!g.require(static_cast<bool>(y), "no tensor was given") ||
        !g.require(!class_axis || y.shape().has_axis(*class_axis), y.shape(), " has no axis ", class_axis.value_or(0)))
        return g.nothing();
    detail::tensor_record& record = detail::internals::tables(g).tensors[y.id()];
    record.content = content;
    if (class_axis)
        record.class_axes = static_cast<std::uint8_t>(detail::value_range::bit(y.shape().axis(*class_axis), y.rank()));
    return y;
}

namespace detail {

/// What a tensor is made from. Where two meet in arithmetic, the later one in this list prevails.
enum class lineage : std::uint8_t {
    fixed,      ///< Numbers and constants.
    weight,     ///< Weights, and no data yet.
    data,       ///< Inputs before any layer, and all integers and booleans.
    squashed,   ///< One softmax or sigmoid, moved or scaled by numbers, so that its range is known exactly.
    shares,     ///< Any other function of softmaxes or sigmoids, with no layer's output in it.
    log_shares, ///< The logarithm of either.
    scores,     ///< A layer's output, gated or not.
};

template <operation... Ops> constexpr bool is_one_of(const node& step) { return ((step.op->id == id_of<Ops>) || ...); }

/// As of a softmax, and then its product with the values.
constexpr lineage lineage_of_attention(graph& g, const node& step, const list<lineage>& known) {
    using enum lineage;
    const tensor values{g, step.tensor_of(role::input, attending::value)};
    lineage weights = fixed;
    for (const operand& use : step.operands)
        if (use.role == role::input && use.index != attending::value) weights = std::max(weights, known[use.tensor]);
    const lineage rows = known[values.id()], most = std::max(weights < data ? weights : squashed, rows);
    if (most < data) return most;
    const bool negative = rows == fixed && std::ranges::any_of(known_values(values), [](double x) { return x < 0; });
    if (negative || weights == weight || rows == weight) return scores;
    return most == squashed ? shares : most;
}

constexpr lineage lineage_of(graph& g, const node& step, const list<lineage>& known) {
    using enum lineage;
    if (is_one_of<ops::attention>(step)) return lineage_of_attention(g, step, known);
    lineage most = fixed;
    bool has_weight = false, negative = false, has_shares = false;
    int tensors = 0;
    for (const operand& use : step.operands) {
        if (use.role != role::input) continue;
        const lineage own = known[use.tensor];
        most = std::max(most, own);
        has_weight = has_weight || own == weight;
        has_shares = has_shares || own == squashed || own == shares;
        tensors += is_literal({g, use.tensor}) ? 0 : 1;
        if (own == fixed && use.index == 1 && is_one_of<ops::dense, ops::matmul>(step))
            negative = least_of(known_values({g, use.tensor})) < 0;
    }
    if (most < data) return most;
    if (is_one_of<ops::softmax, ops::sigmoid, ops::hard_sigmoid>(step)) return squashed;
    if (is_one_of<ops::log_softmax>(step) || (is_one_of<ops::log>(step) && has_shares)) return log_shares;
    if (is_one_of<ops::exp>(step) && most == log_shares) return shares;
    if (is_one_of<ops::concat>(step) && has_shares) return shares;
    // A weight that only scales probabilities may be what mixes them. Any other makes a layer.
    if (negative || (has_weight && (most == data || !is_one_of<ops::mul, ops::div>(step)))) return scores;
    const bool exact =
        tensors == 1 && is_one_of<ops::add, ops::sub, ops::mul, ops::div, ops::neg, ops::copy, ops::reshape,
                                  ops::transpose, ops::slice, ops::split, ops::mean, ops::max, ops::min>(step);
    return most == squashed && !exact ? shares : most;
}

constexpr lineage lineage_of(tensor y) {
    if (const producer last(y); last.is<ops::dense>())
        if (const int index = record_of(last.input(1)).parameter;
            index >= 0 && internals::tables(y.graph()).parameters[index].kind == parameter_kind::weight)
            return lineage::scores;
    const program& p = internals::tables(y.graph());
    list<lineage> known(p.tensors.size(), lineage::fixed);
    for (const parameter_record& each : p.parameters)
        if (each.kind == parameter_kind::weight) known[each.tensor] = lineage::weight;
    for (const port& each : p.ports)
        if (each.kind == port_kind::input) known[each.tensor] = lineage::data;
    for (const node& step : p.nodes) {
        const lineage made = lineage_of(y.graph(), step, known);
        for (const operand& use : step.operands) {
            if (use.role != role::output) continue;
            const bool real = p.tensors[use.tensor].element == dtype::real;
            // Each branch of an If stores into the same variable.
            known[use.tensor] = std::max(known[use.tensor], real ? made : std::min(made, lineage::data));
        }
    }
    return known[y.id()];
}

/// `range` is y's. The result is never `unstated`.
constexpr output_kind output_kind_of(tensor y, const value_range& range) {
    if (record_of(y).content != output_kind::unstated) return record_of(y).content;
    if (range.probabilities()) return output_kind::probabilities;
    if (range.class_shares()) return output_kind::proportions;
    return lineage_of(y) == lineage::shares ? output_kind::either : output_kind::logits;
}

/// Whether a loss knows what to make of it. Only classes that compete can be scaled to add up to 1.
constexpr bool is_settled(output_kind content, bool classes_compete) {
    return content != output_kind::either && (classes_compete || content != output_kind::proportions);
}

constexpr output_kind settled_content(tensor y, const value_range& range, bool classes_compete) {
    const output_kind content = output_kind_of(y, range);
    y.graph().require(is_settled(content, classes_compete), "it comes from a softmax or sigmoid but may leave 0 to 1; ",
                      "output holding(y, output_kind::probabilities) or holding(y, output_kind::logits)");
    return content;
}

} // namespace detail
} // namespace ingrain
