/// A keyword spotter of depthwise-separable convolutions.
#pragma once

#include "layers.hpp"

namespace workloads {

template <int Frames, int Filters, int Blocks> struct dscnn_of {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("spectrogram", {ig::batch, Frames, 10, 1}, ig::layout::nhwc{});
        x = ig::conv2d(x, "stem.0",
                       {.filters = Filters, .kernel = {10, 4}, .stride = 2, .padding = {5, 1}, .bias = false});
        x = ig::relu(ig::batch_norm(x, "stem.1"));
        for (int i = 0; i < Blocks; ++i) {
            x = ig::relu(conv_norm(x, {"depthwise", i}, Filters, 3, 1, Filters));
            x = ig::relu(conv_norm(x, {"pointwise", i}, Filters, 1));
        }
        g.output("logits", pooled_head(x, 12));
    }
};

struct dscnn : dscnn_of<49, 64, 4> {
    static constexpr std::string_view name = "dscnn";
    static constexpr int batch = 32;
    static constexpr std::size_t parameters = 23'180;
    using loss = ig::cross_entropy;
};

} // namespace workloads
