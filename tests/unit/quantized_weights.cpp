/// Weights that are quantised as they load. kernel_stored.cpp has the products with them.
#include "support/fixture.hpp"
#include "support/trainers.hpp"

#include <ingrain/language/lora_trainer.hpp>

namespace quantized_weights_test {

namespace ig = ingrain;
using enum ig::weight_type;

TEST_CASE("floats are quantised to the bytes that gguf gives") {
    const support::fixture all("ggml_blocks");
    std::vector<float> floats(all["floats"].begin(), all["floats"].end());
    const ig::stored_tensor matrix{float32, {5, 64}, std::as_bytes(std::span(floats))};
    const auto bytes_as = [&](ig::weight_type type) {
        support::numbers made;
        for (const std::vector<std::byte> blocks = ig::try_quantize(matrix, type).value();
             const std::byte each : blocks)
            made.push_back(std::to_integer<int>(each));
        return made;
    };
    CHECK(bytes_as(q8_0) == all["q8_0/quantized"]);
    CHECK(bytes_as(q4_0) == all["q4_0/quantized"]);

    CHECK(ig::try_quantize(matrix, q4_k).kind() == ig::failure::invalid_argument);
    CHECK(ig::try_quantize({float32, {20, 16}, matrix.bytes}, q8_0).kind() == ig::failure::invalid_argument);
    for (const float wrong : {std::nanf(""), -std::numeric_limits<float>::infinity(), 1e7F}) {
        floats[133] = wrong;
        for (const ig::weight_type type : {q8_0, q4_0})
            CHECK(ig::try_quantize(matrix, type).message() ==
                  "its row 2 has a value that is not finite, or too large to quantise");
    }
}

/// The rows of down_proj are no whole blocks.
constexpr ig::decoder_config config{
    .vocabulary = 50, .width = 64, .hidden = 40, .layers = 1, .heads = 2, .key_heads = 1};

struct random_weights {
    std::map<std::string, std::vector<float>> values;
    ig::stored_tensors tensors;

    random_weights() {
        const support::cpu_predictor drawn(
            [](ig::graph& g) {
                const auto [states, head] = ig::decoder(g, config, ig::own_weights{});
                g.output("logits", ig::dense(states, head));
            },
            {.options = {.batch = 1}});
        for (const ig::parameter_info& each : drawn.parameters()) {
            if (each.kind != ig::parameter_kind::weight) continue;
            const ig::array<float> own = drawn.parameter(each.name);
            const std::vector<float>& kept = values[std::string(each.name)] =
                std::vector<float>(own.begin(), own.end());
            tensors.emplace(
                each.name,
                ig::stored_tensor{float32, {own.shape().begin(), own.shape().end()}, std::as_bytes(std::span(kept))});
        }
    }
};

support::numbers losses_of(const ig::language_model& model) {
    ig::lora_trainer<support::cpu_trainer> trainer(
        model, ig::adapter(model, {.rank = 2}),
        {.batch_size = 1, .max_length = 5, .optimizer = ig::sgd{.learning_rate = 0.5}});
    const std::vector<std::int32_t> ids{5, 6, 7, 8, 9}, positions{0, 1, 2, 3, 4}, next{6, 7, 8, 9, 10};
    return {trainer.train(ids, positions, next), trainer.train(ids, positions, next)};
}

TEST_CASE("a model that is quantised as it loads trains as one that came in those blocks") {
    const random_weights source;
    const ig::language_model plain = ig::language_model::try_create(config, source.tensors).value();
    for (const ig::weight_precision chosen : {ig::weight_precision::int8, ig::weight_precision::int4}) {
        ig::stored_tensors tensors = source.tensors;
        std::vector<std::vector<std::byte>> blocks;
        for (auto& [label, each] : tensors) {
            if (each.shape.size() != 2 || label.ends_with("down_proj.weight")) continue;
            const ig::weight_type type =
                chosen == ig::weight_precision::int4 && label.ends_with("_proj.weight") ? q4_0 : q8_0;
            each = {type, each.shape, blocks.emplace_back(ig::try_quantize(each, type).value())};
        }
        const ig::language_model model = ig::language_model::try_create(config, source.tensors, {chosen}).value();
        const support::numbers losses = losses_of(model);
        CHECK(losses == losses_of(ig::language_model::try_create(config, tensors).value()));
        CHECK(losses != losses_of(plain));
        CHECK(losses[1] < losses[0]);
        CHECK(model.weights_fingerprint() != plain.weights_fingerprint());
        CHECK(model.find("lm_head.weight")->type == float32);
        CHECK(ig::language_model::try_create(config, tensors, {chosen}).message() ==
              "the model: 'lm_head.weight' is quantised already, and only floats can become int8 or int4");
    }
}

} // namespace quantized_weights_test
