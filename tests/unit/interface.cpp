/// What a caller of trainer and executors passes in and gets back, and what happens when it is wrong.
#include "support/compare.hpp"
#include "support/runtime_trainers.hpp"

namespace interface_test {

namespace ig = ingrain;
using support::flat;
using support::numbers;
using support::same_bits;

struct classifier {
    static constexpr void build(ig::graph& g) {
        g.output("logits", ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 3}));
    }
};

using support::compiled;
using at_run_time = support::at_run_time<>;
template <class Executor>
using trainer = typename Executor::template trainer<classifier, ig::cross_entropy, ig::adam, ig::options{.batch = 4}>;
using matrix = xt::xtensor<float, 2>;
using labels = std::vector<int>;

/// Its logits for (a, b) are (a, b, a + 10 b + 100).
template <class Executor> trainer<Executor> known() {
    trainer<Executor> made;
    made.set_parameter("head.weight", matrix{{1, 0}, {0, 1}, {1, 10}});
    made.set_parameter("head.bias", numbers{0, 0, 100});
    return made;
}

matrix two_samples() { return {{1, 2}, {3, 4}}; }
numbers two_logits() { return {1, 2, 121, 3, 4, 143}; }

/// Both forms of a step fail alike. The next good step then equals that of a trainer that never saw them, which it
/// would not if a weight, the optimizer's state or the step count had changed.
template <class Executor>
void check_refused(const auto& x, const auto& y, ig::failure kind, const std::string& message) {
    trainer<Executor> troubled, calm;
    for (auto* each : {&troubled, &calm}) each->train(two_samples(), labels{0, 1});

    const ig::result<float> outcome = troubled.try_train(x, y);
    CHECK(outcome.kind() == kind);
    CHECK(outcome.message() == message);
    CHECK_THROWS_WITH_AS(troubled.train(x, y), message.c_str(), ig::error);
    CHECK(troubled.steps() == 1);

    for (auto* each : {&troubled, &calm}) each->train(two_samples(), labels{2, 0});
    for (const ig::parameter_info& each : calm.parameters())
        CHECK(same_bits(flat(troubled.parameter(each.name)), flat(calm.parameter(each.name))));
}

struct two_heads {
    static constexpr void build(ig::graph& g) {
        const ig::tensor image = g.input("image", {ig::batch, 2, 1, 3}, ig::layout::nhwc{});
        const ig::tensor count = g.input("count", {ig::batch, 1}, ig::dtype::integer);
        g.output("scaled", image * g.parameter("gain", {}, ig::init::constant(2)));
        g.output("shifted", count + g.parameter("offset", {1}, ig::init::ones));
    }
};

constexpr ig::options channels_first{.batch = 2,
                                     .updates = ig::updates::deferred,
                                     .input_layout = ig::layout::nchw{},
                                     .output_layout = ig::layout::nchw{}};
using heads = ig::executors<two_heads, ig::losses<ig::mse, ig::weighted_loss<ig::mse, 0.5>>, ig::sgd, channels_first>;

TEST_CASE_TEMPLATE("any xtensor expression, view or run of numbers is an input", Executor, compiled, at_run_time) {
    trainer<Executor> t = known<Executor>();
    const matrix x = two_samples(), transposed{{1, 3}, {2, 4}}, tall{{9, 9}, {1, 2}, {3, 4}},
                 wide{{9, 1, 2}, {9, 3, 4}};
    const xt::xtensor<double, 2, xt::layout_type::column_major> by_columns{{1, 2}, {3, 4}};
    const std::array<std::uint8_t, 4> bytes{1, 2, 3, 4};
    CHECK(flat(t.predict(x)) == two_logits());
    CHECK(flat(t.predict(2 * x - x)) == two_logits());
    CHECK(flat(t.predict(xt::transpose(transposed))) == two_logits());
    CHECK(flat(t.predict(xt::view(tall, xt::range(1, 3)))) == two_logits());
    CHECK(flat(t.predict(xt::view(wide, xt::all(), xt::range(1, 3)))) == two_logits());
    CHECK(flat(t.predict(by_columns)) == two_logits());
    CHECK(flat(t.predict(std::span(bytes))) == two_logits());
}

