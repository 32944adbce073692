/// Marks the tensors that depend on something that trains. The backward pass stops where the marks do.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

constexpr void mark_trainable(program& p) {
    for (const parameter_record& parameter : p.parameters)
        p.tensors[parameter.tensor].needs_gradient = parameter.trains();
    for (const node& step : p.nodes) {
        if (!step.op->differentiable) continue;
        bool fed = false;
        for (const operand& use : step.operands)
            fed = fed || (use.role == role::input && p.tensors[use.tensor].needs_gradient);
        if (!fed) continue;
        for (const operand& use : step.operands)
            if (use.role == role::output && p.tensors[use.tensor].element == dtype::real)
                p.tensors[use.tensor].needs_gradient = true;
    }
}

} // namespace ingrain::detail
