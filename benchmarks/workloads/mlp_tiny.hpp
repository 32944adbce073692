/// A regressor of a control loop's size, where any fixed cost of a step shows.
#pragma once

#include "workload.hpp"

namespace workloads {

struct mlp_tiny {
    static constexpr std::string_view name = "mlp-tiny";
    static constexpr int batch = 32;
    static constexpr std::size_t parameters = 5'508;
    using loss = ig::mse;

    static constexpr void build(ig::graph& g) {
        auto x = g.input("state", {ig::batch, 16});
        for (const int i : {0, 1}) x = ig::relu(ig::dense(x, {"hidden", i}, {.units = 64}));
        g.output("action", ig::dense(x, "head", {.units = 4}));
    }
};

} // namespace workloads