TEST_CASE_TEMPLATE("outputs and parameters come back as containers of their own", Executor, compiled, at_run_time) {
    trainer<Executor> t = known<Executor>();
    const auto logits = t.predict(two_samples());
    using container = std::conditional_t<std::same_as<Executor, compiled>, matrix, ig::array<float>>;
    static_assert(std::same_as<decltype(logits), const container>);
    CHECK(flat(logits.shape()) == numbers{2, 3});
    const ig::array<float> weight = t.parameter("head.weight");
    CHECK(weight.shape() == std::vector<std::size_t>{3, 2});

    t.train(matrix{{5, 6}}, labels{0});
    CHECK(flat(logits) == two_logits());
    CHECK(flat(weight) == numbers{1, 0, 0, 1, 1, 10});
    CHECK(flat(t.parameter("head.weight")) != flat(weight));
}

TEST_CASE_TEMPLATE("predict_into fills a span or a view, or if its shape is wrong nothing", Executor, compiled,
                   at_run_time) {
    trainer<Executor> t = known<Executor>();
    numbers run(6), short_run(5, -1);
    t.predict_into(two_samples(), std::span(run));
    CHECK(run == two_logits());

    matrix wide{{7, 7, 7, 7}, {7, 7, 7, 7}};
    t.predict_into(two_samples(), xt::view(wide, xt::all(), xt::range(1, 4)));
    CHECK(flat(wide) == numbers{7, 1, 2, 121, 7, 3, 4, 143});

    CHECK(t.try_predict_into(two_samples(), short_run).message() ==
          "output 'logits' has 5 values; with 2 samples the model expects [2, 3]");
    CHECK(short_run == numbers(5, -1));
}

TEST_CASE_TEMPLATE("evaluate gives the loss of the next step, and changes nothing", Executor, compiled, at_run_time) {
    trainer<Executor> t;
    const float loss = t.evaluate(two_samples(), labels{0, 1});
    const numbers logits = flat(t.output());
    CHECK(logits == flat(t.predict(two_samples())));
    CHECK(t.steps() == 0);
    CHECK(t.train(two_samples(), labels{0, 1}) == loss);
    CHECK(t.try_output().kind() == ig::failure::wrong_order);
}

TEST_CASE_TEMPLATE("a trainer moves with its weights and its step count", Executor, compiled, at_run_time) {
    static_assert(!std::copy_constructible<trainer<Executor>> && !std::copy_constructible<heads>);
    trainer<Executor> first, twin;
    for (auto* each : {&first, &twin}) each->train(two_samples(), labels{0, 1});
    trainer<Executor> second = std::move(first);
    for (auto* each : {&second, &twin}) each->train(two_samples(), labels{2, 2});
    CHECK(second.steps() == 2);
    CHECK(same_bits(flat(second.parameter("head.weight")), flat(twin.parameter("head.weight"))));
}

TEST_CASE_TEMPLATE("a wrong shape is refused, with what came and what was expected", Executor, compiled, at_run_time) {
    constexpr ig::failure kind = ig::failure::wrong_shape;
    const std::string expected = "; the model expects [batch, 2] with a batch of 1 to 4";
    check_refused<Executor>(matrix{{1, 2, 3}}, labels{0}, kind, "input 'x' is [1, 3]" + expected);
    check_refused<Executor>(matrix({5, 2}, 1), labels(5), kind, "input 'x' is [5, 2]" + expected);
    check_refused<Executor>(matrix({0, 2}, 1), labels{}, kind, "input 'x' is [0, 2]" + expected);
    check_refused<Executor>(xt::xtensor<float, 1>{1, 2}, labels{0}, kind, "input 'x' is [2]" + expected);
    check_refused<Executor>(numbers{1, 2, 3}, labels{0}, kind, "input 'x' has 3 values" + expected);
    check_refused<Executor>(two_samples(), labels{0, 1, 2}, kind,
                            "target 'logits' has 3 values; with 2 samples the model expects [2]");
}

TEST_CASE_TEMPLATE("a label out of range is refused, with its value and position", Executor, compiled, at_run_time) {
    constexpr ig::failure kind = ig::failure::out_of_range;
    check_refused<Executor>(two_samples(), labels{0, 3}, kind,
                            "'logits': label 3 at position 1 is out of range; expected 0 to 2");
    check_refused<Executor>(two_samples(), labels{-1, 0}, kind,
                            "'logits': label -1 at position 0 is out of range; expected 0 to 2");
    for (const double label : {0.5, 0x1p32, std::nan("")})
        check_refused<Executor>(two_samples(), numbers{0, label}, kind,
                                "target 'logits' takes integers of 32 bits; the value at position 1 is not one");
}

