/// Fake quantisation: its values, its straight-through gradients and the ranges that follow the data.
#include "support/trainers.hpp"

namespace quantization_test {

namespace ig = ingrain;
using support::flat;
using support::numbers;
using cpu = ig::backend::cpu<>;
using ig::backend::reference;

constexpr ig::options readable{.batch = 2, .updates = ig::updates::deferred, .keep_outputs = true};

/// The loss is the sum of the output, times `signs`.
template <auto Quantize> struct of_parameter {
    static constexpr void build(ig::graph& g) {
        constexpr std::array<double, 6> signs{-1, 1, 1, 1, 1, -1};
        const ig::tensor y = Quantize(g, g.parameter("x", {2, 3}, ig::init::zeros));
        g.output("y", y);
        g.loss("sum", ig::sum(y * g.constant("signs", {2, 3}, signs)));
    }
};

template <auto Quantize, class Backend> std::pair<numbers, numbers> output_and_gradient(const numbers& x) {
    support::trainer<of_parameter<Quantize>, ig::own_losses, ig::sgd, readable, Backend> trainer;
    trainer.set_parameter("x", x);
    trainer.accumulate();
    return {flat(support::output_of(trainer, 0)), flat(trainer.gradient("x"))};
}

constexpr ig::tensor fixed(ig::graph& /*g*/, ig::tensor x) {
    return fake_quantize(x, 0.5, 2, {.lowest = 0, .highest = 7});
}
constexpr ig::tensor recovering(ig::graph& /*g*/, ig::tensor x) {
    return fake_quantize(x, 0.5, 2, {.lowest = 0, .highest = 7, .recovers = true});
}
constexpr ig::tensor outwards(ig::graph& /*g*/, ig::tensor x) {
    return fake_quantize(x, 0.5, -2, {.ties_away_from = 0});
}
constexpr ig::tensor by_row(ig::graph& g, ig::tensor x) {
    const auto end = [&g](const char* label) {
        return g.parameter(label, {2, 1}, ig::init::zeros, ig::parameter_kind::statistic);
    };
    const ig::tensor low = end("low"), high = end("high");
    return fake_quantize_weight(x, low, high, {}, {.lowest = -4, .highest = 4, .fixed_zero = true});
}
constexpr ig::tensor dynamic(ig::graph& /*g*/, ig::tensor x) {
    return fake_quantize_dynamic(x, {.lowest = 0, .highest = 4});
}

TEST_CASE_TEMPLATE("fake quantisation rounds to even and clips, and its gradient passes what is not clipped", Backend,
                   cpu, reference) {
    const numbers x{-3, -1.2, 0.25, 0.75, 2.7, 2.8};
    const auto [y, gradient] = output_and_gradient<fixed, Backend>(x);
    CHECK(y == numbers{-1, -1, 0, 1, 2.5, 2.5});
    CHECK(gradient == numbers{0, 1, 1, 1, 1, 0});
    CHECK(output_and_gradient<outwards, Backend>({-0.25, 0.25, 0.75, 1.25, 1.75, 1.2}).first ==
          numbers{-0.5, 0, 0.5, 1.5, 2, 1});
    CHECK(output_and_gradient<recovering, Backend>(x) == std::pair{y, numbers{-1, 1, 1, 1, 1, 0}});
    CHECK(output_and_gradient<recovering, Backend>({9, -9, 9, 0, 0, -9}).second == numbers{0, 0, 1, 1, 1, -1});
}

TEST_CASE_TEMPLATE("a weight's or a sample's own range clips nothing", Backend, cpu, reference) {
    const numbers passed{-1, 1, 1, 1, 1, -1};
    CHECK(output_and_gradient<by_row, Backend>({-8, 2.9, 3.1, 0.3, 1, -0.1}) ==
          std::pair{numbers{-8, 2, 4, 0.25, 1, 0}, passed});
    CHECK(output_and_gradient<by_row, Backend>(numbers(6, 0)) == std::pair{numbers(6, 0), passed});
    CHECK(output_and_gradient<dynamic, Backend>({-1, 0.6, 3, 2, 8, 4.9}) ==
          std::pair{numbers{-1, 1, 3, 2, 8, 4}, passed});
}

struct observed {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 2}) * g.parameter("one", {}, ig::init::ones);
        const ig::tensor y = fake_quantize_activation(x, "x", {.lowest = 0, .highest = 12});
        g.output("y", y);
        g.loss("mean", ig::mean(y));
    }
};

TEST_CASE_TEMPLATE("an activation's range grows fast, shrinks slowly, and stays for zeros and masks", Backend, cpu,
                   reference) {
    support::trainer<observed, ig::own_losses, ig::sgd, ig::options{.batch = 2}, Backend> trainer(
        {.optimizer = {.learning_rate = 0}});
    const auto range = [&] {
        return numbers{flat(trainer.parameter("x_min"))[0], flat(trainer.parameter("x_max"))[0]};
    };
    CHECK(flat(trainer.predict(numbers{-7, 0.4, 2.6, 10})) == numbers{-6, 0, 3, 6});
    trainer.train(numbers{0, 1e-6, 0, 0});
    trainer.train(numbers{1, -std::numeric_limits<float>::max(), 0, 0});
    CHECK(range() == numbers{-6, 6});
    trainer.train(numbers{-1, 0, 0, 10});
    support::check_close("range", range(), {-5.95, 8}, 1e-6);
    // The rest of the batch is left out.
    trainer.train(numbers{1, 2});
    support::check_close("range", range(), {-5.95 * 0.99, 7.94}, 1e-6);
}

} // namespace quantization_test
