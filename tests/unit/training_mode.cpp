/// Layers that behave differently in training: dropout, and norms where statistics are hard to take.
#include "support/trainers.hpp"

#include <numeric>

namespace training_mode_test {

namespace ig = ingrain;
using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using support::check_close;
using support::flat;
using support::numbers;
using support::output_of;
using support::same_bits;

template <class Model, int Batch, class Backend = cpu>
using trainer =
    support::trainer<Model, ig::own_losses, ig::sgd,
                     ig::options{.batch = Batch, .updates = ig::updates::deferred, .keep_outputs = true}, Backend>;

/// Wide enough for threads, and no multiple of a vector's length.
constexpr int width = 20011, samples = 4;

struct dropped {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, width}) * g.parameter("gain", {width}, ig::init::ones);
        const ig::tensor first = ig::dropout(x, 0.75);
        g.output("first", first);
        g.output("second", ig::dropout(x, 0.75));
        g.loss("sum", ig::sum(first));
    }
};

const std::vector<float> ones(std::size_t{samples} * width, 1);

template <class Backend = cpu> auto dropping(std::uint64_t seed = 1, int threads = 1) {
    return trainer<dropped, samples, Backend>({.optimizer = {.learning_rate = 0}, .seed = seed, .threads = threads});
}

numbers next_mask(auto& t) {
    t.train(ones);
    return flat(output_of(t, 0));
}

/// Whether the share of places where both have a value is as expected, within five standard deviations.
bool both_keep(const numbers& a, const numbers& b, double expected) {
    const auto count = static_cast<double>(a.size());
    const double kept = std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / 16;
    return std::abs(kept - count * expected) < 5 * std::sqrt(count * expected * (1 - expected));
}

/// The same three features are normalised over the batch, and over each sample.
struct norms {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 3}) + g.parameter("shift", {3}, ig::init::zeros);
        const ig::tensor y = ig::batch_norm(x, "norm", {.momentum = 0.5});
        g.output("by_batch", y);
        g.output("by_sample", ig::layer_norm(x, {}, {.affine = false}));
        g.loss("sum", ig::sum(y * x));
    }
};

/// Takes two passes, in double, over `count` values that lie `stride` apart. Returns their unbiased variance.
double standardize(double* values, int count, std::ptrdiff_t stride) {
    double mean = 0, squares = 0;
    for (int at = 0; at < count; ++at) mean += values[at * stride] / count;
    for (int at = 0; at < count; ++at) squares += std::pow(values[at * stride] - mean, 2);
    for (int at = 0; at < count; ++at)
        values[at * stride] = (values[at * stride] - mean) / std::sqrt(squares / count + 1e-5);
    return squares / (count - 1);
}

TEST_CASE("dropout keeps its share, scales that up, and passes gradients only there") {
    auto t = dropping();
    const numbers mask = next_mask(t);
    CHECK(std::ranges::all_of(mask, [](double value) { return value == 0 || value == 4; }));
    CHECK(both_keep(mask, mask, 0.25));
    numbers by_feature(width);
    for (std::size_t at = 0; at < mask.size(); ++at) by_feature[at % width] += mask[at];
    CHECK(same_bits(flat(t.gradient("gain")), by_feature));
}

TEST_CASE("dropout is independent between steps, accumulated batches, layers, seeds, samples and neighbours") {
    auto t = dropping(), other = dropping(2);
    const numbers mask = next_mask(t);
    CHECK(both_keep(mask, flat(output_of(t, 1)), 1.0 / 16));
    CHECK(both_keep(mask, next_mask(t), 1.0 / 16));
    CHECK(both_keep(mask, next_mask(other), 1.0 / 16));
    t.accumulate(ones);
    const numbers accumulated = flat(output_of(t, 0));
    CHECK(both_keep(accumulated, next_mask(t), 1.0 / 16));
    for (const int distance : {1, 16, width}) {
        numbers shifted = mask;
        std::ranges::rotate(shifted, shifted.begin() + distance);
        CHECK(both_keep(mask, shifted, 1.0 / 16));
    }
}

TEST_CASE("dropout is the same for any backend, thread count and batch size") {
    auto plain = dropping<reference>();
    const numbers first = next_mask(plain), second = next_mask(plain);
    for (const int threads : {1, 2, 3}) {
        auto t = dropping(1, threads);
        REQUIRE(t.threads() == threads);
        CHECK(same_bits(next_mask(t), first));
        t.train(std::span(ones).first(width));
        CHECK(same_bits(flat(output_of(t, 0)), {second.begin(), second.begin() + width}));
    }
}

TEST_CASE("dropout does nothing in prediction") {
    auto t = dropping();
    t.predict(ones);
    CHECK(same_bits(flat(output_of(t, 0)), flat(ones)));
}

