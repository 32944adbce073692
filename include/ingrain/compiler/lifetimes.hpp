/// When each buffer of the workspace is in use.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

/// Ranks of the first and last steps that need a buffer; `first` is -1 if it is unused.
struct lifetime {
    int first = -1;
    int last = -1;
};

/// By tensor. Inputs and targets live from the start, and outputs and losses to beyond the end.
constexpr list<lifetime> lifetimes_of(const program& p) {
    list<lifetime> lives(p.tensors.size(), {});
    for (const port& each : p.ports)
        if (each.kind <= port_kind::target) lives[p.tensors[each.tensor].base] = {0, 0};
    int rank = 0;
    for (const node& step : p.nodes) {
        for_each_buffer(p, step, [&](int id, access /*use*/) {
            lifetime& life = lives[id];
            life = {life.first < 0 ? rank : life.first, rank};
        });
        ++rank;
    }
    for (const port& each : p.ports)
        if (each.kind > port_kind::target) lives[p.tensors[each.tensor].base].last = rank;
    return lives;
}

} // namespace ingrain::detail
