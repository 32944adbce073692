/// The losses of the program, for either executor.
#pragma once

#include <ingrain/ingrain.hpp>

namespace ingrain::cli {

/// Bit i of `targeted` says whether output i has a target.
template <output_loss Loss>
constexpr void attach_where(std::uint64_t targeted, graph& g, std::span<const prediction> outputs) {
    for (std::size_t at = 0; at < outputs.size(); ++at)
        if ((targeted >> at & 1U) != 0) losses<Loss>::attach(g, outputs.subspan(at, 1));
}

template <output_loss Loss, std::uint64_t Targeted> struct on_outputs {
    static constexpr void attach(graph& g, std::span<const prediction> outputs) {
        attach_where<Loss>(Targeted, g, outputs);
    }
};

/// soft_cross_entropy, where a negative target marks an ignored label. So one engine takes labels and soft targets.
struct marked_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const class_scores scores = class_scores_of(output.value);
        const tensor target = output.target();
        // A class that the target rules out may have a score of minus infinity.
        const tensor gain = sum(target * where(target > 0.0, scores.log_probabilities, 0.0), {.axes = scores.axis});
        return output.reduce(-gain, sum(target, {.axes = scores.axis}) >= 0.0);
    }
};

} // namespace ingrain::cli
