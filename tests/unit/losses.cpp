/// Losses: their values under each reduction, their gradients, and several in one model.
#include "support/gradient_tester.hpp"

namespace losses_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;

/// Four outputs of the same scores, which start out equal to the input.
struct scores {
    static constexpr void build(ig::graph& g) {
        const ig::tensor y = g.input("x", {ig::batch, 3}) + g.parameter("shift", {3}, ig::init::zeros);
        g.output("squared", y);
        g.output("labelled", y);
        g.output("soft", y);
        g.output("probabilities", ig::softmax(y));
    }
};

using four_losses =
    ig::losses<ig::weighted_loss<ig::mse, 0.25>, ig::cross_entropy, ig::soft_cross_entropy, ig::cross_entropy>;
template <ig::reduction Reduction>
using trainer = support::exact_trainer<scores, four_losses, 3, ig::layout::nhwc, Reduction>;

/// The model has one dimension of classes and one of positions: a label for each position.
struct signal_scores {
    static constexpr void build(ig::graph& g) {
        g.output("y",
                 g.input("x", {ig::batch, 3, 2}, ig::layout::nchw{}) + g.parameter("shift", {3, 2}, ig::init::zeros));
    }
};

double surprise(const numbers& logits, std::size_t label) {
    return std::log(std::exp(logits[0]) + std::exp(logits[1]) + std::exp(logits[2])) - logits[label];
}

/// The divisors turn a sum over two samples into the loss: of their six squares, and of their two entropies.
template <ig::reduction Reduction> void check_losses(double squares, double entropies) {
    const numbers first{1, 2, 4}, second{0, -1, 3}, x{1, 2, 4, 0, -1, 3};
    const numbers targets{0, 2, 1, 2, -1, 2}, soft{0.25, 0.75, 0, 0, 0, 1}, labels{2, 0}, other_labels{1, 1};
    const numbers expected{(1 + 9 + 4 + 1) / squares, (surprise(first, 2) + surprise(second, 0)) / entropies,
                           (0.25 * surprise(first, 0) + 0.75 * surprise(first, 1) + surprise(second, 2)) / entropies,
                           (surprise(first, 1) + surprise(second, 1)) / entropies};
    trainer<Reduction> t;
    const double total = t.accumulate(x, targets, labels, soft, other_labels);
    check_close("each loss", {t.loss(0), t.loss(1), t.loss(2), t.loss(3)}, expected, 1e-14);
    check_close("the total", {total}, {0.25 * expected[0] + expected[1] + expected[2] + expected[3]}, 1e-14);

    trainer<Reduction> fresh;
    support::check_gradients_of(fresh, x, targets, labels, soft, other_labels);
}

TEST_CASE("losses and their gradients as means") { check_losses<ig::reduction::mean>(6, 2); }
TEST_CASE("losses and their gradients as sums") { check_losses<ig::reduction::sum>(1, 1); }
TEST_CASE("losses and their gradients as sums of sample means") {
    check_losses<ig::reduction::sum_of_sample_means>(3, 1);
}

TEST_CASE("cross-entropy takes an image's classes from its channels") {
    support::exact_trainer<signal_scores, ig::cross_entropy, 2> t, fresh;
    const numbers x{1, 0, 2, -1, 4, 3}, labels{2, 0};
    check_close("loss", {t.accumulate(x, labels)}, {(surprise({1, 2, 4}, 2) + surprise({0, -1, 3}, 0)) / 2}, 1e-14);
    support::check_gradients_of(fresh, x, labels);
}

TEST_CASE("cross-entropy of probabilities takes them as they are, but for a floor under 0") {
    support::exact_trainer<signal_scores, ig::probability_cross_entropy, 2> t, fresh;
    const numbers x{0.5, 0.25, 0.125, 0.5, 0.75, 0.5}, soft{1, 0, 0, 0.25, 0, 0.75};
    check_close("loss", {t.accumulate(x, soft)}, {-(std::log(0.5) + std::log(0.5)) / 2}, 1e-14);
    check_close("at 0", {t.accumulate(numbers(6), soft)}, {-std::log(1e-20)}, 1e-7);
    support::check_gradients_of(fresh, x, soft);
}

TEST_CASE("cross-entropy does not overflow in float, on logits or after a softmax") {
    support::trainer<scores, four_losses, ig::sgd, ig::options{.updates = ig::updates::deferred}> t;
    const numbers logits{-431, 279, 427}, label{0}, one_hot{1, 0, 0};
    t.accumulate(logits, logits, label, one_hot, label);
    CHECK(numbers{t.loss(0), t.loss(1), t.loss(2), t.loss(3)} == numbers{0, 858, 858, 858});
    check_close("three times (-1, 0, 1)", flat(t.gradient("shift")), {-3, 0, 3}, 1e-7);
}

} // namespace losses_test
