/// When each buffer of the workspace is in use.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

/// Ranks of the first and last steps that need a buffer; `first` is -1 if it is unused.
struct lifetime {
    int first = -1;
    int last = -1;

    constexpr void cover(const lifetime& other) {
        if (first < 0 || other.first < first) first = other.first;
        if (other.last > last) last = other.last;
    }
};

/// The ranks of the steps inside each If or While, in the forward and in the backward pass.
class body_spans {
public:
    constexpr explicit body_spans(const program& p) : p_(p), spans_(2 * p.blocks.size(), {}) {
        for (int rank = 0; rank < p.nodes.size(); ++rank)
            for (int at = p.nodes[rank].block; at != 0; at = p.blocks[at].parent)
                spans_[p.construct_index(at, p.nodes[rank].stage)].cover({rank, rank});
    }

    /// How long a step holds a tensor. One from outside its block is held for as long as that may run again, and so is
    /// one that keeps every trip.
    constexpr lifetime holding(int rank, const tensor_record& record) const {
        const int home = record.copies > 1 ? 0 : record.block;
        lifetime held{rank, rank};
        for (int at = p_.nodes[rank].block; at != home && at != 0; at = p_.blocks[at].parent)
            held = spans_[p_.construct_index(at, p_.nodes[rank].stage)];
        return held;
    }

private:
    const program& p_;
    list<lifetime> spans_;
};

/// By tensor. Inputs and targets live from the start, and results to beyond the end. So do the caller's
/// gradients, which arrive in the middle.
constexpr list<lifetime> lifetimes_of(const program& p) {
    list<lifetime> lives(p.tensors.size(), {});
    for (const port& each : p.ports)
        if (each.kind <= port_kind::target) lives[p.tensors[each.tensor].base] = {0, 0};
    const body_spans bodies(p);
    int rank = 0;
    for (const node& step : p.nodes) {
        for_each_buffer(p, step, [&](int id, access /*use*/) {
            lives[id].cover(step.block == 0 ? lifetime{rank, rank} : bodies.holding(rank, p.tensors[id]));
        });
        ++rank;
    }
    for (const port& each : p.ports)
        if (each.kind > port_kind::target || (each.kind == port_kind::target && p.from_caller))
            lives[p.tensors[each.tensor].base].last = rank;
    return lives;
}

} // namespace ingrain::detail
