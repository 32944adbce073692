/// Reads a Hugging Face config.json. A field that it lacks has the value that transformers gives it.
#pragma once

#include <ingrain/language/decoder_config.hpp>
#include <ingrain/language/folder/json_fields.hpp>

namespace ingrain::detail {

inline void read_yarn(const json_fields& given, int head_width, int positions, rope_options& rope) {
    const auto amplitude = [&](double times) { return rope.factor <= 1 ? 1 : 0.1 * times * std::log(rope.factor) + 1; };
    const auto pair_that_turns = [&](double turns) {
        return head_width * std::log(rope.context / (turns * 2 * std::numbers::pi)) / (2 * std::log(rope.theta));
    };
    rope.scaling = rope_scaling::by_pair;
    rope.factor = given.amount("factor", positions / rope.context);
    const bool has_scales = is_set(given["mscale"]) && is_set(given["mscale_all_dim"]);
    rope.amplitude = given.amount("attention_factor", has_scales ? amplitude(given.amount("mscale", 1)) /
                                                                       amplitude(given.amount("mscale_all_dim", 1))
                                                                 : amplitude(1));
    const double fast = pair_that_turns(given.amount("beta_fast", 32)),
                 slow = pair_that_turns(given.amount("beta_slow", 1));
    const bool whole = given.flag("truncate", true);
    rope.fast = std::max(whole ? std::floor(fast) : fast, 0.0);
    rope.slow = std::min(whole ? std::ceil(slow) : slow, head_width - 1.0);
    if (rope.slow == rope.fast) rope.slow += 0.001;
}

/// `given` is rope_parameters, or the older rope_scaling.
inline rope_options read_rope(const json_fields& all, const json_fields& given, double theta,
                              const decoder_config& config) {
    const char* const kind_key = given.has("rope_type") ? "rope_type" : "type";
    const char* const context_key = "original_max_position_embeddings";
    const std::string kind = given.word(kind_key, "default");
    for (const json_fields& each : {all, given})
        if (each.amount("partial_rotary_factor", 1) != 1) each.refuse("partial_rotary_factor");
    rope_options rope{.theta = given.amount("rope_theta", theta),
                      .context = all.amount(context_key, given.amount(context_key, config.positions))};
    (given.has("rope_theta") ? given : all).expect("rope_theta", rope.theta > 1, "more than 1");
    if (kind == "yarn") {
        read_yarn(given, config.head_width, config.positions, rope);
    } else if (kind == "linear" || kind == "llama3") {
        given.expect("factor", given.has("factor"), "a number");
        rope.factor = given.amount("factor", 1);
    } else if (kind != "default" && kind != "dynamic") { // The latter differs only beyond the model's positions.
        given.refuse(kind_key, "; RoPE may be default, linear, dynamic, llama3 or yarn");
    }
    if (kind == "llama3") {
        rope.scaling = rope_scaling::by_wavelength;
        rope.slow = given.amount("low_freq_factor", 0);
        rope.fast = given.amount("high_freq_factor", 0);
        given.expect("low_freq_factor", 0 < rope.slow && rope.slow < rope.fast, "a number below high_freq_factor");
    }
    return rope;
}

inline void read_ropes(const json_fields& all, decoder_config& config) {
    const json_fields newer = all.within("rope_parameters"), older = all.within("rope_scaling");
    const bool scaled = is_set(all["rope_scaling"]),
               by_layer = newer.has("full_attention") || newer.has("sliding_attention");
    if (config.family != decoder_family::gemma3) {
        if (by_layer) all.refuse("rope_parameters");
        config.rope = read_rope(all, scaled ? older : newer, all.amount("rope_theta", 1e4), config);
        return;
    }
    if (is_set(all["rope_parameters"]) && (scaled || !by_layer)) all.refuse("rope_parameters");
    config.rope =
        read_rope(all, scaled ? older : newer.within("full_attention"), all.amount("rope_theta", 1e6), config);
    config.window_rope =
        read_rope(all, newer.within("sliding_attention"), all.amount("rope_local_base_freq", 1e4), config);
}

inline void read_windows(const json_fields& all, decoder_config& config) {
    const bool gemma = config.family == decoder_family::gemma3;
    const bool qwen = config.family == decoder_family::qwen2 || config.family == decoder_family::qwen3;
    const bool slides = (gemma || (qwen && all.flag("use_sliding_window", false))) && !all.is_null("sliding_window");
    const int window = slides ? all.count("sliding_window", 4096) : 0;
    // transformers trains these families without the window, and generates with it.
    if (!gemma && !qwen && all.count("sliding_window", config.positions) < config.positions)
        all.refuse("sliding_window");
    const nlohmann::json& kinds = all["layer_types"];
    if (!all.expect("layer_types", kinds.is_null() || (kinds.is_array() && std::ssize(kinds) == config.layers),
                    "one for each layer"))
        return;
    for (int layer = 0; layer < config.layers; ++layer) {
        const auto at = static_cast<std::size_t>(layer);
        const bool local = kinds.is_array() ? kinds[at] != "full_attention"
                           : gemma          ? (layer + 1) % all.count("sliding_window_pattern", 6) != 0
                                            : slides && layer >= all.count("max_window_layers", 28, 0);
        if (local && kinds.is_array() && kinds[at] != "sliding_attention") all.refuse("layer_types");
        if (local && !slides)
            all.refuse(kinds.is_array() ? "layer_types" : "sliding_window", " without a sliding window");
        config.windows[at] = local ? window : 0;
    }
}

inline decoder_activation read_activation(const json_fields& all, const char* key, const char* usual) {
    const std::string kind = all.word(key, usual);
    if (kind == "silu" || kind == "swish") return decoder_activation::silu;
    if (kind == "gelu") return decoder_activation::gelu;
    if (kind == "gelu_new" || kind == "gelu_pytorch_tanh" || kind == "gelu_fast") return decoder_activation::gelu_tanh;
    if (kind != "relu") all.refuse(key);
    return decoder_activation::relu;
}

inline decoder_config read_gpt2(const json_fields& all) {
    const int width = all.count("hidden_size", all.count("n_embd", 768));
    const decoder_config config{.family = decoder_family::gpt2,
                                .vocabulary = all.count("vocab_size", 50257),
                                .width = width,
                                .hidden = all.count("n_inner", 4 * width),
                                .layers = all.count("num_hidden_layers",
                                                    all.count("n_layer", 12, 1, decoder_config::most_layers), 1,
                                                    decoder_config::most_layers),
                                .heads = all.count("num_attention_heads", all.count("n_head", 12)),
                                .positions = all.count("max_position_embeddings", all.count("n_positions", 1024)),
                                .tied = all.flag("tie_word_embeddings", true),
                                .activation = read_activation(all, "activation_function", "gelu_new"),
                                .epsilon = all.amount("layer_norm_epsilon", 1e-5, true),
                                .attention_scale = all.flag("scale_attn_weights", true) ? 0.0 : 1.0,
                                .scale_by_layer = all.flag("scale_attn_by_inverse_layer_idx", false)};
    all.expect("n_head", width % config.heads == 0, "a divisor of n_embd");
    return config;
}

inline decoder_config read_rotary_family(const json_fields& all, decoder_family family) {
    const bool llama = family == decoder_family::llama, gemma = family == decoder_family::gemma3;
    const int width = all.count("hidden_size", gemma ? 2304 : 4096),
              heads = all.count("num_attention_heads", gemma ? 8 : 32, 1, 4096);
    const int usual_key_heads = llama || all.is_null("num_key_value_heads") ? heads : gemma ? 4 : 32;
    decoder_config config{.family = family,
                          .vocabulary = all.count("vocab_size", llama   ? 32000
                                                                : gemma ? 262208
                                                                        : 151936),
                          .width = width,
                          .hidden = all.count("intermediate_size", llama   ? 11008
                                                                   : gemma ? 9216
                                                                           : 22016),
                          .layers = all.count("num_hidden_layers", gemma ? 26 : 32, 1, decoder_config::most_layers),
                          .heads = heads,
                          .key_heads = all.count("num_key_value_heads", usual_key_heads),
                          .head_width = all.count("head_dim", gemma                             ? 256
                                                              : family == decoder_family::qwen3 ? 128
                                                                                                : width / heads),
                          .positions = all.count("max_position_embeddings", llama   ? 2048
                                                                            : gemma ? 131072
                                                                                    : 32768),
                          .tied = all.flag("tie_word_embeddings", gemma),
                          .activation = gemma ? read_activation(all, "hidden_activation", "gelu_pytorch_tanh")
                                              : read_activation(all, "hidden_act", "silu"),
                          .epsilon = all.amount("rms_norm_eps", 1e-6, true),
                          .attention_bias = family != decoder_family::qwen2 && all.flag("attention_bias", false),
                          .feed_forward_bias = llama && all.flag("mlp_bias", false),
                          .attention_scale = gemma ? 1 / std::sqrt(all.amount("query_pre_attn_scalar", 256)) : 0};
    all.expect("num_key_value_heads", heads % config.key_heads == 0, "a divisor of num_attention_heads");
    all.expect("head_dim", 0 < config.head_width && config.head_width <= 4096 && config.head_width % 2 == 0,
               "an even number up to 4096");
    read_ropes(all, config);
    return config;
}

inline result<decoder_config> parse_decoder_config(const nlohmann::json& source, const std::string& path) {
    constexpr std::pair<std::string_view, decoder_family> families[] = {{"llama", decoder_family::llama},
                                                                        {"qwen2", decoder_family::qwen2},
                                                                        {"qwen3", decoder_family::qwen3},
                                                                        {"gemma3_text", decoder_family::gemma3},
                                                                        {"gpt2", decoder_family::gpt2}};
    status outcome;
    const json_fields all(source, path, outcome);
    const auto* const named =
        std::ranges::find(families, all.word("model_type", ""), [](const auto& each) { return each.first; });
    if (named == std::end(families)) {
        all.refuse("model_type", "; it may be llama, qwen2, qwen3, gemma3_text or gpt2");
        return outcome;
    }
    for (const char* key :
         {"quantization_config", "attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention",
          "add_cross_attention", "pruned_heads", "per_layer_config", "rope_interleaved", "is_encoder_decoder"})
        if (is_set(all[key])) all.refuse(key);
    if (!all.flag("is_causal", true)) all.refuse("is_causal");
    decoder_config config =
        named->second == decoder_family::gpt2 ? read_gpt2(all) : read_rotary_family(all, named->second);
    read_windows(all, config);
    if (!outcome) return outcome;
    return config;
}

} // namespace ingrain::detail
