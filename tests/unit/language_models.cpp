/// Language models through the C++ API. tests/integration/language_test.py holds each family to peft.
#include "support/trainers.hpp"

#include <ingrain/language/generator.hpp>
#include <ingrain/language/lora_trainer.hpp>

namespace language_models_test {

namespace ig = ingrain;
using tokens = std::vector<std::int32_t>;

const std::string folder = INGRAIN_FIXTURES "/language/qwen3/";

/// That folder's.
constexpr ig::decoder_config config{.family = ig::decoder_family::qwen3,
                                    .vocabulary = 490,
                                    .width = 16,
                                    .hidden = 20,
                                    .layers = 2,
                                    .heads = 4,
                                    .key_heads = 2,
                                    .head_width = 6,
                                    .tied = true};

struct written {
    static constexpr void build(ig::graph& g) {
        ig::build_next_token_model(g, config,
                                   ig::own_weights{.lora = {.rank = 2, .alpha = 3}, .targets = "1.self_attn.v_proj"});
    }
};

TEST_CASE("a family on the compiled executor trains as it does on a folder's mapped weights") {
    const ig::language_model model = ig::language_model::read(folder + "model");
    const ig::adapter start(model, {.rank = 2, .alpha = 3, .targets = "1.self_attn.v_proj"});
    ig::lora_trainer<support::cpu_trainer> mapped(
        model, start, {.max_length = 4, .optimizer = ig::sgd{.learning_rate = 0.5}, .max_gradient_norm = 0});
    ig::trainer<written, ig::own_losses, ig::sgd, ig::options{.batch = 6}> compiled(
        {.optimizer = {.learning_rate = 0.5}});
    const ig::safetensors_file file(folder + "model/model.safetensors");
    for (const auto& [label, about] : file.tensors()) compiled.set_parameter(label, file.read<float>(label));
    REQUIRE(start.try_load_into(compiled));

    const tokens ids{5, 6, 7, 8, 9, 10}, positions{0, 1, 2, 3, 0, 1}, next{6, -100, 8, 3, 10, 4};
    support::numbers ours, theirs;
    for (int step = 0; step < 3; ++step) {
        ours.push_back(mapped.train(ids, positions, next));
        theirs.push_back(compiled.train(ids, positions, next));
    }
    support::check_close("losses", ours, theirs, 1e-6);
    CHECK(ours[2] < ours[0] - 0.01);
    CHECK(mapped.divisor(0) == 5);
    CHECK(mapped.trained_tokens() == 18);
    CHECK(mapped.try_train(ids, tokens{0, 1, 2, 3, 4, 0}, next).kind() == ig::failure::wrong_shape);
    CHECK(mapped.try_train(tokens{490}, tokens{0}, tokens{1}).kind() == ig::failure::out_of_range);
    CHECK(mapped.steps() == 3);
}

TEST_CASE("a generator's cache gives the logits of a fresh start") {
    ig::decoder_config longer = config;
    longer.positions = 300;
    const ig::language_model source = ig::language_model::read(folder + "model");
    ig::stored_tensors tensors;
    for (const ig::safetensors_file file(folder + "model/model.safetensors");
         const auto& [label, about] : file.tensors())
        tensors.emplace(label, *source.find(label));
    const ig::language_model model = ig::language_model::try_create(longer, tensors).value();
    ig::generator<support::cpu_predictor> used(model), fresh(model);
    tokens text(290);
    std::iota(text.begin(), text.end(), 3);
    REQUIRE(used.try_logits(std::span(text).first(200)));
    text[100] = 1;
    support::check_close("logits", support::flat(used.try_logits(text).value()),
                         support::flat(fresh.try_logits(text).value()), 1e-5);
    CHECK(used.generate(text, {.max_tokens = 50}).size() == 11);
    CHECK(used.generate(text, {}, [](std::int32_t /*next*/) { return false; }).size() == 1);
}

TEST_CASE("tokens are drawn by their probabilities within top_p and top_k") {
    const auto shares = [](const ig::generation_options& chosen) {
        ig::detail::sampler choice(chosen, 4);
        support::numbers counts(4);
        for (int draw = 0; draw < 4000; ++draw) {
            std::array logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
            counts[static_cast<std::size_t>(choice.choose(logits))] += 1.0 / 4000;
        }
        return counts;
    };
    constexpr double noise = 0.06; // Three deviations of the largest share, over that share.
    support::check_close("all", shares({.temperature = 1}), {0.1, 0.4, 0.2, 0.3}, noise);
    support::check_close("cooler", shares({.temperature = 0.5}), {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}, noise);
    support::check_close("top_p", shares({.temperature = 1, .top_p = 0.75}), {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}, noise);
    support::check_close("min_p", shares({.temperature = 1, .min_p = 0.6}), {0, 4 / 7.0, 0, 3 / 7.0}, noise);
    support::check_close("both", shares({.temperature = 1, .top_p = 0.75, .top_k = 3}), {0, 4 / 7.0, 0, 3 / 7.0},
                         noise);
}

} // namespace language_models_test
