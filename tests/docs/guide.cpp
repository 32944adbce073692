/// The code that the pages on models and training quote. It has one trainer, because each takes seconds to compile.
#include <ingrain/ingrain.hpp>

#include <iostream>

namespace ig = ingrain;

namespace {

constexpr ig::tensor residual(ig::tensor x, const ig::name& label) {
    const ig::conv2d_options keep_shape{.filters = x.extent(-1), .kernel = 3, .padding = ig::same};
    const auto inner = ig::relu(ig::conv2d(x, {label, ".conv1"}, keep_shape));
    return ig::relu(x + ig::conv2d(inner, {label, ".conv2"}, keep_shape));
}

struct net {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 4, 4, 2}, ig::layout::nhwc{});
        x = residual(x, {"block", 1});
        g.output("logits", ig::dense(ig::global_avg_pool(x), "head", {.units = 2}));
    }
};

struct decisions {
    static constexpr void build(ig::graph& g) {
        ig::tensor x = g.input("x", {ig::batch, 8});

        x = ig::if_else(ig::mean(x) > 0, [&] { return ig::dense(x, "rising", {.units = 8}); }, [&] { return -x; });
        x = ig::while_loop(
            x, [](ig::tensor now) { return ig::max(ig::abs(now)) > 1; },
            [](ig::tensor now) { return ig::dense(now, "shrink", {.units = 8}) * 0.5; }, {.max_trips = 10});

        g.output("y", x);
    }
};

using net_trainer = ig::trainer<net, ig::cross_entropy, ig::adam, ig::options{.batch = 8}>;
static_assert(net_trainer::memory_bytes < 1 << 20);

/// Images in which the channel of the label is lit, made on demand.
struct lit_channels {
    using batch_type = std::tuple<std::vector<float>, std::vector<int>>;

    std::size_t size() const { return 40; }
    ig::status gather(std::span<const std::size_t> indices, batch_type& batch) const {
        auto& [images, labels] = batch;
        images.clear();
        labels.clear();
        for (const std::size_t index : indices) {
            labels.push_back(static_cast<int>(index % 2));
            for (std::size_t at = 0; at < 32; ++at) images.push_back(at % 2 == index % 2 ? 1.0F : 0.0F);
        }
        return {};
    }
};

bool single_steps(const xt::xtensor<float, 4>& images, const xt::xtensor<int, 1>& labels) {
    net_trainer trainer({.optimizer = {.learning_rate = 1e-2}, .seed = 1, .threads = 2});
    const float loss = trainer.train(images, labels);
    const auto logits = trainer.predict(images);
    const auto weight = trainer.parameter("head.weight");

    const auto outcome = trainer.try_train(images, labels + 5);
    if (!outcome) std::cerr << outcome.message() << '\n';

    return loss > 0 && logits.shape()[1] == 2 && weight.size() == 4 && outcome.kind() == ig::failure::out_of_range;
}

bool fitting(const xt::xtensor<float, 4>& images, const xt::xtensor<int, 1>& labels) {
    net_trainer trainer;

    const ig::in_memory data(images, labels);
    const auto [training, validation] = ig::hold_out(data, {.fraction = 0.2});
    const auto rate = ig::schedule::warm_up(10, ig::schedule::cosine{.from = 0.05, .steps = 70});
    const ig::fit_state done = ig::fit(trainer, training, validation, {.epochs = 20}, ig::accuracy{},
                                       ig::scheduler(rate), ig::early_stopping{.patience = 3}, ig::progress());
    const double accuracy = done.history.back()["validation_accuracy"];

    return accuracy == 1;
}

bool resuming(const lit_channels& data) {
    net_trainer trainer;

    auto pause = ig::after_batch([&](ig::fit_run& run) {
        if (trainer.steps() == 7) run.stop();
    });
    const ig::fit_state paused = ig::fit(trainer, data, {.epochs = 3}, pause);
    ig::fit(trainer, data, {.epochs = 3, .start = paused});

    return paused.epoch == 1 && paused.sample == 16 && trainer.steps() == 15;
}

bool planning() {
    std::cout << net_trainer::plan();
    return net_trainer::plan().error().empty() &&
           ig::make_plan<ig::mse, ig::sgd, ig::backend::reference>(decisions::build).error().empty();
}

} // namespace

int main() {
    auto images = xt::xtensor<float, 4>::from_shape({40, 4, 4, 2});
    auto labels = xt::xtensor<int, 1>::from_shape({40});
    for (std::size_t at = 0; at < images.size(); ++at) images.data()[at] = at % 2 == at / 32 % 2 ? 1 : 0;
    for (std::size_t at = 0; at < labels.size(); ++at) labels[at] = static_cast<int>(at % 2);

    const bool passed = single_steps(xt::view(images, xt::range(0, 8)), xt::view(labels, xt::range(0, 8))) &&
                        fitting(images, labels) && resuming({}) && planning();
    return passed ? 0 : 1;
}
