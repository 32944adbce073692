/// A residual classifier for images of CIFAR's size.
#pragma once

#include "layers.hpp"

namespace workloads {

/// Each block after the first halves the image and doubles the filters.
template <int Side, int Filters, int Blocks> struct resnet8_of {
    static constexpr void build(ig::graph& g) {
        auto x =
            ig::relu(conv_norm(g.input("image", {ig::batch, Side, Side, 3}, ig::layout::nhwc{}), "stem", Filters, 3));
        for (int i = 0; i < Blocks; ++i) {
            const ig::name label{"block", i};
            const ig::tensor y = residual_branch(x, label, Filters << i, i == 0 ? 1 : 2);
            if (i > 0) x = ig::conv2d(x, {label, ".shortcut"}, {.filters = Filters << i, .kernel = 1, .stride = 2});
            x = ig::relu(y + x);
        }
        g.output("logits", pooled_head(x, 10));
    }
};

struct resnet8 : resnet8_of<32, 16, 3> {
    static constexpr std::string_view name = "resnet8";
    static constexpr int batch = 32;
    static constexpr std::size_t parameters = 77'946;
    using loss = ig::cross_entropy;
};

} // namespace workloads
