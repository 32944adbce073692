/// Bounds that follow from the values of a constant.
#pragma once

#include <ingrain/ops/producers.hpp>

#include <algorithm>

namespace ingrain::detail {

/// In row-major order. Empty unless x is a constant whose values the graph has.
constexpr std::span<const double> known_values(tensor x) {
    const program& p = internals::tables(x.graph());
    if (record_of(x).parameter < 0) return {};
    const parameter_record& own = p.parameters[record_of(x).parameter];
    if (own.kind != parameter_kind::constant || own.start.rule != initializer::kind::listed) return {};
    return {p.values.begin() + static_cast<int>(own.start.a), static_cast<std::size_t>(own.shape.size())};
}

/// Without values, these give the largest and the lowest double.
constexpr double least_of(std::span<const double> values) {
    double least = std::numeric_limits<double>::max();
    for (const double value : values) least = std::min(least, value);
    return least;
}
constexpr double most_of(std::span<const double> values) {
    double most = -std::numeric_limits<double>::max();
    for (const double value : values) most = std::max(most, value);
    return most;
}

/// The largest element of sum(values), where `values` of shape `own` are broadcast to `from` and summed to `to`.
constexpr double largest_sum(std::span<const double> values, const shape& own, const shape& from, const shape& to) {
    list<double> sums(static_cast<int>(values.size()), 0.0);
    double repeats = 1;
    const int lead = from.rank - own.rank;
    for (int axis = 0; axis < from.rank; ++axis)
        if (from[axis] != to[axis] && (axis < lead || own[axis - lead] == 1)) repeats *= from[axis];
    for (int index = 0; const double value : values) {
        int first = 0;
        for (int axis = own.rank - 1, rest = index++, step = 1; axis >= 0; --axis) {
            if (from[axis + lead] == to[axis + lead]) first += rest % own[axis] * step;
            rest /= own[axis];
            step *= own[axis];
        }
        sums[first] += value;
    }
    return repeats * *std::max_element(sums.begin(), sums.end());
}

/// Of x * transpose(weight) + bias, for each x from `low` to `high`. If `shared`, x also adds up to `high` at most.
constexpr std::pair<double, double> dense_bounds(std::span<const double> weight, std::span<const double> bias,
                                                 std::size_t inputs, std::pair<double, double> x, bool shared) {
    const auto [low, high] = x;
    std::pair all{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
    for (std::size_t row = 0; row * inputs < weight.size(); ++row) {
        double least = 0, most = 0;
        for (const double factor : weight.subspan(row * inputs, inputs)) {
            least = shared ? std::min(least, factor * high) : least + std::min(factor * low, factor * high);
            most = shared ? std::max(most, factor * high) : most + std::max(factor * low, factor * high);
        }
        const double shift = bias.empty() ? 0 : bias[row];
        all = {std::min(all.first, least + shift), std::max(all.second, most + shift)};
    }
    return all;
}

} // namespace ingrain::detail
