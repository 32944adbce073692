/// Tells whether a graph treats the samples of a call apart, so that they may as well come in several.
#pragma once

#include <ingrain/ops/fused_attention.hpp>

#include <algorithm>

namespace ingrain::detail {

/// Any other operation that puts samples together has a result without a batch axis.
constexpr bool attends_across_samples(const node& step) {
    return step.op->id == id_of<ops::attention> && step.options.as<attending>().form != attending::sequences::stacked;
}

/// Whether a sample's results depend on the others in its call, or an output sums over them.
inline bool mixes_samples(const program& p) {
    list<bool> pooled;
    for (const tensor_record& each : p.tensors)
        pooled.add(each.storage == storage::control && each.offset == static_cast<int>(control::samples));
    // A loop carries marks back to its start.
    for (bool spread = true; std::exchange(spread, false);)
        for (const node& step : p.nodes) {
            bool from_pooled = false, from_batched = false;
            for (const operand& use : step.operands) {
                from_pooled = from_pooled || (reads(use.access) && pooled[use.tensor]);
                from_batched = from_batched || (reads(use.access) && p.tensors[use.tensor].shape.batched);
            }
            if ((from_pooled && step.op->control) || attends_across_samples(step)) return true;
            for (const operand& use : step.operands) {
                if (!writes(use.access)) continue;
                const tensor_record& made = p.tensors[use.tensor];
                if (from_pooled && (made.shape.batched || made.parameter >= 0)) return true;
                if (!made.shape.batched && (from_pooled || from_batched))
                    spread = !std::exchange(pooled[use.tensor], true) || spread;
            }
        }
    return std::ranges::any_of(p.ports, [&](const port& each) {
        return each.kind == port_kind::output && !p.tensors[each.tensor].shape.batched;
    });
}

} // namespace ingrain::detail
