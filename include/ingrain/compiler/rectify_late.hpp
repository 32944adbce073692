/// Swaps a ReLU with the max pool that follows it. Values and gradients stay the same, but the ReLU has fewer cells to
/// compute and to keep.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/rectifiers.hpp>

namespace ingrain::detail {

/// Whether it never falls, and its slope is 0 or 1.
constexpr bool is_rectifier(const node& step) {
    return step.op->id == id_of<ops::relu> || step.op->id == id_of<ops::relu6>;
}

constexpr void rectify_late(program& p) {
    const list<int> readers = count_readers(p);
    for (int at = 1; at < p.nodes.size(); ++at) {
        node &first = p.nodes[at - 1], &second = p.nodes[at];
        if (second.op->id != id_of<ops::max_pool2d> || !is_rectifier(first) || first.block != second.block) continue;
        const int source = first.operands[0].tensor, between = first.operands[1].tensor,
                  pooled = second.operands[1].tensor;
        if (second.operands[0].tensor != between || p.tensors[source].element != dtype::real || readers[between] > 1)
            continue;
        second.operands[0].tensor = source;
        second.operands[1].tensor = first.operands[0].tensor = p.add_tensor(p.tensors[pooled]);
        first.operands[1].tensor = pooled;
        std::swap(first, second);
    }
}

} // namespace ingrain::detail
