/// The families of language models, as functions over the builders. They serve both executors.
#pragma once

#include <ingrain/language/decoder_parts.hpp>

namespace ingrain {

/// The logits are dense(states, head).
struct decoder_output {
    tensor states; ///< [tokens, width].
    tensor head;   ///< [vocabulary, width].
};

namespace detail {

template <decoder_source Source>
constexpr decoder_output with_head(const decoder_parts<Source>& parts, tensor states, tensor embedding) {
    return {states, parts.config.tied ? embedding : parts.table("lm_head", parts.config.vocabulary)};
}

} // namespace detail

/// Llama, Qwen2 and Qwen3.
template <decoder_source Source> constexpr decoder_output llama(tensor ids, const decoder_parts<Source>& parts) {
    const decoder_config& config = parts.config;
    const rope_angles angles = angles_at(parts.positions, "model.rope", config.head_width, config.rope);
    const tensor embedding = parts.table("model.embed_tokens", config.vocabulary);
    tensor x = gather(embedding, ids);
    for (int layer = 0; layer < config.layers; ++layer) {
        const name at{"model.layers.", layer, "."};
        x = x + parts.rotary_attention(parts.norm(x, {at, "input_layernorm"}), {at, "self_attn"}, layer, angles);
        x = x + parts.gated_feed_forward(parts.norm(x, {at, "post_attention_layernorm"}), {at, "mlp"});
    }
    return detail::with_head(parts, parts.norm(x, "model.norm"), embedding);
}

template <decoder_source Source> constexpr decoder_output gemma3(tensor ids, const decoder_parts<Source>& parts) {
    const decoder_config& config = parts.config;
    const rope_angles far = angles_at(parts.positions, "model.rope", config.head_width, config.rope);
    const rope_angles near = angles_at(parts.positions, "model.window_rope", config.head_width, config.window_rope);
    const tensor embedding = parts.table("model.embed_tokens", config.vocabulary);
    tensor x = gather(embedding, ids) * detail::square_root(config.width);
    for (int layer = 0; layer < config.layers; ++layer) {
        const name at{"model.layers.", layer, "."};
        const rope_angles& angles = config.windows[static_cast<std::size_t>(layer)] > 0 ? near : far;
        tensor y = parts.rotary_attention(parts.norm(x, {at, "input_layernorm"}), {at, "self_attn"}, layer, angles);
        x = x + parts.norm(y, {at, "post_attention_layernorm"});
        y = parts.gated_feed_forward(parts.norm(x, {at, "pre_feedforward_layernorm"}), {at, "mlp"});
        x = x + parts.norm(y, {at, "post_feedforward_layernorm"});
    }
    return detail::with_head(parts, parts.norm(x, "model.norm"), embedding);
}

template <decoder_source Source> constexpr decoder_output gpt2(tensor ids, const decoder_parts<Source>& parts) {
    const decoder_config& config = parts.config;
    const tensor embedding = parts.table("transformer.wte", config.vocabulary);
    tensor x = gather(parts.table("transformer.wpe", config.positions), parts.positions);
    x = x + gather(embedding, ids);
    for (int layer = 0; layer < config.layers; ++layer) {
        const name at{"transformer.h.", layer, "."};
        tensor_list qkv =
            chunk(parts.linear(parts.norm(x, {at, "ln_1"}), {at, "attn.c_attn"}, 3 * config.width, true), 3);
        for (tensor& each : qkv) each = parts.by_heads(each);
        x = x + parts.linear(parts.attend(qkv[0], qkv[1], qkv[2], {at, "attn"}, layer), {at, "attn.c_proj"},
                             config.width, true);
        const tensor wide = parts.linear(parts.norm(x, {at, "ln_2"}), {at, "mlp.c_fc"}, config.hidden, true);
        x = x + parts.linear(parts.activation(wide), {at, "mlp.c_proj"}, config.width, true);
    }
    return detail::with_head(parts, parts.norm(x, "transformer.ln_f"), embedding);
}

/// Declares the integer inputs `ids` and `positions`, both [tokens], and builds the family that `config` names.
template <decoder_source Source>
constexpr decoder_output decoder(graph& g, const decoder_config& config, Source&& source, int cache = 0) {
    const tensor ids = g.input("ids", {batch}, dtype::integer);
    const decoder_parts<Source> parts{config, source, g.input("positions", {batch}, dtype::integer), cache};
    if (!g.require(0 < config.layers && config.layers <= decoder_config::most_layers, "a decoder has 1 to ",
                   decoder_config::most_layers, " layers, not ", config.layers))
        return {g.nothing(), g.nothing()};
    if (config.family == decoder_family::gpt2) return gpt2(ids, parts);
    return config.family == decoder_family::gemma3 ? gemma3(ids, parts) : llama(ids, parts);
}

/// A whole model to train, with its own loss. The target `next` [tokens] holds the token that follows each, or
/// padding_label, and the output `states` is what the head takes.
template <decoder_source Source = own_weights>
constexpr void build_next_token_model(graph& g, const decoder_config& config, Source&& source = {}) {
    const auto [states, head] = decoder(g, config, source);
    g.output("states", states);
    g.loss("next", head_cross_entropy(states, head, g.target("next", {{batch}, dtype::integer})));
}

} // namespace ingrain
