/// Trades time for memory: drops results of the forward pass, and runs their steps again when they are next needed. A
/// step that runs again is the same kernel on the same values, so no bit changes.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/compiler/value_uses.hpp>

namespace ingrain::detail {

/// Walks the schedule and counts the bytes that are held. Above the limit it drops the value that frees the most bytes
/// for the longest time at the least cost.
class recomputer {
public:
    /// A value beyond the size of a core's caches comes back from far memory whether it was kept or not.
    static constexpr isize beyond_cache = 2 << 20;
    /// So does a far smaller one, if the forward pass keeps more than the shared cache holds.
    static constexpr isize beyond_shared_cache = 64 << 20, worth_a_step = 512 << 10;

    /// With a limit of 0 it drops only what is nearly free to make again.
    constexpr recomputer(program& p, isize limit)
        : p_(p), limit_(limit), uses_(p), old_(take_nodes(p)), values_(p.tensors.size(), {}) {
        for (const node& step : old_) cycles_ += step.cycles;
        for (int id = 1; id < p.tensors.size(); ++id)
            if (const value_use& known = uses_[id]; known.maker >= 0 && old_[known.maker].stage == stage::forward &&
                                                    known.last < old_.size() &&
                                                    old_[known.last].stage != stage::forward)
                kept_ += known.bytes;
    }

    constexpr void run() {
        for (const port& each : p_.ports)
            if (each.kind <= port_kind::target) hold(p_.tensors[each.tensor].base, p_.tensors[each.tensor].base);
        for (; now_ < old_.size(); ++now_) {
            emit(old_[now_], false);
            for (const operand& use : old_[now_].operands)
                if (use.access != access::none) pass(p_.tensors[use.tensor].base);
            for (const int id : std::exchange(revived_, {}))
                if (uses_[id].last <= now_) drop(id);
        }
    }

private:
    /// These bound the work of constant evaluation, for this pass and those after it. A plan of over a thousand steps
    /// can only be made at run time.
    constexpr int most_drops() const { return old_.size() > 1000 ? old_.size() : 200; }
    constexpr int most_candidates() const { return old_.size() > 1000 ? old_.size() : 48; }

    struct value {
        int holder = 0; ///< The tensor that has it, or last had it.
        bool held = false;
        bool cheap = false; ///< Whether it was dropped for being nearly free.
        int pins = 0;       ///< Steps that are waiting to read it.
        double cycles = 0;  ///< To make it again, with the dropped values that it came from.
    };

    /// Adds a step, after those that bring back what it reads.
    constexpr void emit(node step, bool again) {
        small_list<int, max_operands> pinned;
        isize room = step.shared_scratch + step.thread_scratch - (again || limit_ == 0 ? 0 : reusable_bytes(step));
        for (operand& use : step.operands) {
            const int id = p_.tensors[use.tensor].base;
            if (use.access == access::none || uses_[id].bytes == 0) continue;
            if (use.access == access::write) {
                room += values_[id].held ? 0 : uses_[id].bytes;
                continue;
            }
            if (!values_[id].held && uses_[id].repeatable) emit(old_[uses_[id].maker], true);
            ++values_[id].pins;
            pinned.add(id);
            if (values_[id].holder != id && values_[id].holder != 0) use.tensor = alias(use.tensor, values_[id].holder);
        }
        if (limit_ > 0) make_room(room);
        for (operand& use : step.operands) {
            const int id = p_.tensors[use.tensor].base;
            if (use.access != access::write || uses_[id].bytes == 0) continue;
            if (again) use.tensor = p_.add_tensor(p_.tensors[use.tensor]);
            if (values_[id].held) continue;
            hold(id, p_.tensors[use.tensor].base);
            if (again) revived_.add(id);
        }
        for (const int id : pinned) --values_[id].pins;
        step.stage = old_[now_].stage;
        step.repeats = again;

        p_.nodes.add(step);
    }

    /// Those of an operand that dies in this step, and that its result can replace.
    constexpr isize reusable_bytes(const node& step) const {
        isize most = 0;
        for (const operand& use : step.operands)
            if (const value_use& known = uses_[p_.tensors[use.tensor].base];
                use.access == access::read && known.last == now_ &&
                (use.role == role::fused || step.op->family == op_family::elementwise))
                most = greater(most, known.bytes);
        return most;
    }

