/// What a program that manages its own runs relies on, where the `ingrain` program never errs.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <ingrain/ingrain.hpp>
#include <ingrain/io/checkpoint.hpp>
#include <ingrain/prebuilt.hpp>

#include <doctest/doctest.h>

namespace ig = ingrain;

namespace {

void two_layers(ig::graph& g) {
    g.output("y", ig::dense(ig::dense(g.input("x", {ig::batch, 2}), "body", {.units = 3}), "head", {.units = 1}));
}

const ig::prebuilt::trainer::settings_type chosen{.loss = ig::mse{}, .options = {.frozen = "body"}};
const std::vector<float> x{1, 2}, y{3};

} // namespace

TEST_CASE("a trainer whose values, moments and state are put back repeats its first step") {
    ig::prebuilt::trainer trainer(two_layers, chosen);
    const ig::trainer_state start = ig::trainer_state_of(trainer);
    const std::span<float> weight = ig::stored_values(trainer, "head.weight"),
                           bias = ig::stored_values(trainer, "head.bias");
    const std::vector<float> old_weight(weight.begin(), weight.end()), old_bias(bias.begin(), bias.end());
    trainer.train(x, y);
    const ig::array<float> first = trainer.parameter("head.weight");

    std::ranges::copy(old_weight, weight.begin());
    std::ranges::copy(old_bias, bias.begin());
    ig::clear_optimizer_state(trainer);
    ig::restore_state(trainer, start);
    trainer.train(x, y);
    CHECK(std::ranges::equal(trainer.parameter("head.weight"), first));
    CHECK(ig::try_stored_values(trainer, "body.weight").kind() == ig::failure::invalid_argument);
    CHECK(ig::try_stored_values(trainer, "absent").kind() == ig::failure::unknown_name);
}

TEST_CASE("a state that does not suit the trainer is refused") {
    ig::prebuilt::trainer trainer(two_layers, chosen);
    ig::run_record other{{.optimizer = ig::optimizer_record::of(ig::sgd{}), .step = 5}, {}};
    CHECK(ig::try_restore_state(trainer, other).kind() == ig::failure::invalid_argument);
    CHECK(ig::try_save_run(trainer, "/dev/null", other).kind() == ig::failure::invalid_argument);
    other.optimizer = ig::optimizer_record::of(ig::adam{});
    other.max_gradient_norm = 1;
    CHECK(ig::try_restore_state(trainer, other).kind() == ig::failure::invalid_argument);
    CHECK(trainer.steps() == 0);
}

TEST_CASE("plan_of gives the trainer's plan") {
    const ig::prebuilt::trainer trainer(two_layers, chosen);
    CHECK(ig::runtime::plan_of<ig::backend::prebuilt>(two_layers, chosen).memory_bytes() ==
          trainer.plan().memory_bytes());
    CHECK_FALSE(ig::runtime::plan_of<ig::backend::prebuilt>(two_layers).error().empty());
    auto in_double = chosen;
    in_double.options.precision = ig::precision::float64;
    CHECK(ig::runtime::plan_of<ig::backend::prebuilt>(two_layers, in_double).error() ==
          "for float64, make the executor's Scalar double");
}

TEST_CASE("draw_split refuses what does not add up") {
    CHECK_THROWS_AS(ig::draw_split(2, 3, {}), ig::error);
    CHECK_THROWS_AS(ig::draw_split(2, 1, {ig::split_method::by_class}, std::vector<double>{0}), ig::error);
}
