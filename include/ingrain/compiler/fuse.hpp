/// Moves each elementwise node into the kernel that makes its last input. One rule covers activations, residual sums,
/// their gradients, gradient sums and the optimizer.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

class fuser {
public:
    constexpr explicit fuser(program& p)
        : p_(p), readers_(count_readers(p)), written_(p.tensors.size(), -1), read_(p.tensors.size(), -1) {}

    constexpr void run() {
        for (const node& step : take_nodes(p_)) {
            int at = step.op->family == op_family::elementwise && step.fusion != fusion::none ? host_for(step) : -1;
            if (at >= 0)
                absorb(p_.nodes[at], step);
            else
                at = p_.nodes.add(step);
            for (const operand& use : step.operands) {
                if (use.access == access::none) continue;
                int& latest = (use.access == access::read ? read_ : written_)[base(use.tensor)];
                if (at > latest) latest = at;
            }
        }
    }

private:
    constexpr int base(int tensor) const { return p_.tensors[tensor].base; }

    /// The position of a tensor among those that a node's instructions can take from registers, or -1.
    constexpr int register_of(const node& host, int tensor) const {
        const int wanted = base(tensor);
        if (base(host.operands[host.result()].tensor) == wanted) return host.result();
        for (const instruction& each : host.instructions)
            if (base(host.operands[each.result].tensor) == wanted) return each.result;
        return -1;
    }

    /// The node that `step` can join, or -1. It is the last to write anything that `step` touches, so that all else is
    /// ready by then.
    constexpr int host_for(const node& step) const {
        int at = -1;
        for (const operand& use : step.operands)
            if (use.access != access::none && written_[base(use.tensor)] > at) at = written_[base(use.tensor)];
        if (at < 0) return -1;
        const node& host = p_.nodes[at];
        if (host.fusion == fusion::none || host.backend != step.backend || host.stage != step.stage ||
            host.block != step.block || host.instructions.size() == max_instructions ||
            host.operands.size() + step.operands.size() > max_operands ||
            (updates_weight(host) && updates_weight(step)))
            return -1;

        const shape& whole = p_.tensors[host.operands[host.result()].tensor].shape;
        const shape& own = p_.tensors[step.operands[step.instructions[0].result].tensor].shape;
        if (own.size() != whole.size() || own.batched != whole.batched) return -1;
        for (const operand& use : step.operands) {
            if (use.access == access::none) continue;
            const shape& extents = p_.tensors[use.tensor].shape;
            if (writes(use.access) && read_[base(use.tensor)] >= at) return -1;
            if (written_[base(use.tensor)] == at &&
                (extents.size() != whole.size() || register_of(host, use.tensor) < 0))
                return -1;
            if (!can_read(host.fusion, extents, own, whole)) return -1;
        }
        return at;
    }

    static constexpr bool can_read(fusion ability, const shape& operand, const shape& own, const shape& whole) {
        if (operand.size() == whole.size() || operand.size() == 1) return true;
        if (own != whole) return false;
        return ability == fusion::any || (ability == fusion::rows && operand.size() == operand[-1] && !operand.batched);
    }

    constexpr void absorb(node& host, const node& step) {
        instruction moved = step.instructions[0];
        for (int at = 0; at < moved.argument_count; ++at) {
            const operand& use = step.operands[moved.arguments[at]];
            const int held = use.access == access::read ? register_of(host, use.tensor) : -1;
            moved.arguments[at] = held >= 0 ? held : host.operands.add({use.tensor, role::fused, 0, use.access});
            // A value that only this node still wanted is never stored.
            if (held >= 0 && --readers_[base(use.tensor)] == 0 && p_.tensors[use.tensor].storage == storage::workspace)
                host.operands[held].access = access::none;
        }
        const operand& result = step.operands[moved.result];
        moved.result = result.access == access::update
                           ? moved.arguments[1]
                           : host.operands.add({result.tensor, role::fused, 0, result.access});
        host.instructions.add(moved);
        host.cycles += step.cycles / 2;
    }

    program& p_;
    list<int> readers_;
    list<int> written_; ///< By the last node so far.
    list<int> read_;
};

} // namespace ingrain::detail
