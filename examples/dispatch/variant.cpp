/// Ordinary code: it trains with whatever instruction set it is compiled for. It must have no global variable with a
/// constructor, since that would run on every processor.
#include "variant.hpp"

#include <ingrain/train/trainer.hpp>

#include <ingrain/ops/all.hpp>

namespace {

namespace ig = ingrain;

struct curve {
    static constexpr void build(ig::graph& g) {
        const auto hidden = ig::tanh(ig::dense(g.input("x", {ig::batch, 1}), "hidden", {.units = 32}));
        g.output("y", ig::dense(hidden, "head", {.units = 1}));
    }
};

} // namespace

void learn(outcome& result) {
    constexpr int points = 32;
    std::array<float, points> x{}, y{};
    for (std::size_t at = 0; at < x.size(); ++at) {
        x[at] = static_cast<float>(at) / 8 - 2;
        y[at] = x[at] * x[at];
    }
    ig::trainer<curve, ig::mse, ig::adam, ig::options{.batch = points}> learner(
        {.optimizer = {.learning_rate = 0.02F}});
    result.lanes = ig::simd::lanes<ig::simd::floats<ig::arch::native>>;
    result.first_loss = learner.train(x, y);
    for (int step = 0; step < 300; ++step) result.last_loss = learner.train(x, y);
}
