/// Gives what a loop makes, if the backward pass reads it, room for every trip.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

constexpr void keep_trips(program& p) {
    if (p.blocks.size() == 1) return;
    list<bool> from_forward(p.tensors.size(), false);
    for (const node& step : p.nodes)
        for_each_buffer(p, step, [&](int id, access /*use*/) {
            if (step.stage == stage::forward) from_forward[id] = true;
            if (step.stage == stage::forward || !from_forward[id]) return;
            isize copies = 1;
            for (int at = p.tensors[id].block; at != 0 && copies < 0x1000000; at = p.blocks[at].parent)
                copies *= greater(p.blocks[at].trips, 1);
            // Later passes know a tensor that outlasts its trip by its having several copies.
            if (p.blocks[p.tensors[id].block].loops > 0) copies = greater(copies, 2);
            if (copies >= 0x1000000)
                p.fail(p.label(step),
                       ": the loops around it may make 2^24 trips or more, all of which training must keep");
            else
                p.tensors[id].copies = static_cast<int>(copies);
        });
}

} // namespace ingrain::detail
