/// Gives a depthwise convolution with a small multiplier an input with each channel that many times over, and so one
/// filter for each channel. As groups, its few filters would leave most lanes of every vector idle.
#pragma once

#include <ingrain/compiler/resolver.hpp>
#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain::detail {

/// 1 where it does not pay; with a stride, the repeated input would take several times the result's memory. The answer
/// changes the weight's packing, so it depends on neither batch nor purpose.
constexpr int repetitions_for(const program& p, const targets& all, const node& step) {
    constexpr int most = 4;
    if (step.op->id != id_of<ops::depthwise_conv2d> || step.layout != layout_id::nhwc) return 1;
    if (const window slides = step.options.as<convolution>().window; slides.y.stride * slides.x.stride > 1) return 1;
    const signature s = signature_of(p, step);
    const kernel_offer offer = all.offer(step.backend, step.op->id, step.layout);
    const int multiplier = s.output()[-1] / s.input()[-1];
    return multiplier <= most && offer.packs && offer.weight_packing(s).lanes >= 2 * multiplier ? multiplier : 1;
}

constexpr void repeat_channels(program& p, const targets& all) {
    if (!has_kind(p, id_of<ops::depthwise_conv2d>)) return;
    graph g(p);
    for (node& step : take_nodes(p)) {
        if (const int times = repetitions_for(p, all, step); times > 1) {
            continue_from(g, step);
            int& input = step.operands[step.find(role::input, 0)].tensor;
            const tensor x{g, input};
            shape column = x.shape();
            column.append(1);
            const int filters = x.extent(-1) * times;
            input = reshape(broadcast_to(reshape(x, column), column.with(-1, times)), x.shape().with(-1, filters)).id();
            step.options = convolution{step.options.as<convolution>().window, filters};
        }
        p.nodes.add(step);
    }
}

} // namespace ingrain::detail