TEST_CASE_TEMPLATE("a loss that is not finite is refused", Executor, compiled, at_run_time) {
    check_refused<Executor>(matrix{{1, 2}, {std::nanf(""), 4}}, labels{0, 1}, ig::failure::not_finite,
                            "loss 'logits' is not finite; check the data, or lower the learning rate");
}

TEST_CASE_TEMPLATE("a wrong parameter or thread count is refused", Executor, compiled, at_run_time) {
    trainer<Executor> t = known<Executor>();
    const ig::status unknown = t.try_parameter("head");
    CHECK(unknown.kind() == ig::failure::unknown_name);
    CHECK(unknown.message() == "there is no parameter named 'head'; the model has head.weight, head.bias");
    CHECK_THROWS_WITH_AS(t.set_parameter("head.weight", matrix({2, 3}, 0)),
                         "parameter 'head.weight' is [2, 3]; the model expects [3, 2]", ig::error);
    CHECK(flat(t.predict(two_samples())) == two_logits());
    CHECK(trainer<Executor>::try_create({.threads = -1}).kind() == ig::failure::invalid_argument);
}

TEST_CASE("executors describe their inputs and outputs in the caller's layout") {
    static_assert(heads::input_count == 2 && heads::target_count == 2 && heads::output_count == 2 &&
                  heads::loss_count == 2);
    const auto text = [](const ig::port_info& port) {
        return std::string(ig::name{port.name, " ", port.shape, " ", port.element, " ", port.layout}.view());
    };
    CHECK(text(heads::input_info(0)) == "image [2, 3, 2, 1] real nchw");
    CHECK(text(heads::input_info(1)) == "count [2, 1] integer none");
    CHECK(text(heads::output_info(0)) == "scaled [2, 3, 2, 1] real nchw");
    CHECK(text(heads::target_info(0)) == "scaled [2, 3, 2, 1] real nchw");
    CHECK(text(heads::output_info(1)) == "shifted [2, 1] real none");
    CHECK(heads::loss_info(1).name == "shifted");
}

template <int Model, int Subgraph> constexpr bool has_executor = requires { typename heads::at<Model, Subgraph>; };

TEST_CASE("the entry executor is that of model 0 and subgraph 0, and has every step of the plan") {
    using entry = heads::at<0, 0>;
    static_assert(std::same_as<entry, heads::entry> && std::same_as<entry::backend_type, ig::backend::cpu<>>);
    static_assert(heads::subgraph_count == 1 && has_executor<0, 0> && !has_executor<0, 1> && !has_executor<1, 0>);
    const std::vector<ig::plan::step> steps = heads::plan().steps();
    for (const ig::stage when : {ig::stage::forward, ig::stage::backward, ig::stage::update}) {
        CHECK(entry::step_count(when) > 0);
        CHECK(entry::step_count(when) == std::ranges::count(steps, when, &ig::plan::step::stage));
    }
}

TEST_CASE("executors execute, train at a step number and give a loss for each output") {
    heads set = heads::create({.optimizer = {.learning_rate = 0.25}}).value();
    const numbers image{1, 2, 3, 4, 5, 6}, count{3}, scaled_target{2, 4, 6, 8, 10, 6}, shifted_target{0};
    numbers scaled(6), shifted(1);
    REQUIRE(set.execute(ig::io(image, count, scaled, shifted)).ok());
    CHECK(scaled == numbers{2, 4, 6, 8, 10, 12});
    CHECK(shifted == numbers{4});

    CHECK(set.train(ig::io(image, count, scaled_target, shifted_target), 0).message() ==
          "step is 0; steps count from 1");
    CHECK(set.update(1).kind() == ig::failure::wrong_order);
    REQUIRE(set.train(ig::io(image, count, scaled_target, shifted_target), 1).ok());
    CHECK_THROWS_AS(set.loss(2), ig::error);
    support::check_close("losses", {set.loss(0), set.loss(1), set.total_loss()}, {6, 16, 6 + 0.5 * 16}, 1e-6);

    // The gradients were 2 * 6 * 6 / 6 for the gain and 0.5 * 2 * 4 for the offset.
    REQUIRE(set.execute(ig::io(image, count, scaled, shifted)).ok());
    support::check_close("scaled", scaled, {-1, -2, -3, -4, -5, -6}, 1e-6);
    CHECK(shifted == numbers{3});
}

} // namespace interface_test
