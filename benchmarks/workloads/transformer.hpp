/// A causal language model of pre-norm blocks.
#pragma once

#include "workload.hpp"

namespace workloads {

template <int Vocabulary, int Length, int Width, int Blocks> struct transformer_of {
    static constexpr void build(ig::graph& g) {
        auto x = ig::embedding(g.input("tokens", {ig::batch, Length}, ig::dtype::integer), "embedding",
                               {.entries = Vocabulary, .width = Width});
        x = x + g.parameter("positions", {Length, Width}, ig::init::normal(0, 0.02));
        for (int i = 0; i < Blocks; ++i) {
            const ig::name label{"block", i};
            x = x + ig::multi_head_attention(ig::layer_norm(x, {label, ".norm1"}), {label, ".attention"},
                                             {.heads = 4, .causal = true});
            const ig::tensor wide =
                ig::dense(ig::layer_norm(x, {label, ".norm2"}), {label, ".up"}, {.units = 4 * Width});
            x = x + ig::dense(ig::gelu(wide), {label, ".down"}, {.units = Width});
        }
        g.output("logits", ig::dense(ig::layer_norm(x, "norm"), "head", {.units = Vocabulary}));
    }
};

struct transformer : transformer_of<256, 64, 128, 4> {
    static constexpr std::string_view name = "transformer";
    static constexpr int batch = 16;
    static constexpr std::size_t parameters = 867'328;
    using loss = ig::cross_entropy;
};

} // namespace workloads
