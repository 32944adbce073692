/// Optimizers against their formulas, written out as PyTorch and TensorFlow document them.
#include "support/trainers.hpp"

namespace optimizers_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;

/// y = w.x for each sample.
struct line {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 2}), "line", {.units = 1, .bias = false}));
    }
};

/// The gradient is the input.
struct given_gradient {
    static constexpr void build(ig::graph& g) {
        g.loss("product", ig::sum(g.input("gradient", {2}) * g.parameter("w", {2}, ig::init::ones)));
    }
};

template <class Optimizer>
using exact_trainer = support::trainer<given_gradient, ig::own_losses, Optimizer,
                                       ig::options{.precision = ig::precision::float64}, ig::backend::reference>;

/// One weight and its optimizer state.
struct state {
    double w = 1, m = 0, v = 0;
    int step = 0;
};

void advance(state& s, double g, const ig::sgd& o) { s.w -= o.learning_rate * (g + o.weight_decay * s.w); }

void advance(state& s, double g, const ig::sgd_momentum& o) {
    g += o.weight_decay * s.w;
    s.m = ++s.step == 1 ? g : o.momentum * s.m + (1 - o.dampening) * g;
    s.w -= o.learning_rate * (o.nesterov ? g + o.momentum * s.m : s.m);
}

void average(state& s, double g, double beta1, double beta2) {
    ++s.step;
    s.m = beta1 * s.m + (1 - beta1) * g;
    s.v = beta2 * s.v + (1 - beta2) * g * g;
}

void advance(state& s, double g, const ig::adam& o) {
    average(s, g + o.weight_decay * s.w, o.beta1, o.beta2);
    s.w -= o.learning_rate * s.m / (1 - std::pow(o.beta1, s.step)) /
           (std::sqrt(s.v / (1 - std::pow(o.beta2, s.step))) + o.epsilon);
}

void advance(state& s, double g, const ig::adamw& o) {
    s.w *= 1 - o.learning_rate * o.weight_decay;
    advance(s, g, ig::adam{o.learning_rate, o.beta1, o.beta2, o.epsilon});
}

void advance(state& s, double g, const ig::tensorflow_adam& o) {
    average(s, g, o.beta1, o.beta2);
    s.w -= o.learning_rate * std::sqrt(1 - std::pow(o.beta2, s.step)) / (1 - std::pow(o.beta1, s.step)) * s.m /
           (std::sqrt(s.v) + o.epsilon);
}

void advance(state& s, double g, const ig::rmsprop& o) {
    average(s, g + o.weight_decay * s.w, 0, o.alpha);
    s.w -= o.learning_rate * s.m / (std::sqrt(s.v) + o.epsilon);
}

/// The second weight's gradients are as small as epsilon. The learning rate changes between steps.
template <class Optimizer> void check_steps(Optimizer settings) {
    exact_trainer<Optimizer> trainer({.optimizer = settings});
    std::array<state, 2> expected;
    for (const double g : {0.5, -2.0, 0.0, 1.25, 3.0}) {
        CAPTURE(g);
        const numbers gradient{g, g * 1e-8};
        trainer.train(gradient);
        for (std::size_t at = 0; at < 2; ++at) advance(expected[at], gradient[at], settings);
        check_close("weights", flat(trainer.parameter("w")), {expected[0].w, expected[1].w}, 1e-13);
        trainer.optimizer().learning_rate = settings.learning_rate *= 0.75;
    }
}

/// Least squares in float on the cpu backend, against the same steps in double.
template <class Optimizer, ig::reduction Reduction> void check_batches() {
    for (const int samples : {1, 4, 32}) {
        CAPTURE(samples);
        const Optimizer settings{.learning_rate = 0.02};
        support::trainer<line, ig::mse, Optimizer, ig::options{.batch = 32, .reduction = Reduction}> trainer(
            {.optimizer = settings});
        trainer.set_parameter("line.weight", numbers{1, 1});
        std::array<state, 2> w;
        for (int step = 0; step < 5; ++step) {
            numbers x, y, gradient(2);
            for (int at = 0; at < samples; ++at) {
                const double a = std::sin(at + step + 1), b = std::cos(3 * at - step), target = 3 * a - b;
                x.insert(x.end(), {a, b});
                y.push_back(target);
                const double slope =
                    2 * (w[0].w * a + w[1].w * b - target) / (Reduction == ig::reduction::mean ? samples : 1);
                gradient[0] += slope * a;
                gradient[1] += slope * b;
            }
            trainer.train(x, y);
            for (std::size_t at = 0; at < 2; ++at) advance(w[at], gradient[at], settings);
        }
        check_close("weights", flat(trainer.parameter("line.weight")), {w[0].w, w[1].w}, 2e-6);
    }
}

TEST_CASE("sgd follows its formula") {
    check_steps(ig::sgd{.learning_rate = 0.1});
    check_steps(ig::sgd{.learning_rate = 0.1, .weight_decay = 0.3});
}

TEST_CASE("sgd with momentum follows its formula") {
    check_steps(ig::sgd_momentum{.learning_rate = 0.1, .dampening = 0.25, .weight_decay = 0.3});
    check_steps(ig::sgd_momentum{.learning_rate = 0.1, .momentum = 0.8, .nesterov = true});
}

TEST_CASE("each form of Adam follows its formula") {
    check_steps(ig::adam{});
    check_steps(ig::adam{.learning_rate = 0.1, .beta1 = 0.5, .beta2 = 0.7, .epsilon = 0.01, .weight_decay = 0.3});
    check_steps(ig::adamw{.learning_rate = 0.1, .weight_decay = 0.3});
    check_steps(ig::tensorflow_adam{});
}

TEST_CASE("rmsprop follows its formula") {
    check_steps(ig::rmsprop{});
    check_steps(ig::rmsprop{.alpha = 0.5, .weight_decay = 0.3});
}

TEST_CASE("under a constant gradient each step of Adam is rate * g / (|g| + epsilon), with PyTorch's defaults") {
    exact_trainer<ig::adam> trainer;
    for (const int step : {1, 2}) {
        trainer.train(numbers{1e-8, -3e-8});
        check_close("weights", flat(trainer.parameter("w")), {1 - step * 1e-3 / 2, 1 + step * 1e-3 * 3 / 4}, 1e-14);
    }
}

TEST_CASE("weights are right after several steps at batch 1, 4 and 32, for means and sums") {
    check_batches<ig::sgd, ig::reduction::mean>();
    check_batches<ig::sgd, ig::reduction::sum>();
    check_batches<ig::adam, ig::reduction::mean>();
    check_batches<ig::adam, ig::reduction::sum>();
}

TEST_CASE("settings that make no sense are refused before a step") {
    for (const ig::adam& settings :
         {ig::adam{.learning_rate = -1}, ig::adam{.beta2 = 1}, ig::adam{.epsilon = std::nan("")}}) {
        exact_trainer<ig::adam> trainer({.optimizer = settings});
        CHECK(trainer.try_train(numbers{1, 1}).kind() == ig::failure::invalid_argument);
        CHECK(flat(trainer.parameter("w")) == numbers{1, 1});
        CHECK(trainer.steps() == 0);
    }
}

TEST_CASE("a dampening that is not a number is refused") {
    CHECK(ig::sgd_momentum{.dampening = 0.5}.problem().empty());
    CHECK_FALSE(ig::sgd_momentum{.dampening = std::nan("")}.problem().empty());
}

} // namespace optimizers_test
