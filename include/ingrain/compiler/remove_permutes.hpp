/// Drops the permutes that nothing reads, makes views of those that move nothing, and joins neighbours into one step.
#pragma once

#include <ingrain/compiler/remove_dead_nodes.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain::detail {

constexpr bool moves_nothing(const program& p, const node& permute) {
    const auto [from, to] = permute.options.as<permutation>();
    const shape& extents = p.tensors[permute.operands[0].tensor].shape;
    const isize channels = extents[channel_axis(extents.rank, static_cast<layout_id>(from))];
    return from == to || channels == 1 || channels == extents.size(1);
}

/// Appends `next`'s source and target to the lists of `permute`, if it can.
constexpr bool join_permutes(node& permute, const node& next) {
    constexpr int longest = max_operands / 4; // a backward node has four operands for each pair
    const int pairs = permute.operands.size() / 2;
    if (permute.op->id != next.op->id || permute.block != next.block || pairs == longest ||
        permute.options.as<permutation>().to != next.options.as<permutation>().to)
        return false;
    for (const operand& use : permute.operands)
        if (use.tensor == next.operands[0].tensor) return false;
    for (const operand& use : next.operands) permute.operands.add({use.tensor, use.role, pairs, use.access});
    return true;
}

constexpr void remove_permutes(program& p) {
    remove_dead_nodes(p, false);
    for (node& step : take_nodes(p)) {
        if (step.op->id == id_of<ops::permute>) {
            if (moves_nothing(p, step)) {
                step.op = &descriptor_of<ops::reshape>;
                step.backend = 0;
            } else if (!p.nodes.empty() && join_permutes(p.nodes.back(), step)) {
                continue;
            }
        }
        p.nodes.add(step);
    }
}

} // namespace ingrain::detail
