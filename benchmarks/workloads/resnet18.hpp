/// ResNet-18 for 10 classes, with torchvision's parameter names.
#pragma once

#include "layers.hpp"

namespace workloads {

template <int Side, int Filters, int Layers, int Blocks> struct resnet18_of {
    static constexpr void build(ig::graph& g) {
        auto x = conv(g.input("image", {ig::batch, Side, Side, 3}, ig::layout::nhwc{}), "conv1", Filters, 7, 2);
        x = ig::max_pool2d(ig::relu(ig::batch_norm(x, "bn1")), {.size = 3, .stride = 2, .padding = 1});
        for (int layer = 0; layer < Layers; ++layer)
            for (int block = 0; block < Blocks; ++block) {
                const ig::name label{"layer", layer + 1, ".", block};
                const int filters = Filters << layer, stride = layer > 0 && block == 0 ? 2 : 1;
                const ig::tensor y = residual_branch(x, label, filters, stride);
                x = ig::relu(y + (stride == 1 ? x : conv_norm(x, {label, ".downsample"}, filters, 1, stride)));
            }
        g.output("logits", pooled_head(x, 10));
    }
};

struct resnet18 : resnet18_of<224, 64, 4, 2> {
    static constexpr std::string_view name = "resnet18";
    static constexpr int batch = 8;
    static constexpr std::size_t parameters = 11'181'642;
    using loss = ig::cross_entropy;
};

} // namespace workloads
