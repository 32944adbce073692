/// Whole models against PyTorch.
#include "support/pytorch.hpp"

namespace {

namespace ig = ingrain;

/// Height, width and channels all differ where it is flattened.
struct channels_first {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 2, 7, 10}, ig::layout::nchw{});
        x = ig::conv2d(x, "conv", {.filters = 4, .kernel = 3, .padding = 1, .bias = false});
        x = ig::max_pool2d(ig::relu(ig::batch_norm(x, "norm")), {.size = 2});
        g.output("logits", ig::dense(ig::flatten(x), "head", {.units = 5}));
    }
};

} // namespace

TEST_CASE("a model written in NCHW and computed in NHWC trains and predicts as in PyTorch") {
    ig::trainer<channels_first, ig::cross_entropy, ig::adam, support::observed<4>, ig::backend::reference> trainer(
        {.optimizer = {.learning_rate = 0.01}});
    const support::fixture run("channels_first");
    support::check_training(trainer, run);
    support::check_prediction(trainer, run);
}
