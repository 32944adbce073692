/// A dense autoencoder with batch norm.
#pragma once

#include "workload.hpp"

namespace workloads {

template <int Features, int... Widths> struct autoencoder_of {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("features", {ig::batch, Features});
        for (int i = 0; const int units : {Widths...}) {
            x = ig::relu(ig::batch_norm(ig::dense(x, {"hidden", i}, {.units = units}), {"norm", i}));
            ++i;
        }
        g.output("restored", ig::dense(x, "head", {.units = Features}));
    }
};

struct autoencoder : autoencoder_of<640, 128, 128, 128, 128, 8, 128, 128, 128, 128> {
    static constexpr std::string_view name = "autoencoder";
    static constexpr int batch = 64;
    static constexpr std::size_t parameters = 267'928;
    using loss = ig::mse;
};

} // namespace workloads