TEST_CASE_TEMPLATE("a variance does not cancel among values near 1000 with a spread of 0.1", Backend, cpu, reference) {
    const ig::detail::random_stream random(1);
    std::vector<float> x;
    for (std::uint64_t at = 0; at < 192; ++at) x.push_back(static_cast<float>(1000 + 0.1 * random.normal(at)));
    numbers by_batch = flat(x), by_sample = flat(x), tracked;
    for (std::size_t at = 0; at < 3; ++at) tracked.push_back(standardize(&by_batch[at], 64, 3) / 2);
    for (std::size_t at = 0; at < x.size(); at += 3) standardize(&by_sample[at], 3, 1);

    trainer<norms, 64, Backend> t;
    t.set_parameter("norm.running_var", numbers(3));
    t.train(x);
    check_close("the variance", flat(t.parameter("norm.running_var")), tracked, 1e-5);
    // Floats near 1000 are 2^-14 apart, and the mean is rounded to one. A sample's deviation is at least sqrt(epsilon).
    check_close("batch norm", flat(output_of(t, 0)), by_batch, 0x1p-15 / 0.1);
    check_close("layer norm", flat(output_of(t, 1)), by_sample, 0x1p-15 / std::sqrt(1e-5));
}

TEST_CASE_TEMPLATE("batch norm of one value a channel gives the bias, and moves only the mean", Backend, cpu,
                   reference) {
    trainer<norms, 64, Backend> t;
    t.set_parameter("norm.bias", numbers{4, 5, 6});
    t.train(numbers{1, -2, 300});
    CHECK(flat(output_of(t, 0)) == numbers{4, 5, 6});
    CHECK(flat(t.parameter("norm.running_mean")) == numbers{0.5, -1, 150});
    CHECK(flat(t.parameter("norm.running_var")) == numbers{1, 1, 1});
    CHECK(flat(t.gradient("norm.weight")) == numbers{0, 0, 0});
    CHECK(flat(t.gradient("shift")) == numbers{4, 5, 6});
}

TEST_CASE_TEMPLATE("a refused batch reaches neither the statistics nor the short batch after it", Backend, cpu,
                   reference) {
    trainer<norms, 64, Backend> t;
    CHECK_FALSE(t.try_train(numbers(192, std::nan(""))));
    t.train(numbers{1, 2, 3, 3, 6, 3});
    CHECK(flat(t.parameter("norm.running_mean")) == numbers{1, 2, 1.5});
    CHECK(flat(t.parameter("norm.running_var")) == numbers{1.5, 4.5, 0.5});
    check_close("output", flat(output_of(t, 0)), {-1, -1, 0, 1, 1, 0}, 1e-5);
}

/// It reads its statistic before it moves it, and has a loss and outputs that only training fills.
struct corners {
    static constexpr void build(ig::graph& g) {
        const ig::tensor level = g.parameter("level", {2}, ig::init::ones, ig::parameter_kind::statistic);
        const ig::tensor w = g.parameter("w", {2}, ig::init::ones), x = g.input("x", {ig::batch, 2});
        const ig::tensor product = x * w * level;
        ig::track(level, ig::mean(x, {.axes = {0}}), 0.5);
        ig::track(level, ig::mean(x, {.axes = {0}}) * 3, 0.5);
        const auto once = [&](const ig::tensor_list& state) {
            return ig::tensor_list{state[0] * w * state[0], state[1] + 1};
        };
        const auto more = [](const ig::tensor_list& state) { return state[1] < 1; };
        g.output("squared", ig::while_loop(ig::tensor_list{product, g.scalar(0)}, more, once, {.max_trips = 1})[0]);
        g.output("view", ig::reshape(w, {1, 2}));
        g.output("mode", ig::reshape(g.scalar(g.training() ? 1 : 0), {1}));
    }
};
using cornered = support::trainer<corners, ig::caller_gradients, ig::sgd, ig::options{.batch = 2}>;

TEST_CASE("an output may be a view of a weight or of a number, and may depend on the mode") {
    cornered t;
    t.set_parameter("w", numbers{4, 5});
    t.predict(numbers{1, 2});
    CHECK(flat(output_of(t, 0)) == numbers{64, 500});
    CHECK(flat(output_of(t, 1)) == numbers{4, 5});
    CHECK(flat(output_of(t, 2)) == numbers{0});
    t.forward(numbers{1, 2});
    CHECK(flat(output_of(t, 2)) == numbers{1});
}

TEST_CASE("gradients see a statistic as it was and a loop's only trip; it then moves in order, and not to NaN") {
    cornered t;
    t.forward(numbers{3, 5});
    t.backward(numbers{1, 1}, numbers{0, 0}, numbers{0});
    CHECK(flat(t.gradient("w")) == numbers{27, 75}); // of x^2 w^3
    CHECK(flat(t.parameter("level")) == numbers{5.5, 9});
    t.forward(numbers{std::nan(""), 1});
    const ig::status refused = t.try_backward(numbers{1, 1}, numbers{0, 0}, numbers{0});
    CHECK(refused.kind() == ig::failure::not_finite);
    CHECK(refused.message().starts_with("this step would make 'level' NaN"));
    CHECK(t.parameter("level")(0) == 5.5F);
    // Its neighbour stays too, if they share a vector.
    CHECK((t.parameter("level")(1) == 9 || t.parameter("level")(1) == 4));
}

struct penalised {
    static constexpr void build(ig::graph& g) {
        const ig::tensor y = ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 1});
        g.loss("sum", ig::sum(y));
        if (g.training()) g.loss("penalty", ig::sum(y * y));
    }
};

TEST_CASE("a loss that only training declares is refused, with the remedy") {
    using recipe = ig::detail::recipe<penalised, ig::own_losses, ig::sgd, ig::options{}, cpu, ig::layout::nhwc>;
    CHECK(std::string_view(ig::detail::mistake_in<recipe>::error).ends_with("can otherwise be g.scalar(0)"));
}

} // namespace training_mode_test
