/// Drops the nodes whose results nothing needs.
#pragma once

#include <ingrain/compiler/rewriter.hpp>

namespace ingrain::detail {

/// Outputs, losses and writes outside the workspace are what count. With `trim`, single outputs go too; that must wait
/// until the backward pass, which may read them, exists.
constexpr void remove_dead_nodes(program& p, bool trim) {
    list<bool> live(p.tensors.size(), false), needed(p.nodes.size(), false);
    for (const port& each : p.ports) live[p.tensors[each.tensor].base] = true;
    for (int at = p.nodes.size() - 1; at >= 0; --at) {
        node& step = p.nodes[at];
        bool& keep = needed[at];
        for (operand& use : step.operands) {
            if (use.access < access::write) continue;
            const tensor_record& record = p.tensors[use.tensor];
            if (live[record.base] || record.storage != storage::workspace)
                keep = true;
            else if (trim && step.op->skips_unused_outputs)
                use.access = access::none;
        }
        if (!keep) continue;
        for (const operand& use : step.operands)
            if (reads(use.access)) live[p.tensors[use.tensor].base] = true;
    }
    const list<node> old = take_nodes(p);
    for (int at = 0; at < old.size(); ++at)
        if (needed[at]) p.nodes.add(old[at]);
}

} // namespace ingrain::detail
