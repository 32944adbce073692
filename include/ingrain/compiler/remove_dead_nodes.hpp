/// Drops the nodes whose results nothing needs.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/control.hpp>

namespace ingrain::detail {

/// Outputs, losses and writes outside the workspace are what count.
class dead_node_remover {
public:
    constexpr explicit dead_node_remover(program& p)
        : p_(p), live_(p.tensors.size(), false), needed_(p.nodes.size(), false), busy_(2 * p.blocks.size(), false) {}

    constexpr void run(bool trim) {
        for (const port& each : p_.ports) live_[p_.tensors[each.tensor].base] = true;
        // What a body needs may be made later in it, by the trip before; and its If or While comes after it.
        while (sweep(trim) && p_.blocks.size() > 1) continue;
        list<node> old = take_nodes(p_);
        for (int at = 0; at < old.size(); ++at) {
            if (!needed_[at]) continue;
            if (trim && old[at].op->skips_unused_outputs)
                for (operand& use : old[at].operands)
                    if (writes(use.access) && !counts(use.tensor)) use.access = access::none;
            p_.nodes.add(old[at]);
        }
    }

private:
    constexpr bool counts(int id) const {
        return live_[p_.tensors[id].base] || p_.tensors[id].storage != storage::workspace;
    }
    constexpr bool& busy(int block, stage when) { return busy_[p_.construct_index(block, when)]; }

    /// Whether it found another node that is needed.
    constexpr bool sweep(bool trim) {
        bool found = false;
        for (int at = p_.nodes.size() - 1; at >= 0; --at) {
            if (needed_[at]) continue;
            const node& step = p_.nodes[at];
            bool keep = step.op->control && busy(step.options.as<bodies>().first, step.stage);
            for (const operand& use : step.operands) keep = keep || (use.access >= access::write && counts(use.tensor));
            keep = keep || (!trim && loads_carried(step) && counts(step.operands[0].tensor));
            if (!keep) continue;
            found = needed_[at] = true;
            if (step.block != 0) busy(step.block, step.stage) = true;
            for (const operand& use : step.operands)
                if (reads(use.access)) live_[p_.tensors[use.tensor].base] = true;
        }
        return found;
    }

    program& p_;
    list<bool> live_;
    list<bool> needed_;
    list<bool> busy_; ///< For each If or While, forward and backward: whether anything in it is needed.
};

/// With `trim`, single outputs go too, and idle reads of a loop's state. That must wait until the backward pass exists,
/// which may read the former and starts the state's gradient from the latter.
constexpr void remove_dead_nodes(program& p, bool trim) { dead_node_remover(p).run(trim); }

} // namespace ingrain::detail
