/// MobileNetV2 at width 1.0, without dropout, for 10 classes.
#pragma once

#include "layers.hpp"

namespace workloads {

/// Inverted residuals of one width. Only the first has the stride.
struct bottlenecks {
    int expansion, filters, blocks, stride;
};

constexpr ig::tensor inverted_residual(ig::tensor x, const ig::name& label, int expansion, int filters, int stride) {
    const int wide = x.extent(-1) * expansion;
    ig::tensor y = expansion == 1 ? x : ig::relu6(conv_norm(x, {label, ".expand"}, wide, 1));
    y = ig::relu6(conv_norm(y, {label, ".depthwise"}, wide, 3, stride, wide));
    y = conv_norm(y, {label, ".project"}, filters, 1);
    return y.shape() == x.shape() ? x + y : y;
}

template <int Side, int First, int Last, bottlenecks... Groups> struct mobilenetv2_of {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, Side, Side, 3}, ig::layout::nhwc{});
        x = ig::relu6(conv_norm(x, "stem", First, 3, 2));
        for (int index = 0; const bottlenecks& group : {Groups...})
            for (int block = 0; block < group.blocks; ++block)
                x = inverted_residual(x, {"block", index++}, group.expansion, group.filters,
                                      block == 0 ? group.stride : 1);
        g.output("logits", pooled_head(ig::relu6(conv_norm(x, "last", Last, 1)), 10));
    }
};

struct mobilenetv2 : mobilenetv2_of<224, 32, 1280, bottlenecks{1, 16, 1, 1}, bottlenecks{6, 24, 2, 2},
                                    bottlenecks{6, 32, 3, 2}, bottlenecks{6, 64, 4, 2}, bottlenecks{6, 96, 3, 1},
                                    bottlenecks{6, 160, 3, 2}, bottlenecks{6, 320, 1, 1}> {
    static constexpr std::string_view name = "mobilenetv2";
    static constexpr int batch = 8;
    static constexpr std::size_t parameters = 2'236'682;
    static constexpr int budget_mib = 100;
    using loss = ig::cross_entropy;
};

} // namespace workloads
