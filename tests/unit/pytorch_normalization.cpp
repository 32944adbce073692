/// Norms against PyTorch.
#include "support/cases.hpp"
#include "support/pytorch.hpp"

namespace pytorch_normalization_test {

namespace ig = ingrain;
using support::flat;
using support::tested_backend;

/// A norm's own sum of squares hardly depends on its input, so those that train multiply it by that input.
struct batch_norms {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor x = c.source({3, 2, 5}, ig::layout::nchw{});
        c.check(ig::batch_norm(x, c.next()) * x);
        c.check(ig::batch_norm(x, c.next(), {.momentum = 0.3, .epsilon = 0.01, .affine = false}) * x);
        c.check(ig::batch_norm(x, c.next(), {.keep_statistics = true}));
        c.check(ig::batch_norm(x, "frozen"));
        const ig::tensor features = g.input("features", {ig::batch, 5}) * g.parameter("gain", {5}, ig::init::ones);
        c.check(ig::batch_norm(features, c.next()) * features);
    }
};

struct sample_norms {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor x = c.source({3, 6});
        c.check(ig::layer_norm(x, c.next()));
        c.check(ig::layer_norm(x, c.next(), {.axes = 2, .epsilon = 0.01, .bias = false}));
        c.check(ig::rms_norm(x, c.next()));
        c.check(ig::group_norm(x, c.next(), {.groups = 2}));
        const ig::tensor image = c.source({6, 2, 3}, ig::layout::nchw{});
        c.check(ig::group_norm(image, c.next(), {.groups = 3}));
        c.check(ig::layer_norm(image, c.next()));
    }
};

constexpr ig::options partly_frozen = [] {
    ig::options chosen = support::observed<>;
    chosen.frozen = "frozen";
    return chosen;
}();

TEST_CASE("batch norm equals PyTorch's in training, in a short batch, frozen and in evaluation") {
    support::trainer<batch_norms, ig::own_losses, ig::sgd, partly_frozen, tested_backend> trainer(
        {.optimizer = {0.01}});
    const support::fixture run("batch_norms");
    support::check_training(trainer, run);
    support::check_prediction(trainer, run);
    for (const std::string name : {"frozen.weight", "frozen.bias", "frozen.running_mean", "frozen.running_var",
                                   "case2.running_mean", "case2.running_var"})
        CHECK_MESSAGE(support::same_bits(flat(trainer.parameter(name)), run["start/" + name]), name);
}

TEST_CASE("layer, RMS and group norm equal PyTorch's") {
    support::check_cases<sample_norms, tested_backend>("sample_norms");
}

} // namespace pytorch_normalization_test
