/// When each value in the workspace is used, and whether the step that made it could make it again.
#pragma once

#include <ingrain/ir/program.hpp>

#include <limits>

namespace ingrain::detail {

struct value_use {
    isize bytes = 0; ///< 0 outside the workspace.
    int maker = -1;  ///< Ranks.
    int next = -1;
    int last = -1;
    bool repeatable = false;
    double cycles = 0;
    small_list<int, 4> sources; ///< The first repeatable values among those that its maker reads.
};

class value_uses {
public:
    constexpr explicit value_uses(const program& p)
        : steps_(p.nodes.size()), uses_(p.tensors.size(), {}), first_link_(p.tensors.size(), -1),
          spoilt_(p.tensors.size(), never), fixed_(p.tensors.size(), false) {
        for (const port& each : p.ports) {
            const int id = p.tensors[each.tensor].base;
            uses_[id].bytes = p.bytes_of(id);
            fixed_[id] = true;
            if (each.kind > port_kind::target) uses_[id].last = steps_;
        }
        isize largest = 0;
        for (int rank = steps_ - 1; rank >= 0; --rank)
            for (const operand& use : p.nodes[rank].operands)
                if (use.access != access::none) largest = greater(largest, note(p, rank, use));
        for (int rank = 0; rank < steps_; ++rank)
            if (p.nodes[rank].stage == stage::forward && p.nodes[rank].block == 0 && !p.nodes[rank].op->control)
                find_repeatable(p, rank, largest / 32);
    }

    constexpr const value_use& operator[](int id) const { return uses_[id]; }

    /// Moves a value's next use past this rank. False if it was already.
    constexpr bool advance(int id, int rank) {
        if (uses_[id].next > rank) return false;
        int& at = first_link_[id];
        while (at >= 0 && links_[at].rank <= rank) at = links_[at].next;
        uses_[id].next = at >= 0 ? links_[at].rank : never;
        return true;
    }

private:
    static constexpr int never = std::numeric_limits<int>::max();

    struct link {
        int rank;
        int next;
    };

    /// From the last step to the first. Returns the value's bytes.
    constexpr isize note(const program& p, int rank, const operand& use) {
        const int id = p.tensors[use.tensor].base;
        value_use& known = uses_[id];
        if (p.tensors[id].storage != storage::workspace) {
            if (writes(use.access)) spoilt_[id] = rank;
            return 0;
        }
        if (known.last < 0) known.last = rank;
        if (known.bytes == 0) known.bytes = p.bytes_of(id);
        fixed_[id] = fixed_[id] || p.nodes[rank].block != 0 || p.nodes[rank].op->control;
        if (writes(use.access)) known.maker = rank;
        known.next = rank;
        first_link_[id] = links_.add({rank, first_link_[id]});
        return known.bytes;
    }

    /// A value can be made again until a weight or statistic that it depends on changes. Small ones are not worth it.
    constexpr void find_repeatable(const program& p, int rank, isize least_bytes) {
        const node& step = p.nodes[rank];
        int spoilt = never;
        small_list<int, 4> sources;
        for (const operand& use : step.operands) {
            const int id = p.tensors[use.tensor].base;
            if (writes(use.access) && fixed_[id]) return;
            if (!reads(use.access)) continue;
            if (spoilt_[id] < spoilt) spoilt = spoilt_[id];
            if (uses_[id].repeatable && sources.size() < sources.capacity) sources.add(id);
        }
        for (const operand& use : step.operands) {
            const int id = p.tensors[use.tensor].base;
            value_use& known = uses_[id];
            if (!writes(use.access) || known.bytes < least_bytes || known.last > spoilt) continue;
            known.repeatable = true;
            known.cycles = static_cast<double>(greater(step.cycles, known.bytes / 8));
            known.sources = sources;
            spoilt_[id] = spoilt;
        }
    }

    int steps_;
    list<value_use> uses_;
    list<link> links_; ///< The ranks of each value's uses, in order.
    list<int> first_link_;
    list<int> spoilt_; ///< By tensor: the first step that changes it, or what it is made from.
    list<bool> fixed_; ///< Ports, and whatever a branch or a loop touches.
};

} // namespace ingrain::detail
