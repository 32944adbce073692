/// Where only a ReLU's own gradient reads its output, as below a frozen layer, keeps a byte for each cell in its place.
#pragma once

#include <ingrain/compiler/rectify_late.hpp>
#include <ingrain/ops/comparisons.hpp>

namespace ingrain::detail {

/// By tensor: the one step of the backward pass that reads it, 0 if there is none, and -1 if it must be kept anyway.
constexpr list<int> sole_backward_readers(const program& p) {
    list<int> reader(p.tensors.size(), 0);
    for (const port& each : p.ports) reader[p.tensors[each.tensor].base] = -1;
    for (int rank = p.nodes.size() - 1; rank >= 0 && p.nodes[rank].stage != stage::forward; --rank)
        for (const operand& use : p.nodes[rank].operands)
            if (int& known = reader[p.tensors[use.tensor].base]; reads(use.access)) known = known == 0 ? rank : -1;
    return reader;
}

constexpr void keep_masks(program& p) {
    constexpr isize worthwhile = 1024; // cells
    const list<int> reader = sole_backward_readers(p);
    graph g(p);
    list<node> old = take_nodes(p);
    for (const node& step : old) {
        p.nodes.add(step);
        if (step.stage != stage::forward || !is_rectifier(step)) continue;
        const tensor y{g, step.operands[1].tensor};
        if (reader[y.id()] <= 0 || y.shape().size() < worthwhile) continue;
        node& gradient = old[reader[y.id()]];
        if (gradient.op->id != step.op->id || gradient.gradients == 0) continue;

        // The mask is the gradient of 1.
        const tensor dy{g, gradient.tensor_of(role::output_gradient, 0)};
        const int dx = gradient.tensor_of(role::input_gradient, 0);
        const int mask = p.add_tensor({.shape = y.shape(), .element = dtype::boolean, .block = step.block});
        node slope = gradient;
        slope.stage = stage::forward;
        slope.operands[slope.find(role::output_gradient, 0)].tensor = g.scalar(1).id();
        slope.operands[slope.result()].tensor = mask;
        p.nodes.add(slope);

        continue_from(g, gradient);
        internals::overwrite<ops::where>({g, dx}, {tensor{g, mask}, dy, g.scalar(0)});
        gradient = p.nodes.back();
        p.nodes.erase(p.nodes.size() - 1);
    }
}

} // namespace ingrain::detail
