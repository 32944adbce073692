/// Forward, backward and update as separate calls; clipping; and weights that move between models.
#include "support/aligned_bytes.hpp"
#include "support/allocations.hpp"
#include "support/trainers.hpp"

#include <numeric>

namespace custom_loops_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;

template <int Rank> struct network {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 5});
        g.input("unused", {ig::batch, 1});
        g.output("y", ig::dense(ig::tanh(ig::dense(x, "body", {.units = 7, .lora = {.rank = Rank, .alpha = 3}})),
                                "head", {.units = 2}));
    }
};
using plain = network<0>;

constexpr ig::options options{.batch = 3, .updates = ig::updates::deferred, .input_gradients = true};
using with_loss = support::trainer<plain, ig::mse, ig::sgd, options>;
using by_hand =
    support::trainer<plain, ig::caller_gradients, ig::sgd, ig::options{.batch = 3, .input_gradients = true}>;

const numbers x{0.3, -1.2, 0.5, 2, -0.7, 1.1, 0.4, -0.9, 0.2, 1.6}, unused{1, 2}, target{1, -1, 0.5, 2};

numbers joined(const auto& owner, auto read) {
    numbers all;
    for (const ig::parameter_info& each : owner.parameters())
        for (const double value : flat(read(each.name))) all.push_back(value);
    return all;
}
numbers weights(const auto& owner) {
    return joined(owner, [&](auto label) { return owner.parameter(label); });
}
numbers gradients(const auto& owner) {
    return joined(owner, [&](auto label) { return owner.gradient(label); });
}

numbers combined(numbers a, double factor, const numbers& b) {
    for (std::size_t at = 0; at < a.size(); ++at) a[at] += factor * b[at];
    return a;
}
numbers times(double factor, const numbers& values) { return combined(numbers(values.size()), factor, values); }

template <class Trainer> auto second_input_gradient(const Trainer& trainer) {
    if constexpr (ig::detail::compiled_owner<Trainer>)
        return trainer.template input_gradient<1>();
    else
        return trainer.input_gradient(1);
}

TEST_CASE("forward, backward and update from the gradient of a loss are a step on that loss") {
    with_loss whole({.optimizer = {.learning_rate = 0.1}});
    by_hand parts({.optimizer = {.learning_rate = 0.1}});
    for (int step = 0; step < 3; ++step) {
        whole.train(x, unused, target);
        parts.backward(times(0.5, combined(flat(parts.forward(x, unused)), -1, target)));
        check_close("dx", flat(parts.input_gradient()), flat(whole.input_gradient()), 1e-5);
        CHECK(flat(second_input_gradient(parts)) == numbers{0, 0});
        parts.update();
    }
    CHECK(parts.steps() == 3);
    check_close("weights", weights(parts), weights(whole), 1e-5);
}

TEST_CASE("the gradient of an input is the slope of the loss") {
    with_loss trainer;
    trainer.accumulate(x, unused, target);
    const numbers derived = flat(trainer.input_gradient());
    numbers slopes;
    for (std::size_t at = 0; at < x.size(); ++at) {
        numbers nudge(x.size());
        nudge[at] = 0.01;
        slopes.push_back((trainer.evaluate(combined(x, 1, nudge), unused, target) -
                          trainer.evaluate(combined(x, -1, nudge), unused, target)) /
                         0.02);
    }
    check_close("dx", derived, slopes, 1e-3);
    CHECK(trainer.try_input_gradient().kind() == ig::failure::wrong_order);
}

TEST_CASE("backward passes add up until an update or a discard, and allocate nothing") {
    by_hand trainer;
    numbers y(4), dx(10), other(2);
    const auto pass = [&] {
        trainer.forward_into(x, unused, y);
        trainer.backward_into(target, dx, other);
    };
    const auto before = support::allocations();
    pass();
    CHECK(support::allocations() == before);
    const numbers once = gradients(trainer);
    CHECK(dx == flat(trainer.input_gradient()));
    pass();
    check_close("twice", gradients(trainer), times(2, once), 1e-6);
    trainer.discard_gradients();
    CHECK(trainer.try_update().kind() == ig::failure::wrong_order);
    pass();
    CHECK(gradients(trainer) == once);
}

TEST_CASE("backward is refused once its forward pass is spoilt, and survives a predictor and a wrong shape") {
    by_hand trainer, other;
    const auto after = [&](auto disturbance) {
        trainer.forward(x, unused);
        disturbance();
        return trainer.try_backward(target).kind();
    };
    CHECK(trainer.try_backward(target).kind() == ig::failure::wrong_order);
    CHECK(after([&] { trainer.predict(x, unused); }) == ig::failure::wrong_order);
    CHECK(after([&] { trainer.backward(target); }) == ig::failure::wrong_order);
    CHECK(after([&] { trainer.update(); }) == ig::failure::wrong_order);
    CHECK(after([&] { trainer.set_parameter("head.bias", unused); }) == ig::failure::wrong_order);
    CHECK(after([&] { ig::copy_weights(trainer, other); }) == ig::failure::wrong_order);

    other.forward(x, unused);
    other.backward(target);
    CHECK(after([&] {
              support::predictor_of<by_hand, 2>(trainer).predict(times(2, x), unused);
              CHECK(trainer.try_backward(unused).message() ==
                    "the gradient of output 'y' has 2 values; with 2 samples the model expects [2, 2]");
          }) == ig::failure::none);
    CHECK(gradients(trainer) == gradients(other));
}

TEST_CASE("an update ends the life of a prediction's outputs") {
    with_loss trainer;
    trainer.accumulate(x, unused, target);
    const numbers predicted = flat(trainer.predict(x, unused));
    CHECK(flat(trainer.output()) == predicted);
    trainer.update();
    CHECK_THROWS_WITH_AS(trainer.output(), doctest::Contains("not made by the last call"), ig::error);
}

