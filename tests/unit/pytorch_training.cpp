/// Losses, optimizers and schedules against PyTorch.
#include "support/pytorch.hpp"

namespace pytorch_training_test {

namespace ig = ingrain;
using ig::reduction;
using support::tested_backend;

struct many_outputs {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 4}), row = g.input("row", {ig::batch}, ig::dtype::integer);
        const ig::tensor y = x + ig::embedding(row, "rows", {.entries = 3, .width = 4});
        for (const char* name : {"mse", "l1", "huber", "logits"}) g.output(name, y);
        g.output("sigmoid", ig::sigmoid(y));
        for (const char* name : {"plain", "ignoring", "soft"}) g.output(name, y);
        g.output("pixels",
                 ig::reshape(y, {ig::batch, 4, 1}) * g.input("pixels", {ig::batch, 4, 3}, ig::layout::nchw{}));
    }
};

using smoothed = ig::cross_entropy_with<ig::cross_entropy_options{.label_smoothing = 0.1, .ignored = -100}>;
using soft = ig::soft_cross_entropy_with<ig::cross_entropy_options{.label_smoothing = 0.2, .class_weights = true}>;
using weighted =
    ig::cross_entropy_with<ig::cross_entropy_options{.label_smoothing = 0.1, .ignored = -100, .class_weights = true}>;
using every_loss =
    ig::losses<ig::weighted_loss<ig::mse, 0.25>, ig::weighted_loss<ig::l1, 2.0>, ig::huber<0.75>,
               ig::binary_cross_entropy, ig::binary_cross_entropy, ig::cross_entropy, smoothed, soft, weighted>;

template <reduction Reduction> void check_losses(const std::string& run) {
    support::trainer<many_outputs, every_loss, ig::sgd, support::observed<5, Reduction>, tested_backend> trainer(
        {.optimizer = {0.01}});
    support::check_training(trainer, support::fixture("losses").under(run));
}

struct regression {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 3}), "fc", {.units = 2}));
    }
};

/// With eager updates, the default.
template <reduction Reduction = reduction::mean, class Optimizer>
void check_optimizer(const std::string& run, const Optimizer& settings) {
    static const support::fixture runs("optimizers");
    constexpr ig::options chosen{.batch = 32, .reduction = Reduction, .kernels = ig::kernel_calls::shared};
    support::trainer<regression, ig::mse, Optimizer, chosen, tested_backend> trainer({.optimizer = settings});
    support::check_training(trainer, runs.under(run));
}

TEST_CASE("every loss equals PyTorch's, in a model with several inputs and weighted outputs") {
    check_losses<reduction::mean>("mean");
    check_losses<reduction::sum>("sum");
}

TEST_CASE("weights equal PyTorch's after several steps at batch 1, 4 and 32, for means and sums") {
    const ig::sgd sgd{.learning_rate = 0.01};
    const ig::adam adam{.learning_rate = 0.05, .epsilon = 0.1};
    for (const std::string samples : {"1", "4", "32"}) {
        check_optimizer("sgd/mean/" + samples, sgd);
        check_optimizer("adam/mean/" + samples, adam);
        check_optimizer<reduction::sum>("sgd/sum/" + samples, sgd);
        check_optimizer<reduction::sum>("adam/sum/" + samples, adam);
    }
}

TEST_CASE("four accumulated batches of 8 equal PyTorch's one of 32") {
    const support::fixture run = support::fixture("optimizers").under("adam/mean/32");
    support::trainer<regression, ig::mse, ig::adam, support::observed<32>, tested_backend> trainer(
        {.optimizer = {.learning_rate = 0.05, .epsilon = 0.1}});
    support::start_from(trainer, run);
    for (std::size_t step = 0; step < run["losses"].size(); ++step) {
        const support::fixture batch = run.under(std::to_string(step));
        const std::span x(batch["input/x"]), y(batch["target/y"]);
        for (std::size_t part = 0; part < 4; ++part)
            trainer.accumulate(x.subspan(part * 24, 24), y.subspan(part * 16, 16));
        trainer.update();
    }
    support::check_parameters(trainer, run.under("trained"), [&](const auto& name) { return trainer.parameter(name); });
}

TEST_CASE("every optimizer equals PyTorch's, with its defaults and with other settings") {
    check_optimizer("sgd/decay", ig::sgd{.learning_rate = 0.1, .weight_decay = 0.2});
    check_optimizer("momentum/dampened",
                    ig::sgd_momentum{.learning_rate = 0.1, .momentum = 0.8, .dampening = 0.3, .weight_decay = 0.2});
    check_optimizer("momentum/nesterov", ig::sgd_momentum{.learning_rate = 0.1, .nesterov = true});
    check_optimizer("adam/default", ig::adam{});
    check_optimizer("adam/tuned", ig::adam{0.05, 0.7, 0.9, 0.01, 0.2});
    check_optimizer("adamw/default", ig::adamw{.learning_rate = 0.05});
    check_optimizer("adamw/tuned", ig::adamw{0.05, 0.7, 0.9, 0.01, 0.2});
    check_optimizer("tensorflow_adam", ig::tensorflow_adam{.learning_rate = 0.05, .epsilon = 0.01});
    check_optimizer("rmsprop/default", ig::rmsprop{});
    check_optimizer("rmsprop/tuned", ig::rmsprop{0.05, 0.8, 0.01, 0.2});
}

TEST_CASE("schedules equal those of torch.optim.lr_scheduler") {
    namespace schedule = ig::schedule;
    const support::fixture expected("schedules");
    const auto check = [&](const std::string& name, const auto& rate_at) {
        const support::numbers& rates = expected[name];
        REQUIRE(rates.size() == 40);
        for (std::size_t step = 0; step < rates.size(); ++step)
            support::check_close(name, {rate_at(static_cast<std::int64_t>(step))}, {rates[step]}, 1e-6);
    };
    check("step", schedule::step{.from = 0.5, .every = 15});
    check("exponential", schedule::step{.from = 0.5, .every = 1, .factor = 0.95});
    check("cosine", schedule::cosine{.from = 0.5, .to = 0.01, .steps = 25});
    check("restarts", schedule::repeat(12, schedule::cosine{.from = 0.5, .steps = 12}));
    check("linear", schedule::linear{.from = 0.5, .to = 0.1, .steps = 20});
    check("warm_up", schedule::warm_up(5, schedule::cosine{.from = 0.5, .to = 0.01, .steps = 30}, 0.1));
    check("product", schedule::product(schedule::step{0.5, 7, 0.5}, schedule::linear{0.25, 1, 10}));
}

} // namespace pytorch_training_test
