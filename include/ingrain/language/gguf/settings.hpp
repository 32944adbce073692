/// Reads a model's sizes and its way of generating from a GGUF file's metadata. A field that it lacks has the value
/// that llama.cpp gives it.
#pragma once

#include <ingrain/io/gguf/end_tokens.hpp>
#include <ingrain/language/folder/config_file.hpp>
#include <ingrain/language/gguf/names.hpp>
#include <ingrain/language/sampling.hpp>

#include <set>

namespace ingrain::detail::gguf {

/// The fields under an architecture's name. llama.cpp gains some with most releases, so it notes which were read.
class config_reader {
public:
    static result<decoder_config> read(const file& first) {
        config_reader in(first);
        const std::string type = in.all_.word("general.type", "model");
        if (type == "adapter") return first.complaint("it is an adapter, which needs its base model too");
        if (type != "model") in.all_.refuse("general.type");
        const auto* const named = std::ranges::find(architectures, in.architecture_);
        if (named == std::end(architectures))
            in.all_.refuse("general.architecture", "; it may be llama, qwen2, qwen3, gemma3 or gpt2");
        if (!in.outcome_) return in.outcome_;
        const decoder_config config = in.read_family(static_cast<decoder_family>(named - std::begin(architectures)));
        in.refuse_the_rest();
        if (!in.outcome_) return in.outcome_;
        return config;
    }

private:
    explicit config_reader(const file& first) : source_(first.settings()), all_(source_, first.path(), outcome_) {}

    const char* key(std::string_view field) {
        return asked_.insert(architecture_ + '.' + std::string(field)).first->c_str();
    }
    int required(std::string_view field, int most = 1 << 24) {
        all_.expect(key(field), all_.has(key(field)), "a whole number");
        return all_.count(key(field), 1, 1, most);
    }
    void require_equal(std::string_view field, int wanted) {
        if (all_.count(key(field), wanted) != wanted) all_.refuse(key(field), " for heads of width ", wanted);
    }