TEST_CASE("a gradient that is not finite never reaches the weights") {
    by_hand trainer;
    const numbers before = weights(trainer);
    trainer.forward(x, unused);
    trainer.backward(numbers{1, std::numeric_limits<double>::infinity(), 0, 0});
    CHECK(trainer.try_update().kind() == ig::failure::not_finite);
    CHECK(weights(trainer) == before);
    CHECK(trainer.steps() == 0);
    trainer.forward(x, unused);
    trainer.backward(target);
    CHECK(trainer.try_update().ok());
}

TEST_CASE("clipping scales all gradients by one factor, and only those that are too large") {
    with_loss free;
    free.accumulate(x, unused, target);
    const numbers gradient = gradients(free);
    const double norm = std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    CHECK(free.gradient_norm() == doctest::Approx(norm));
    for (const double share : {0.25, 4.0}) {
        with_loss clipped({.optimizer = {.learning_rate = 1}, .max_gradient_norm = share * norm});
        clipped.train(x, unused, target);
        CHECK(clipped.gradient_norm() == doctest::Approx(norm));
        check_close("weights", weights(clipped), combined(weights(free), -std::min(share, 1.0), gradient), 1e-5);
    }
    CHECK(with_loss::try_create({.max_gradient_norm = -1}).kind() == ig::failure::invalid_argument);
    CHECK(support::trainer<plain, ig::mse, ig::sgd>::try_create({.max_gradient_norm = 1}).message() ==
          "max_gradient_norm needs options{.updates = updates::deferred}");
}

TEST_CASE("layers take their own learning rate and weight decay") {
    with_loss trainer({.optimizer = {.learning_rate = 0.5, .weight_decay = 0.2}});
    const with_loss start;
    trainer.tune("body", {.learning_rate = 0.1});
    trainer.tune("*.bias", {.weight_decay = 0});
    CHECK(trainer.try_tune("head, tail", {.learning_rate = 0}).message() == "'tail' matches no parameter");
    CHECK(trainer.try_tune("head", {.learning_rate = -1}).kind() == ig::failure::invalid_argument);
    trainer.train(x, unused, target);
    for (const auto& [label, rate, decay] :
         {std::tuple{"body.weight", 0.05, 0.2}, {"body.bias", 0.5, 0.0}, {"head.weight", 0.5, 0.2}}) {
        const numbers was = flat(start.parameter(label));
        check_close(label, flat(trainer.parameter(label)),
                    combined(was, -rate, combined(flat(trainer.gradient(label)), decay, was)), 1e-6);
    }
}

TEST_CASE("a predictor follows the weights of its trainer, at its own batch size and in less memory") {
    using single = support::predictor_of<with_loss, 1>;
    with_loss trainer({.optimizer = {.learning_rate = 0.5}});
    single predictor(trainer);
    CHECK(predictor.bytes(ig::region::optimizer_state) == 0);
    CHECK(predictor.bytes(ig::region::workspace) < trainer.bytes(ig::region::workspace));
    trainer.train(x, unused, target);
    const auto first = std::span(x).first(5), one = std::span(unused).first(1);
    check_close("y", flat(predictor.predict(first, one)), flat(trainer.predict(first, one)), 1e-6);
    CHECK(predictor.try_predict(x, unused).kind() == ig::failure::wrong_shape);
}

TEST_CASE("weights are copied and averaged by name, whatever order they are stored in") {
    const with_loss from({.seed = 1});
    by_hand alike({.seed = 2});
    support::predictor<plain, ig::options{.precision = ig::precision::float64}, ig::backend::reference> unlike(
        {.seed = 2});
    const numbers mixed = combined(times(0.75, weights(alike)), 0.25, weights(from));
    ig::average_weights(alike, from, 0.25);
    ig::average_weights(unlike, from, 0.25);
    check_close("alike", weights(alike), mixed, 1e-6);
    check_close("unlike", weights(unlike), mixed, 1e-6);
    ig::copy_weights(unlike, from);
    CHECK(weights(unlike) == weights(from));
    CHECK(ig::try_average_weights(alike, from, 2).kind() == ig::failure::invalid_argument);
}

TEST_CASE("merged LoRA weights make the plain model predict the same") {
    support::predictor<network<2>, ig::options{.batch = 2}> adapted;
    adapted.set_parameter("body.lora_B.weight", numbers{1, 2, -1, 0.5, 0, 1, 2, 2, -2, 1, 0.5, 0.5, 1, -1});
    const numbers expected = flat(adapted.predict(x, unused));
    by_hand merged;
    ig::copy_weights(merged, adapted);
    CHECK(support::relative_error(flat(merged.predict(x, unused)), expected) > 0.01);
    ig::merge_lora(adapted);
    ig::copy_weights(merged, adapted);
    check_close("adapted", flat(adapted.predict(x, unused)), expected, 1e-5);
    check_close("merged", flat(merged.predict(x, unused)), expected, 1e-5);
    CHECK(ig::try_copy_weights(adapted, merged).message() == "the source has no parameter named 'body.lora_A.weight'");
}

TEST_CASE("LoRA is not merged into a read-only image") {
    using adapted = support::predictor<network<2>, ig::options{.batch = 2}>;
    const auto image = ig::frozen_image(adapted{});
    adapted fixed({.buffers = {.frozen_image = image}});
    fixed.set_parameter("body.lora_B.weight", numbers(14, 1));
    CHECK(ig::try_merge_lora(fixed).message().starts_with("'body.weight' is frozen in a read-only image"));
    CHECK(flat(fixed.parameter("body.lora_B.weight")) == numbers(14, 1));
}

} // namespace custom_loops_test
