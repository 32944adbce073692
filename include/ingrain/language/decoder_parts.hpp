/// The layers that the families are written in. Examples lie end to end along the batch axis, so every tensor is
/// [tokens, ...] and nothing is padded.
#pragma once

#include <ingrain/language/decoder_config.hpp>

namespace ingrain {

/// Where a decoder's weights come from, and which of its linear layers LoRA adapts.
template <class Source>
concept decoder_source = requires(Source& source, graph& g, const name& label, const shape& extents) {
    { source.weight(g, label, extents, init::zeros) } -> std::same_as<tensor>;
    { source.lora_for(label, 1, 1) } -> std::same_as<lora_options>;
};

namespace detail {

/// As in peft, a target is a layer's whole name or what follows one of its dots.
constexpr bool is_target(std::string_view target, std::string_view layer) {
    return layer == target || (layer.ends_with(target) && layer[layer.size() - target.size() - 1] == '.');
}

/// Of a list with commas. An empty one stands for all.
constexpr bool is_among_targets(std::string_view targets, std::string_view layer) {
    bool found = targets.empty();
    while (!targets.empty() && !found) found = is_target(take_pattern(targets), layer);
    return found;
}

} // namespace detail

/// Makes each weight a parameter under its name in transformers, for either executor. With LoRA they are frozen.
struct own_weights {
    lora_options lora{};
    std::string_view targets{}; ///< Such as "q_proj,v_proj". By default all linear layers but the head.

    constexpr tensor weight(graph& g, const name& label, const shape& extents, const initializer& start) const {
        const tensor made = g.parameter(label, extents, start);
        if (made && lora.rank > 0) g.freeze(made);
        return made;
    }
    constexpr lora_options lora_for(const name& layer, int /*inputs*/, int /*units*/) const {
        return detail::is_among_targets(targets, layer) ? lora : lora_options{};
    }
};

template <decoder_source Source> struct decoder_parts {
    const decoder_config& config;
    Source& source;
    tensor positions;
    int cache = 0; ///< If positive, attention keeps the keys and values of this many tokens from call to call.

    constexpr tensor weight(const name& label, const shape& extents,
                            const initializer& start = init::normal(0, 0.02)) const {
        return source.weight(positions.graph(), label, extents, start);
    }
    constexpr tensor table(const name& label, int entries) const {
        return weight({label, ".weight"}, {entries, config.width});
    }

    constexpr bool is_gguf() const { return config.layout == decoder_layout::gguf; }

    /// transformers stores GPT-2's weights as [inputs, units]. Units that `alternate` are put in transformers' order
    /// before LoRA adds to them, so that adapters and checkpoints do not depend on the layout.
    constexpr tensor linear(tensor x, const name& label, int units, bool biased, bool alternate = false) const {
        const graph::layer scope(x.graph(), "linear", label);
        const int inputs = x.extent(-1);
        tensor y = config.family == decoder_family::gpt2 && !is_gguf()
                       ? matmul(x, weight({label, ".weight"}, {inputs, units}))
                       : dense(x, weight({label, ".weight"}, {units, inputs}));
        if (biased) y = y + weight({label, ".bias"}, {units}, init::zeros);
        if (alternate) y = flatten(transpose(reshape(y, {batch, -1, config.head_width / 2, 2}), {0, 1, 3, 2}));
        return lora(x, y, label, source.lora_for(label, inputs, units));
    }

    /// Over the last axis. transformers stores Gemma's weights less 1.
    constexpr tensor norm(tensor x, const name& label) const {
        const shape each{x.extent(-1)};
        const bool centred = config.family == decoder_family::gemma3 && !is_gguf();
        const tensor gain = weight({label, ".weight"}, each, centred ? init::zeros : init::ones);
        if (config.family != decoder_family::gpt2)
            return rms_norm(x, label, {.epsilon = config.epsilon, .affine = false}) * (centred ? gain + 1 : gain);
        return layer_norm(x, label, {.epsilon = config.epsilon, .affine = false}) * gain +
               weight({label, ".bias"}, each, init::zeros);
    }

    constexpr tensor activation(tensor x) const {
        switch (config.activation) {
        case decoder_activation::silu: return silu(x);
        case decoder_activation::gelu: return gelu(x);
        case decoder_activation::gelu_tanh: return gelu_tanh(x);
        default: return relu(x);
        }
    }

    constexpr tensor gated_feed_forward(tensor x, const name& label) const {
        const tensor gate = linear(x, {label, ".gate_proj"}, config.hidden, config.feed_forward_bias);
        const tensor up = linear(x, {label, ".up_proj"}, config.hidden, config.feed_forward_bias);
        const tensor gated = config.activation == decoder_activation::silu        ? swiglu(gate, up)
                             : config.activation == decoder_activation::gelu_tanh ? geglu_tanh(gate, up)
                                                                                  : activation(gate) * up;
        return linear(gated, {label, ".down_proj"}, config.width, config.feed_forward_bias);
    }

    constexpr tensor by_heads(tensor x) const { return reshape(x, {batch, -1, config.head_width}); }

    /// Takes tensors that are by heads, and joins the heads of its result.
    constexpr tensor attend(tensor query, tensor key, tensor value, const name& label, int layer) const {
        const double scale =
            config.attention_scale != 0 ? config.attention_scale : 1 / detail::square_root(config.head_width);
        const token_attention_options options{.window = config.windows[static_cast<std::size_t>(layer)],
                                              .scale = config.scale_by_layer ? scale / (layer + 1) : scale};
        return flatten(cache > 0 ? cached_attention(query, key, value, positions, label, cache, options)
                                 : packed_attention(query, key, value, positions, options));
    }

    /// Qwen2 has biases on all but its last layer. Qwen3 and Gemma normalise each head's queries and keys.
    constexpr tensor rotary_attention(tensor x, const name& label, int layer, const rope_angles& angles) const {
        const bool biased = config.attention_bias || config.family == decoder_family::qwen2;
        const bool normalises = config.family == decoder_family::qwen3 || config.family == decoder_family::gemma3;
        const auto project = [&](std::string_view which, int heads) {
            const bool alternate = is_gguf() && config.family == decoder_family::llama && which != "v";
            return by_heads(linear(x, {label, ".", which, "_proj"}, heads * config.head_width, biased, alternate));
        };
        const auto turned = [&](std::string_view which, int heads) {
            const tensor y = project(which, heads);
            return rotary(normalises ? norm(y, {label, ".", which, "_norm"}) : y, angles.cos, angles.sin);
        };
        const tensor query = turned("q", config.heads), key = turned("k", config.key_heads);
        return linear(attend(query, key, project("v", config.key_heads), label, layer), {label, ".o_proj"},
                      config.width, config.attention_bias);
    }
};

} // namespace ingrain
