/// The shape of all-MiniLM-L6-v2: BERT's post-norm layers without dropout, mean pooling and a classifier.
#pragma once

#include "workload.hpp"

namespace workloads {

struct minilm {
    static constexpr std::string_view name = "minilm";
    static constexpr int batch = 32;
    static constexpr std::size_t parameters = 22'566'916;
    static constexpr double learning_rate = 2e-5; ///< At the others' rate, BERT diverges without a warm-up.
    using loss = ig::cross_entropy;

    static constexpr int vocabulary = 30'522, positions = 512, length = 64, width = 384, heads = 12, layers = 6;

    static constexpr void build(ig::graph& g) {
        const ig::tensor tokens = g.input("tokens", {ig::batch, length}, ig::dtype::integer);
        // All tokens are of the first of two types.
        auto x = ig::gather(table(g, "words", vocabulary), tokens) + ig::split(table(g, "types", 2), {1, 1}, 0)[0] +
                 ig::gather(table(g, "positions", positions), ig::arange(g, length));
        x = norm(x, "norm");
        for (int i = 0; i < layers; ++i) {
            const ig::name label{"layer", i};
            const ig::tensor queries = by_head(x, {label, ".query"}), keys = by_head(x, {label, ".key"}),
                             values = by_head(x, {label, ".value"});
            const ig::tensor joined = ig::flatten(ig::transpose(ig::attention(queries, keys, values), {0, 2, 1, 3}), 2);
            x = norm(x + linear(joined, {label, ".out"}, width), {label, ".norm1"});
            const ig::tensor wide = ig::gelu(linear(x, {label, ".up"}, 4 * width));
            x = norm(x + linear(wide, {label, ".down"}, width), {label, ".norm2"});
        }
        g.output("logits", linear(ig::mean(x, {.axes = {1}}), "head", 4));
    }

private:
    static constexpr ig::initializer start = ig::init::normal(0, 0.02);

    static constexpr ig::tensor table(ig::graph& g, const ig::name& label, int entries) {
        return g.parameter({label, ".weight"}, {entries, width}, start);
    }
    static constexpr ig::tensor linear(ig::tensor x, const ig::name& label, int units) {
        const ig::tensor weight = x.graph().parameter({label, ".weight"}, {units, x.extent(-1)}, start);
        return ig::dense(x, weight, x.graph().parameter({label, ".bias"}, {units}, ig::init::zeros));
    }
    static constexpr ig::tensor norm(ig::tensor x, const ig::name& label) {
        return ig::layer_norm(x, label, {.epsilon = 1e-12});
    }
    static constexpr ig::tensor by_head(ig::tensor x, const ig::name& label) {
        return ig::transpose(ig::reshape(linear(x, label, width), {ig::batch, length, heads, width / heads}),
                             {0, 2, 1, 3});
    }
};

} // namespace workloads
