/// Operations and a backend defined outside the library, and the integer and boolean tensors that they can use.
#include "support/gradient_tester.hpp"
#include "support/runtime_trainers.hpp"
#include "support/user_operations.hpp"

namespace extension_test {

using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using support::compiled;
using support::flat;
using support::numbers;
using at_run_time = support::at_run_time<user::operations>;

struct extended {
    static constexpr void build(ig::graph& g) {
        const ig::tensor cubed =
            ig::map<user::cube>({g.input("x", {ig::batch, 3}) * g.parameter("gain", {3}, ig::init::ones)});
        g.output("y", g.apply<user::running_sum>({cubed}, cubed.type()));
    }
};

struct typed {
    static constexpr void build(ig::graph& g) {
        const ig::tensor count = g.input("count", {ig::batch, 2}, ig::dtype::integer);
        const ig::tensor mask = g.input("mask", {ig::batch, 2}, ig::dtype::boolean);
        const ig::tensor w = g.parameter("w", {2}, ig::init::constant(1.5));
        const ig::tensor large = ig::map<user::above>({count, w}, ig::dtype::boolean);
        g.output("next", count * 2 + mask);
        g.output("large", large);
        g.output("half", count / 2);
        g.loss("masked", ig::sum(w * mask + 10 * w * large));
    }
};

TEST_CASE_TEMPLATE("a user's backend runs a user's operation, and leaves the rest to the backend that it extends",
                   Executor, compiled, at_run_time) {
    typename Executor::template trainer<extended, ig::mse, ig::sgd, support::exact_options<3>, user::on_reference>
        trainer;
    const numbers x{1, 2, -1, 0.5, 1, 2}, target{1, 2, 3, 4, 5, 6};
    support::check_gradients_of(trainer, x, target);
    trainer.accumulate(x, target);
    CHECK(flat(trainer.output()) == numbers{1, 9, 8, 0.125, 1.125, 9.125});

    for (const ig::plan::step& step : trainer.plan().steps()) {
        CAPTURE(step.operation);
        const bool own = step.operation == user::running_sum::name;
        CHECK(step.backend == (own ? "user" : "reference"));
        CHECK((step.kernel == "scan") == own);
    }
}

TEST_CASE_TEMPLATE("a resolver sends a user's operation to a user's backend, while cpu fuses a user's elementwise one",
                   Executor, compiled, at_run_time) {
    typename Executor::template trainer<extended, ig::mse, ig::sgd, ig::options{.reduction = ig::reduction::sum},
                                        user::beside_cpu>
        trainer({.optimizer = {.learning_rate = 0.125}});
    // y is (1, 9, 8) and its gradient (0, 0, 2), so the gains' gradients are 2 * 3 * x^3.
    CHECK(trainer.train(numbers{1, 2, -1}, numbers{1, 9, 7}) == 1);
    CHECK(flat(trainer.parameter("gain")) == numbers{0.25, -5, 1.75});

    const std::vector<ig::plan::step> steps = trainer.plan().steps();
    CHECK(steps.at(0).backend == "cpu");
    CHECK(steps.at(0).fused == std::vector{user::cube::name});
    CHECK(steps.at(1).backend == "user");
}

template <class Executor, class Backend> void check_types() {
    typename Executor::template trainer<typed, ig::own_losses, ig::sgd, ig::options{.batch = 3}, Backend> trainer(
        {.optimizer = {.learning_rate = 1}});
    const std::vector<int> count{1, 0x1000001, -3, 2}, mask{0, 256, 1, 1}; // no float is 0x1000001, and no byte 256
    numbers next(4), large(4), half(4);
    trainer.predict_into(count, mask, next, large, half);
    CHECK(next == numbers{2, 0x2000003, -5, 5});
    CHECK(large == numbers{0, 1, 0, 1});
    CHECK(half == numbers{0.5, 0x800000, -1.5, 1});
    if constexpr (std::same_as<Executor, compiled>) {
        const auto [integers, booleans, reals] = trainer.predict(count, mask);
        static_assert(std::same_as<decltype(integers), const xt::xtensor<std::int32_t, 2>>);
        static_assert(std::same_as<decltype(booleans), const xt::xtensor<std::uint8_t, 2>>);
        CHECK(std::vector{flat(integers), flat(booleans), flat(reals)} == std::vector{next, large, half});
    }

    CHECK(trainer.train(count, mask) == 1.5F * 3 + 15 * 2);
    CHECK(flat(trainer.parameter("w")) == numbers{1.5 - 1, 1.5 - 2 - 20});
}

TEST_CASE_TEMPLATE("integers stay exact, booleans are 0 or 1, and neither passes a gradient", Executor, compiled,
                   at_run_time) {
    check_types<Executor, cpu>();
    check_types<Executor, reference>();
}

TEST_CASE("the run-time executor refuses an operation that it was not told of, or that no backend has") {
    CHECK(support::cpu_trainer::try_create(extended{}, {.loss = ig::mse{}}).message() ==
          "the operation 'user.cube' is not the library's; list it in runtime::operations");
    const ig::status outcome = at_run_time::trainer<extended, ig::mse, ig::sgd>::try_create();
    CHECK_MESSAGE(outcome.message().find("user.running_sum") != std::string_view::npos, std::string(outcome.message()));
}

/// Moves each weight by a mix of its last three gradients, so it has more state than any of the library's.
struct three_step {
    static constexpr int state_slots = 3;
    double learning_rate = 0.5;

    template <std::floating_point Scalar> struct rule {
        Scalar rate;
        template <class Value>
        void operator()(Value gradient, Value& weight, Value& last, Value& second, Value& third) const {
            third = std::exchange(second, std::exchange(last, gradient));
            weight = weight - ig::simd::like(weight, rate) * (last - second - third);
        }
    };
    template <std::floating_point Scalar> rule<Scalar> at(std::int64_t /*step*/, const ig::tuning& factors) const {
        return {static_cast<Scalar>(learning_rate * factors.learning_rate)};
    }
};

TEST_CASE_TEMPLATE("a user's optimizer runs on the run-time executor, under both schedules", Backend, cpu, reference) {
    const auto summed = [](ig::graph& g) {
        g.loss("sum", ig::sum(ig::dense(g.input("x", {ig::batch, 1}), "line", {.units = 19, .bias = false})));
    };
    for (const ig::updates schedule : {ig::updates::eager, ig::updates::deferred}) {
        ig::runtime::trainer<three_step, Backend> trainer(summed, {.options = {.updates = schedule}});
        trainer.set_parameter("line.weight", numbers(19));
        for (const double x : {1, 4, 16, 64}) trainer.train(numbers{x});
        CHECK(flat(trainer.parameter("line.weight")) == numbers(19, -0.5 * (1 + 3 + 11 + 44)));
    }
}

} // namespace extension_test
