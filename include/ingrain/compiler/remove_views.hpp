/// Lets each view use its input's bytes, and drops its node.
#pragma once

#include <ingrain/compiler/rewriter.hpp>

namespace ingrain::detail {

constexpr void remove_views(program& p) {
    for (const node& step : take_nodes(p)) {
        if (step.op->family != op_family::view) {
            p.nodes.add(step);
            continue;
        }
        tensor_record& view = p.tensors[step.operands[1].tensor];
        const tensor_record own = view;
        view = p.tensors[step.operands[0].tensor];
        view.shape = own.shape;
        view.layout = own.layout;
    }
}

} // namespace ingrain::detail
