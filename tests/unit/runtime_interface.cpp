/// What only the run-time executor takes, and its answer to each call that the compiled one would not compile.
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <variant>

namespace runtime_interface_test {

namespace ig = ingrain;
using support::check_failure, support::cpu_trainer, support::flat, support::numbers, support::same_bits;
using support::weights_of;

void two_heads(ig::graph& g) {
    const ig::tensor x = g.input("x", {ig::batch, 2}), count = g.input("count", {ig::batch, 1}, ig::dtype::integer);
    g.output("kind", ig::dense(x, "kinds", {.units = 3}));
    g.output("size", ig::dense(x, "sizes", {.units = 1}) + count);
}

support::runtime_settings usual(const ig::options& chosen = {.batch = 4}) {
    return {.loss = ig::losses<ig::cross_entropy, ig::mse>{}, .options = chosen};
}

const std::vector<float> x{1, 2, 3, 4}, sizes{1, 0};
const std::vector<int> counts{5, 6}, kinds{2, 0};

TEST_CASE("a run-time trainer describes its ports, its parameters and its memory") {
    const cpu_trainer t(two_heads, usual({.batch = 4, .frozen = "sizes"}));
    const auto text = [](const std::vector<ig::port_info>& ports) {
        std::string all;
        for (const ig::port_info& each : ports)
            all += ig::name{each.name, " ", each.shape, " ", each.element, ";"}.view();
        return all;
    };
    CHECK(text(t.inputs()) == "x [4, 2] real;count [4, 1] integer;");
    CHECK(text(t.targets()) == "kind [4] integer;size [4, 1] real;");
    CHECK(text(t.outputs()) == "kind [4, 3] real;size [4, 1] real;");
    CHECK(t.max_batch() == 4);
    CHECK(t.parameter_count() == 12);
    CHECK(std::ranges::count_if(t.parameters(), &ig::parameter_info::frozen) == 2);
    CHECK(std::cmp_greater_equal(t.memory_bytes(), t.plan().memory_bytes()));
    CHECK(t.plan(ig::purpose::predict).steps().size() < t.plan(ig::purpose::evaluate).steps().size());
    CHECK(t.plan(ig::purpose::evaluate).steps().size() < t.plan().steps().size());
}

TEST_CASE("tensors may come one by one, in a range, in a range of variants, or mixed") {
    cpu_trainer apart(two_heads, usual()), ranged(two_heads, usual()), varied(two_heads, usual()),
        mixed(two_heads, usual());
    using column = std::variant<std::vector<float>, std::vector<int>>;
    const float loss = apart.train(x, counts, kinds, sizes);
    CHECK(ranged.train(std::vector{flat(x), flat(counts), flat(kinds), flat(sizes)}) == loss);
    CHECK(varied.train(std::vector<column>{x, counts, kinds, sizes}) == loss);
    CHECK(mixed.train(x, std::array{counts, kinds}, sizes) == loss);
    for (const cpu_trainer* each : {&ranged, &varied, &mixed}) CHECK(same_bits(weights_of(*each), weights_of(apart)));

    std::vector places{numbers(6), numbers(2)};
    apart.predict_into(x, counts, places);
    CHECK(places == std::vector{flat(apart.output(0)), flat(apart.output(1))});
}

TEST_CASE("a model and a loss may be functions that hold values") {
    const auto trained = [](int units, double weight) {
        const auto model = [units](ig::graph& g) {
            g.output("y", ig::dense(g.input("x", {ig::batch, 4}), "fc", {.units = units}));
        };
        const auto loss = [weight](ig::graph& g, std::span<const ig::prediction> outputs) {
            g.loss("sum", ig::sum(outputs[0].value), weight);
        };
        cpu_trainer made(model, {.loss = loss, .optimizer = ig::sgd{.learning_rate = 1}});
        made.set_parameter("fc.bias", numbers(static_cast<std::size_t>(units)));
        return made;
    };
    for (const int units : {1, 7}) {
        cpu_trainer t = trained(units, 0.25);
        t.train(x);
        CHECK(flat(t.parameter("fc.bias")) == numbers(static_cast<std::size_t>(units), -0.25));
    }
}

TEST_CASE("any_optimizer steps as the optimizer's own type does, and keeps its kind") {
    const auto check = []<class Optimizer>(const Optimizer& chosen) {
        cpu_trainer any(two_heads, {.loss = usual().loss, .options = {.batch = 2}, .optimizer = chosen});
        ig::runtime::trainer<Optimizer, support::runtime_cpu> own(
            two_heads, {.loss = usual().loss, .options = {.batch = 2}, .optimizer = chosen});
        for (const double rate : {0.01, 0.02, 0.005}) {
            any.optimizer().learning_rate = own.optimizer().learning_rate = rate;
            CHECK(any.train(x, counts, kinds, sizes) == own.train(x, counts, kinds, sizes));
        }
        CHECK(same_bits(weights_of(any), weights_of(own)));
        CHECK(any.bytes(ig::region::optimizer_state) ==
              Optimizer::state_slots * any.bytes(ig::region::trainable_weights));

        any.optimizer() = ig::tensorflow_adam{};
        check_failure(any.try_train(x, counts, kinds, sizes), {"not its kind"});
        CHECK(same_bits(weights_of(any), weights_of(own)));
    };
    check(ig::sgd{.weight_decay = 0.1});
    check(ig::rmsprop{});
    check(ig::adamw{});
}

TEST_CASE("a call with too few or too many tensors is refused, and changes nothing") {
    cpu_trainer t(two_heads, usual());
    const numbers before = weights_of(t);
    CHECK(t.try_train(x, counts, kinds).message() ==
          "the call has 3 tensors; pass the model's 2 inputs, then its 2 targets");
    check_failure(t.try_train(), {"the call has 0 tensors"});
    check_failure(t.try_evaluate(x, counts, kinds, sizes, sizes), {"the call has 5 tensors"});
    check_failure(t.try_predict(x), {"the model's 2 inputs"});
    numbers place(6);
    check_failure(t.try_predict_into(x, counts, place), {"a place for each of its 2 outputs"});
    check_failure(t.try_predict_into(x, counts, place, sizes), {"output 'size' cannot be written"});
    CHECK(t.steps() == 0);
    CHECK(same_bits(weights_of(t), before));
}

TEST_CASE("a call that the options or the loss rule out is refused, with the remedy") {
    cpu_trainer eager(two_heads, usual());
    const std::string_view remedy = "needs options{.updates = updates::deferred}";
    check_failure(eager.try_accumulate(x, counts, kinds, sizes), {remedy});
    check_failure(eager.try_update(), {remedy});
    check_failure(eager.try_gradient("kinds.bias"), {remedy});
    CHECK_THROWS_WITH_AS(eager.gradient_norm(), doctest::Contains("updates::deferred"), ig::error);
    CHECK_THROWS_WITH_AS(eager.profile(), doctest::Contains(".profile = true"), ig::error);
    check_failure(eager.try_forward(x, counts), {"need the loss caller_gradients"});
    check_failure(eager.try_backward(x, x), {"need the loss caller_gradients"});
    eager.train(x, counts, kinds, sizes);
    check_failure(eager.try_input_gradient(), {"was not made by the last call"});

    cpu_trainer by_hand(two_heads, {.loss = ig::caller_gradients{}, .options = {.batch = 2}});
    check_failure(by_hand.try_train(x, counts, numbers(6), sizes), {"call forward, backward and update"});
    check_failure(by_hand.try_evaluate(x, counts), {"there is no loss"});
    by_hand.forward(x, counts);
    check_failure(by_hand.try_backward(numbers(6)), {"the gradients of the 2 real outputs"});
    CHECK(by_hand.try_backward(numbers(6), sizes).ok());
}

TEST_CASE("an output is read only if it exists, and an integer only as a type that holds it") {
    support::cpu_predictor next(
        [](ig::graph& g) { g.output("next", g.input("n", {ig::batch}, ig::dtype::integer) + 1); });
    CHECK(flat(next.predict(std::array{7})) == numbers{8});
    CHECK(next.try_output(1).kind() == ig::failure::wrong_order);
    check_failure(next.try_predict(std::array{0x1000000}), {"'next'", "read it as std::int32_t"});
    CHECK(flat(next.output<std::int32_t>()) == numbers{0x1000001});
}

TEST_CASE("a wrong model or wrong options give one error, and no trainer") {
    const auto refusal = [](const auto& model, const ig::options& chosen = {}) -> ig::status {
        return cpu_trainer::try_create(model, {.loss = ig::mse{}, .options = chosen});
    };
    using builder = void (*)(ig::graph&);
    const builder mismatched = [](ig::graph& g) {
        g.output("y", ig::add(g.input("a", {2}), g.input("b", {3}), "sum"));
    };
    const builder empty = [](ig::graph& /*g*/) {};
    const builder penalised = [](ig::graph& g) {
        two_heads(g);
        if (g.training()) g.loss("penalty", ig::sum(g.find_parameter("kinds.bias")));
    };
    check_failure(refusal(mismatched), {"add 'sum'", "[2] and [3]"});
    check_failure(support::cpu_predictor::try_create(mismatched), {"add 'sum'", "[2] and [3]"});
    check_failure(refusal(empty), {"no output"});
    check_failure(refusal(penalised), {"can otherwise be g.scalar(0)"});
    check_failure(refusal(two_heads, {.batch = 0}), {"batch"});
    check_failure(refusal(two_heads, {.frozen = "knids"}), {"'knids', which matches no parameter"});
    check_failure(refusal(two_heads, {.frozen = "*"}), {"frozen"});
    check_failure(refusal(two_heads, {.memory_budget = 100}), {"the least that the planner reaches is"});
    check_failure(refusal(two_heads, {.precision = ig::precision::float64}), {"Scalar double"});
    CHECK_THROWS_AS(cpu_trainer{empty}, ig::error);
}

} // namespace runtime_interface_test
