/// The shape of SmolLM2-135M with random weights, in bfloat16 or quantised, and LoRA of rank 8 on its queries and
/// values.
#include "registry.hpp"

#include <ingrain/compiler/print.hpp>
#include <ingrain/language/lora_trainer.hpp>
#include <ingrain/prebuilt.hpp>

#include <random>

namespace {

namespace ig = ingrain;

constexpr int tokens = 256;
constexpr ig::decoder_config config{.vocabulary = 49152,
                                    .width = 576,
                                    .hidden = 1536,
                                    .layers = 30,
                                    .heads = 9,
                                    .key_heads = 3,
                                    .positions = 8192,
                                    .tied = true,
                                    .epsilon = 1e-5,
                                    .rope = {.theta = 1e5}};

/// A decoder_source that draws each weight as it is asked for.
struct random_weights {
    ig::weight_precision precision;
    std::vector<std::vector<std::byte>> values{};
    ig::stored_tensors tensors{};
    std::size_t count = 0;

    ig::tensor weight(ig::graph& g, const ig::name& label, const ig::shape& extents, const ig::initializer& start) {
        if (!tensors.contains(label.view())) {
            std::vector<std::byte>& made = values.emplace_back(static_cast<std::size_t>(2 * extents.size()));
            std::uint64_t state = values.size();
            for (std::size_t at = 0; at < made.size(); at += 2) {
                state = state * 6364136223846793005U + 1442695040888963407U;
                const double noise = std::numbers::sqrt3 * static_cast<std::int32_t>(state >> 32U) * 0x1p-31;
                const auto each = static_cast<std::uint16_t>(
                    std::bit_cast<std::uint32_t>(static_cast<float>(start.a + start.b * noise)) >> 16U);
                std::memcpy(&made[at], &each, sizeof each);
            }
            count += made.size() / 2;
            ig::stored_tensor drawn{ig::weight_type::bfloat16, {extents.extents, extents.extents + extents.rank}, made};
            const ig::weight_type type = ig::type_under(precision, drawn, extents[0] == config.vocabulary);
            if (type != drawn.type) made = ig::try_quantize(drawn, type).value();
            tensors.emplace(label.view(), ig::stored_tensor{type, drawn.shape, made});
        }
        const ig::stored_tensor& found = tensors.find(label.view())->second;
        return ig::stored_weight(g, extents, *found.type, found.bytes);
    }
    static ig::lora_options lora_for(const ig::name& /*layer*/, int /*inputs*/, int /*units*/) { return {}; }
};

[[maybe_unused]] const bool registered = benchmarks::registry().try_emplace("smollm2").second;

} // namespace

benchmarks::training benchmarks::start_smollm2(int budget_mib, int threads, bool profiled, const std::string& precision,
                                               bool integer) {
    using enum ig::weight_precision;
    const auto weights = std::make_shared<random_weights>(random_weights{precision == "int8"   ? int8
                                                                         : precision == "int4" ? int4
                                                                                               : as_stored});
    const auto draw = [&](ig::graph& g) { ig::build_next_token_model(g, config, *weights); };
    static_cast<void>(ig::runtime::plan_of<ig::backend::prebuilt>(draw, ig::prebuilt::trainer::settings_type{}));
    const ig::language_model model =
        ig::language_model::try_create(
            config, weights->tensors,
            {.arithmetic = integer ? ig::product_arithmetic::integer : ig::product_arithmetic::float32})
            .value();
    const auto trainer = std::make_shared<ig::lora_trainer<ig::prebuilt::trainer>>(
        model, ig::adapter(model, {.targets = "q_proj,v_proj"}),
        ig::lora_trainer_settings{.batch_size = 1,
                                  .max_length = tokens,
                                  .optimizer = ig::adamw{.learning_rate = 1e-3},
                                  .max_gradient_norm = 0,
                                  .memory_budget = ig::isize{budget_mib} << 20,
                                  .threads = threads,
                                  .profile = profiled});

    std::mt19937 generator(1);
    std::vector<std::int32_t> ids(tokens + 1, ig::padding_label), positions(tokens);
    std::generate_n(ids.begin(), tokens, [&] { return static_cast<std::int32_t>(generator() % config.vocabulary); });
    std::iota(positions.begin(), positions.end(), 0);
    return {.step =
                [weights, trainer, ids, positions] {
                    return trainer->train(std::span(ids).first(tokens), positions, std::span(ids).last(tokens));
                },
            .profile = [trainer] { return to_string(trainer->profile()); },
            .parameters = weights->count + trainer->parameter_count(),
            .memory_bytes = trainer->memory_bytes(),
            .threads = trainer->threads()};
}