    constexpr int alias(int view, int holder) {
        const int id = p_.add_tensor(p_.tensors[view]);
        p_.tensors[id].base = holder;
        return id;
    }

    constexpr void hold(int id, int holder) {
        values_[id].holder = holder;
        if (std::exchange(values_[id].held, true)) return;
        bytes_ += uses_[id].bytes;
        if (uses_[id].repeatable) candidates_.add(id);
    }

    constexpr void drop(int id) {
        if (!std::exchange(values_[id].held, false)) return;
        bytes_ -= uses_[id].bytes;
        if (!uses_[id].repeatable) return;
        values_[id].cycles = cycles_to_remake(id, uses_[id].next);
        int at = candidates_.size() - 1;
        while (candidates_[at] != id) --at;
        candidates_.erase(at);
    }

    /// Notes that the present step has used a value.
    constexpr void pass(int id) {
        if (uses_[id].bytes == 0 || !uses_.advance(id, now_)) return;
        if (uses_[id].last != now_ && !is_nearly_free(id)) return;
        values_[id].cheap = uses_[id].last != now_;
        drop(id);
    }

    /// A large result whose inputs the backward pass needs anyway, and that takes about as long to make as to fetch, or
    /// is a far larger part of the memory than of the time.
    constexpr bool is_nearly_free(int id) const {
        const value_use& known = uses_[id];
        if (!known.repeatable || known.bytes <= (kept_ > beyond_shared_cache ? worth_a_step : beyond_cache) ||
            old_[now_].stage != stage::forward || old_[known.next].stage == stage::forward)
            return false;
        for (const int source : known.sources)
            if (!(values_[source].held || values_[source].cheap) || uses_[source].last < known.next) return false;
        constexpr isize memory_share = 6, time_share = 12; // One part in so many.
        const node& maker = old_[known.maker];
        return maker.op->family == op_family::elementwise || widens_by_short_sums(maker) ||
               (kept_ > beyond_shared_cache && known.bytes * memory_share >= kept_ &&
                maker.cycles * time_share <= cycles_);
    }

    /// As a convolution of few channels to many does.
    constexpr bool widens_by_short_sums(const node& step) const {
        constexpr isize most_terms = 32;
        if (step.op->family != op_family::image) return false;
        const signature s = signature_of(p_, step);
        const isize products = step.op->multiply_adds(s, step.layout), size = s.output().size();
        return products > 0 && products <= most_terms * size && 2 * s.input().size() <= size;
    }

    constexpr double cycles_to_remake(int id, int when) const {
        double cycles = uses_[id].cycles;
        for (const int source : uses_[id].sources)
            if (!values_[source].held)
                cycles += values_[source].cycles;
            else if (uses_[source].last < when)
                cycles += uses_[source].cycles;
        return cycles;
    }

    constexpr void make_room(isize bytes) {
        while (bytes_ + bytes > limit_ && drops_ < most_drops()) {
            int best = 0;
            double best_gain = 0;
            for (int at = 0; at < candidates_.size() && at < most_candidates(); ++at) {
                const int id = candidates_[at];
                const value_use& known = uses_[id];
                if (values_[id].pins > 0) continue;
                const double gain =
                    static_cast<double>(known.bytes) * (known.next - now_) / cycles_to_remake(id, known.next);
                if (gain > best_gain) {
                    best = id;
                    best_gain = gain;
                }
            }
            if (best == 0) return;
            drop(best);
            ++drops_;
        }
    }

    program& p_;
    isize limit_;
    value_uses uses_;
    list<node> old_;
    list<value> values_;
    list<int> candidates_; ///< The repeatable values that are held, oldest first.
    list<int> revived_;    ///< For the present step.
    isize kept_ = 0;       ///< Bytes that the backward pass would read of the forward one, if none were dropped.
    isize cycles_ = 0;     ///< Of all steps.
    isize bytes_ = 0;
    int now_ = 0;
    int drops_ = 0;
};

constexpr void recompute(program& p, isize limit) {
    bool worthwhile = limit > 0;
    for (int id = 1; id < p.tensors.size() && !worthwhile && p.training; ++id)
        worthwhile = p.bytes_of(id) > recomputer::beyond_cache;
    if (worthwhile) recomputer(p, limit).run();
}

} // namespace ingrain::detail
