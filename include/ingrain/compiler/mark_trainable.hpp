/// Marks the tensors that depend on something that trains. The backward pass stops where the marks do.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

/// Whether it marked anything new.
constexpr bool spread_marks(program& p) {
    bool spread = false;
    for (const node& step : p.nodes) {
        if (!step.op->differentiable) continue;
        bool fed = false;
        for (const operand& use : step.operands)
            fed = fed || (use.role == role::input && p.tensors[use.tensor].needs_gradient);
        if (!fed) continue;
        for (const operand& use : step.operands)
            if (use.role == role::output && p.tensors[use.tensor].element == dtype::real)
                spread = !std::exchange(p.tensors[use.tensor].needs_gradient, true) || spread;
    }
    return spread;
}

constexpr void mark_trainable(program& p, bool inputs_too) {
    for (const port& each : p.ports)
        if (inputs_too && each.kind == port_kind::input && p.tensors[each.tensor].element == dtype::real)
            p.tensors[each.tensor].needs_gradient = true;
    for (const parameter_record& parameter : p.parameters)
        p.tensors[parameter.tensor].needs_gradient = parameter.trains();
    // A loop carries marks back to its start.
    while (spread_marks(p) && p.blocks.size() > 1) continue;
}

} // namespace ingrain::detail
