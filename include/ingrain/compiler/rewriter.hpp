/// What passes that add nodes share.
#pragma once

#include <ingrain/ir/graph.hpp>

#include <algorithm>

namespace ingrain::detail {

/// Makes the nodes that builders add next belong with `step`.
constexpr void continue_from(graph& g, const node& step) {
    internals::at(g) = {step.op->name, step.layer, step.named,
                        step.block,    step.stage, step.op->builtin ? 0 : step.backend,
                        step.layout};
}

constexpr bool has_kind(const program& p, op_id wanted) {
    return std::ranges::any_of(p.kinds, [wanted](const op_descriptor* kind) { return kind->id == wanted; });
}

/// By tensor, looking through views: how many operands and ports read it.
constexpr list<int> count_readers(const program& p) {
    list<int> readers(p.tensors.size(), 0);
    for (const port& each : p.ports) ++readers[p.tensors[each.tensor].base];
    for (const node& step : p.nodes)
        for (const operand& use : step.operands)
            if (reads(use.access)) ++readers[p.tensors[use.tensor].base];
    return readers;
}

/// Empties a program's nodes and returns them, for a pass that writes the list anew.
constexpr list<node> take_nodes(program& p) {
    list<node> old = std::move(p.nodes);
    p.nodes = {};
    p.nodes.reserve(old.size() + old.size() / 2);
    return old;
}

} // namespace ingrain::detail
