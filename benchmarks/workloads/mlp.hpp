/// A dense classifier of MNIST's size.
#pragma once

#include "workload.hpp"

namespace workloads {

struct mlp {
    static constexpr std::string_view name = "mlp";
    static constexpr int batch = 64;
    static constexpr std::size_t parameters = 235'146;
    using loss = ig::cross_entropy;

    static constexpr void build(ig::graph& g) {
        auto x = g.input("pixels", {ig::batch, 784});
        for (const int i : {0, 1}) x = ig::relu(ig::dense(x, {"hidden", i}, {.units = 256 >> i}));
        g.output("logits", ig::dense(x, "head", {.units = 10}));
    }
};

} // namespace workloads