    decoder_config read_family(decoder_family family) {
        const bool gpt2 = family == decoder_family::gpt2, gemma = family == decoder_family::gemma3;
        const char* const epsilon = key(gpt2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon");
        all_.expect(epsilon, all_.has(epsilon), "a number");
        const int width = required("embedding_length"), heads = required("attention.head_count", 4096);
        decoder_config config{.family = family,
                              .width = width,
                              .hidden = required("feed_forward_length"),
                              .layers = required("block_count", decoder_config::most_layers),
                              .heads = heads,
                              .key_heads = all_.count(key("attention.head_count_kv"), heads),
                              .head_width = all_.count(key("attention.key_length"), width / heads),
                              .positions = required("context_length"),
                              .activation = gpt2 || gemma ? decoder_activation::gelu_tanh : decoder_activation::silu,
                              .epsilon = all_.amount(epsilon, 0, true),
                              .layout = decoder_layout::gguf};
        all_.expect(key("attention.head_count_kv"), gpt2 ? heads == config.key_heads : heads % config.key_heads == 0,
                    gpt2 ? "its head_count" : "a divisor of its head_count");
        all_.expect(key("attention.key_length"),
                    gpt2 ? std::int64_t{config.head_width} * heads == width
                         : 0 < config.head_width && config.head_width <= 4096 && config.head_width % 2 == 0,
                    gpt2 ? "heads that divide its embedding_length" : "an even number up to 4096");
        require_equal("attention.value_length", config.head_width);
        if (!all_.flag(key("attention.causal"), true)) all_.refuse(key("attention.causal"));
        if (!gpt2) read_rope(config);
        if (gemma) read_gemma(config);
        const char* const window = key("attention.sliding_window");
        if (!gemma && is_set(all_[window]) && all_.count(window, 1) < config.positions) all_.refuse(window);
        return config;
    }

    void read_rope(decoder_config& config) {
        require_equal("rope.dimension_count", config.head_width);
        rope_options& rope = config.rope;
        rope.theta = theta("rope.freq_base");
        rope.context = all_.count(key("rope.scaling.original_context_length"), config.positions);
        const std::string kind = all_.word(key("rope.scaling.type"), "linear");
        const double factor =
            all_.amount(key("rope.scaling.factor"), all_.amount(key("rope.scale_linear"), 1, true), true);
        if (kind != "none" && factor > 0) rope.factor = factor;
        if (kind == "yarn") {
            nlohmann::json yarn{{"factor", rope.factor},
                                {"beta_fast", all_.amount(key("rope.scaling.yarn_beta_fast"), 32)},
                                {"beta_slow", all_.amount(key("rope.scaling.yarn_beta_slow"), 1)},
                                {"truncate", all_.flag(key("rope.scaling.yarn_truncate"), true)}};
            if (const char* const own = key("rope.scaling.yarn_attn_factor"); all_.has(own))
                yarn["attention_factor"] = all_.amount(own, 1);
            read_yarn({yarn, architecture_, outcome_}, config.head_width, config.positions, rope);
        } else if (kind != "linear" && kind != "none") {
            all_.refuse(key("rope.scaling.type"), "; it may be none, linear or yarn");
        }
        config.window_rope.amplitude = all_.amount(key("rope.scaling.attn_factor"), 1);
        rope.amplitude *= config.window_rope.amplitude;
    }

    double theta(std::string_view field) {
        const double base = all_.amount(key(field), 1e4);
        all_.expect(key(field), base > 1, "more than 1");
        return base;
    }

    /// No field holds query_pre_attn_scalar. It is the width of a head, but for the 27B model with its 62 layers.
    void read_gemma(decoder_config& config) {
        if (config.layers == 62) config.attention_scale = std::sqrt(1.0 * config.heads / config.width);
        config.window_rope.theta = theta("rope.freq_base_swa");
        const int window = all_.count(key("attention.sliding_window"), 0, 0);
        const char* const pattern = key("attention.sliding_window_pattern");
        const nlohmann::json& listed = all_[pattern];
        if (!all_.expect(pattern, !listed.is_array() || std::ssize(listed) == config.layers, "one for each layer"))
            return;
        const int period = listed.is_array() ? 0 : all_.count(pattern, 6, 0);
        for (int layer = 0; layer < config.layers; ++layer) {
            const auto at = static_cast<std::size_t>(layer);
            if (listed.is_array() ? is_set(listed[at]) : period == 0 || (layer + 1) % period != 0)
                config.windows[at] = window;
        }
    }

    /// llama.cpp does not read the harmless ones for these families. The keys under prism. describe a rotation of the
    /// weights.
    void refuse_the_rest() {
        for (const char* harmless :
             {"vocab_size", "rope.scaling.finetuned", "tensor_data_layout", "use_parallel_residual",
              "attention.layer_norm_epsilon", "attention.layer_norm_rms_epsilon"})
            key(harmless);
        for (const auto& each : source_.items())
            if ((each.key().starts_with(architecture_ + '.') || each.key().starts_with("prism.")) &&
                is_set(each.value()) && !asked_.contains(each.key()))
                all_.refuse(each.key().c_str());
    }

    status outcome_;
    const nlohmann::json source_;
    const json_fields all_;
    const std::string architecture_ = all_.word("general.architecture", "");
    std::set<std::string> asked_;
};

/// It is greedy unless the file gives a temperature.
inline result<generation_options> read_generation(const file& first) {
    status outcome;
    const nlohmann::json source = first.settings("general.sampling.");
    const json_fields all(source, first.path(), outcome);
    const generation_options chosen{.temperature = all.amount("general.sampling.temp", 0, true),
                                    .top_p = all.amount("general.sampling.top_p", 1, true),
                                    .top_k = std::max(all.count("general.sampling.top_k", 0, -1), 0),
                                    .repetition_penalty = all.amount("general.sampling.penalty_repeat", 1),
                                    .end_tokens = end_tokens(first),
                                    .min_p = all.amount("general.sampling.min_p", 0, true)};
    for (const char* key : {"general.sampling.xtc_probability", "general.sampling.mirostat"})
        if (chosen.temperature > 0 && is_set(all[key])) all.refuse(key, "; make it 0 with gguf-set-metadata");
    if (const char* key = "tokenizer.ggml.suppress_tokens"; first.find(key) != nullptr && first.find(key)->count > 0)
        return first.complaint("it has '", key, "', which is not supported");
    if (!outcome) return outcome;
    return chosen;
}

} // namespace ingrain::detail::gguf
