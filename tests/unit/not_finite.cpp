/// No NaN or infinity enters a weight, its state or a statistic; and gradients are finite where PyTorch's are.
#include "support/trainers.hpp"

namespace not_finite_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;

/// 13 units leave part of a vector, and of a packed panel, unused.
struct rooted {
    static constexpr void build(ig::graph& g) {
        const ig::tensor h = ig::dense(g.input("x", {ig::batch, 2}), "inner", {.units = 13, .bias = false});
        const auto seen = g.parameter("seen", {1}, ig::init::zeros, ig::parameter_kind::statistic);
        ig::track(seen, g.input("watched", {1}), 0.5);
        g.output("y", ig::dense(ig::sqrt(ig::square(h) + ig::abs(h)), "outer", {.units = 1}));
    }
};

template <class Trainer> bool all_finite(const Trainer& t) {
    return std::ranges::all_of(std::array{ig::region::trainable_weights, ig::region::optimizer_state},
                               [&](ig::region which) {
                                   const std::span<std::byte> bytes = ig::detail::region_of(t, which);
                                   std::vector<float> values(bytes.size() / sizeof(float));
                                   std::memcpy(values.data(), bytes.data(), bytes.size());
                                   return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
                               });
}

void check_refused(const ig::status& outcome, std::string_view culprit) {
    CHECK(outcome.kind() == ig::failure::not_finite);
    CHECK_MESSAGE(outcome.message().find(culprit) != std::string_view::npos, std::string(outcome.message()));
}

template <ig::updates Schedule, class Backend> void check_guard() {
    using trainer = support::trainer<rooted, ig::mse, ig::adam, ig::options{.batch = 2, .updates = Schedule}, Backend>;
    // The gaps between weights keep what the memory held.
    ig::aligned_vector zeros(trainer().bytes(ig::region::trainable_weights));
    trainer t({.optimizer = {.epsilon = 0}, .buffers = {.trainable_weights = zeros}});
    const numbers x{1, -2, 0.5, 3}, zero_row{1, -2, 0, 0}, y{1, 2}, one{1};
    t.train(x, one, y);
    const numbers inner = flat(t.parameter("inner.weight"));

    check_refused(t.try_train(zero_row, one, y), "'inner.weight'");
    CHECK(flat(t.parameter("inner.weight")) == inner);
    check_refused(t.try_train(x, numbers{std::numeric_limits<double>::infinity()}, y), "'seen'");
    CHECK(t.steps() == 1);
    CHECK(t.try_train(x, one, y).ok());
    CHECK(all_finite(t));

    // The loss and the gradient are finite, but not the gradient's square.
    check_refused(t.try_train(numbers{1e12, 0, 0, 1e12}, one, y), ".weight'");
    CHECK(all_finite(t));
}

TEST_CASE("a step that would spoil a weight, its state or a statistic fails, and names it") {
    check_guard<ig::updates::eager, ig::backend::cpu<>>();
    check_guard<ig::updates::deferred, ig::backend::reference>();
}

/// Each term has a parameter of its own, which starts at 0.
struct guarded {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 3});
        const auto shifted = [&](const char* name) { return x + g.parameter(name, {3}, ig::init::zeros); };
        const auto along = ig::reduce_options{.axes = -1, .keep_dims = true};

        const ig::tensor a = shifted("deviation"), centred = a - ig::mean(a, along);
        ig::tensor y = centred / (ig::sqrt(ig::mean(centred * centred, along) * 3.0 / 2.0) + 0.5);
        const ig::tensor b = shifted("norm");
        y = y + b / ig::maximum(ig::sqrt(ig::sum(ig::square(b), along)), 0.25);
        y = y + ig::pow(ig::sum(ig::pow(ig::abs(shifted("cubic_norm")), 3.5), along), 1 / 3.5);
        const ig::tensor c = shifted("branch");
        y = y + ig::where(c > 0, ig::log(c) + ig::sqrt(c - 1) + 1.0 / c + ig::exp(100 - c) + ig::pow(c, -1.5), 3 * c);
        const ig::tensor weights = ig::softmax(shifted("unseen") + ig::log(x));
        y = y + ig::where(ig::equal(weights, weights), weights, 0.0);
        g.loss("y", ig::sum(y * g.constant("slopes", {3}, std::array{1.0, 2.0, 6.0})));
    }
};

TEST_CASE("gradients are PyTorch's at a deviation or norm of 0, behind a guard, and for a query that sees nothing") {
    support::trainer<guarded, ig::own_losses, ig::sgd, ig::options{.updates = ig::updates::deferred}> t;
    t.train(numbers{0, 0, 0});
    check_close("deviation", flat(t.gradient("deviation")), {-4, -2, 6}, 1e-6);
    CHECK(flat(t.gradient("norm")) == numbers{4, 8, 24});
    CHECK(flat(t.gradient("cubic_norm")) == numbers{0, 0, 0});
    CHECK(flat(t.gradient("branch")) == numbers{3, 6, 18});
    CHECK(flat(t.gradient("unseen")) == numbers{0, 0, 0});
}

/// The statistic scales the input before a branch moves it.
struct statistics {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 1});
        const auto scale = g.parameter("scale", {1}, ig::init::constant(2), ig::parameter_kind::statistic);
        const ig::tensor h = (x + g.parameter("shift", {1}, ig::init::zeros)) * scale;
        const auto tracking = [&] {
            ig::track(scale, ig::mean(x), 0.5);
            return h * 3.0;
        };
        g.loss("y", ig::sum(ig::if_else(ig::mean(x) > 0, tracking, [&] { return h; })));
        g.loss("norm", ig::sum(ig::batch_norm(x, "norm", {.momentum = 0.5})));
    }
};

TEST_CASE("a statistic moves after all that read it, and a variance only on more than one value") {
    support::trainer<statistics, ig::own_losses, ig::sgd, ig::options{.batch = 2, .reduction = ig::reduction::sum}> t(
        {.optimizer = {.learning_rate = 1}});
    const auto state = [&] {
        return numbers{t.parameter("shift")(0), t.parameter("scale")(0), t.parameter("norm.running_mean")(0),
                       t.parameter("norm.running_var")(0)};
    };
    t.train(numbers{10});
    CHECK(state() == numbers{-6, 6, 5, 1});
    t.train(numbers{-1, -5});
    CHECK(state() == numbers{-18, 6, 1, 4.5});
}

} // namespace not_finite_test
