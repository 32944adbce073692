/// Lets an elementwise result overwrite an operand that dies in the same step.
#pragma once

#include <ingrain/ir/lifetimes.hpp>

namespace ingrain::detail {

class in_place_finder {
public:
    constexpr explicit in_place_finder(program& p) : p_(p), lives_(lifetimes_of(p)) {}

    constexpr void run() {
        for (int rank = 0; rank < p_.nodes.size(); ++rank)
            for (const instruction& each : p_.nodes[rank].instructions)
                reuse_for(rank, p_.nodes[rank].operands[each.result]);
        for (int id = 0; id < p_.tensors.size(); ++id) p_.tensors[id].base = root(id);
    }

private:
    constexpr int root(int id) const {
        while (p_.tensors[id].base != id) id = p_.tensors[id].base;
        return id;
    }

    constexpr void reuse_for(int rank, const operand& result) {
        tensor_record& made = p_.tensors[result.tensor];
        if (result.access != access::write || made.storage != storage::workspace ||
            lives_[result.tensor].first != rank || made.copies > 1 || made.block != p_.nodes[rank].block)
            return;
        const node& step = p_.nodes[rank];
        for (const operand& use : step.operands) {
            if (use.access != access::read) continue;
            const int old = root(use.tensor);
            if (lives_[old].last != rank || p_.tensors[old].storage != storage::workspace ||
                p_.tensors[old].block != step.block || p_.tensors[old].copies > 1 ||
                !read_in_step_with(step, old, made))
                continue;
            made.base = old;
            lives_[old].last = lives_[result.tensor].last;
            return;
        }
    }

    /// Whether the step reads each element of `old` only when it computes the same element of `made`.
    constexpr bool read_in_step_with(const node& step, int old, const tensor_record& made) const {
        for (const operand& use : step.operands) {
            if (use.access == access::none || root(use.tensor) != old) continue;
            const tensor_record& record = p_.tensors[use.tensor];
            const bool by_kernel = use.role != role::fused && step.op->family != op_family::elementwise;
            if (by_kernel || writes(use.access) || record.element != made.element ||
                record.shape.size() != made.shape.size())
                return false;
        }
        return true;
    }

    program& p_;
    list<lifetime> lives_;
};

} // namespace ingrain::detail
