/// Whole models against PyTorch.
#include "support/pytorch.hpp"

namespace pytorch_models_test {

namespace ig = ingrain;
using support::tested_backend;

/// Height, width and channels all differ where it is flattened.
struct channels_first {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 2, 7, 10}, ig::layout::nchw{});
        x = ig::conv2d(x, "conv", {.filters = 4, .kernel = 3, .padding = 1, .bias = false});
        x = ig::max_pool2d(ig::relu(ig::batch_norm(x, "norm")), {.size = 2});
        g.output("logits", ig::dense(ig::flatten(x), "head", {.units = 5}));
    }
};

struct attention {
    static constexpr void build(ig::graph& g) {
        ig::tensor x = g.input("x", {ig::batch, 4, 6});
        const ig::tensor memory = g.input("memory", {ig::batch, 4, 6});
        const ig::tensor seen = g.input("seen", {ig::batch, 1, 1, 4}, ig::dtype::boolean);
        x = x + ig::multi_head_attention(x, "self", {.heads = 2, .causal = true});
        x = x + ig::multi_head_attention(x, ig::slice(memory, {.axis = 1, .stop = 3}), "cross",
                                         {.heads = 2, .mask = ig::slice(seen, {.stop = 3})});
        const ig::tensor added = ig::where(ig::select(seen, 1, 0), g.parameter("distance", {4, 4}, ig::init::zeros),
                                           -std::numeric_limits<double>::infinity());
        g.output("y", ig::attention(x, x, memory, {.causal = true, .mask = added}));
    }
};

TEST_CASE("a model written in NCHW and computed in NHWC trains and predicts as in PyTorch") {
    support::trainer<channels_first, ig::cross_entropy, ig::adam, support::observed<4>, tested_backend> trainer(
        {.optimizer = {.learning_rate = 0.01}});
    const support::fixture run("channels_first");
    support::check_training(trainer, run);
    support::check_prediction(trainer, run);
}

TEST_CASE("attention equals PyTorch's: causal, across, under both kinds of mask, and with nothing to see") {
    support::trainer<attention, ig::mse, ig::sgd, support::observed<>, tested_backend> trainer({.optimizer = {0.5}});
    support::check_training(trainer, support::fixture("attention"));
}

} // namespace pytorch_models_test
