/// What tells one language model from another of its family.
#pragma once

#include <ingrain/language/rope.hpp>

#include <array>

namespace ingrain {

enum class decoder_family : std::uint8_t { llama, qwen2, qwen3, gemma3, gpt2 };

enum class decoder_activation : std::uint8_t { silu, gelu, gelu_tanh, relu };

/// How stored weights are arranged. In GGUF, the two halves of each of Llama's query and key heads alternate row by
/// row, Gemma's norms include their 1, and GPT-2's matrices are [units, inputs] like all others.
enum class decoder_layout : std::uint8_t { transformers, gguf };

struct decoder_config {
    static constexpr int most_layers = 256;

    decoder_family family = decoder_family::llama;
    int vocabulary = 0;
    int width = 0;
    int hidden = 0; ///< The width inside the feed-forward block.
    int layers = 0;
    int heads = 1;
    int key_heads = heads;
    int head_width = width / heads;
    int positions = 2048; ///< The most tokens in one text.
    bool tied = false;    ///< Whether the head is the embedding.
    decoder_activation activation = decoder_activation::silu;
    double epsilon = 1e-6;
    bool attention_bias = false;
    bool feed_forward_bias = false;
    double attention_scale = 0;  ///< 0 is 1 / sqrt(head_width).
    bool scale_by_layer = false; ///< Whether layer i divides that by i + 1.
    rope_options rope{};
    std::array<int, most_layers> windows{}; ///< Each layer's sliding window, or 0.
    rope_options window_rope{};             ///< Gemma's, for the layers that have one.
    decoder_layout layout = decoder_layout::transformers;
};

} // namespace ingrain
