/// The convolutional classifier of the Fashion-MNIST example.
#pragma once

#include "workload.hpp"

namespace workloads {

struct cnn {
    static constexpr std::string_view name = "cnn";
    static constexpr int batch = 64;
    static constexpr std::size_t parameters = 421'642;
    using loss = ig::cross_entropy;

    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 28, 28, 1}, ig::layout::nhwc{});
        for (const int i : {0, 1}) {
            x = ig::conv2d(x, {"conv", i}, {.filters = 32 << i, .kernel = 3, .padding = ig::same});
            x = ig::max_pool2d(ig::relu(x), {.size = 2});
        }
        x = ig::relu(ig::dense(ig::flatten(x), "hidden", {.units = 128}));
        g.output("logits", ig::dense(x, "head", {.units = 10}));
    }
};

} // namespace workloads
