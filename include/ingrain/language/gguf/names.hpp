/// What GGUF calls each family and each layer, and the order of its rows.
#pragma once

#include <ingrain/language/decoder_config.hpp>

#include <string>
#include <vector>

namespace ingrain::detail::gguf {

/// In the order of decoder_family.
inline constexpr std::string_view architectures[] = {"llama", "qwen2", "qwen3", "gemma3", "gpt2"};

constexpr std::string_view architecture_of(decoder_family family) {
    return architectures[static_cast<std::size_t>(family)];
}

/// A layer's names in transformers and in GGUF. A # stands for the number of a block.
using name_pair = std::array<std::string_view, 2>;

inline std::vector<name_pair> layer_names(decoder_family family) {
    if (family == decoder_family::gpt2)
        return {{"transformer.wte", "token_embd"},
                {"transformer.wpe", "position_embd"},
                {"transformer.ln_f", "output_norm"},
                {"lm_head", "output"},
                {"transformer.h.#.ln_1", "blk.#.attn_norm"},
                {"transformer.h.#.attn.c_attn", "blk.#.attn_qkv"},
                {"transformer.h.#.attn.c_proj", "blk.#.attn_output"},
                {"transformer.h.#.ln_2", "blk.#.ffn_norm"},
                {"transformer.h.#.mlp.c_fc", "blk.#.ffn_up"},
                {"transformer.h.#.mlp.c_proj", "blk.#.ffn_down"}};
    std::vector<name_pair> all{{"model.embed_tokens", "token_embd"},
                               {"model.norm", "output_norm"},
                               {"lm_head", "output"},
                               {"model.layers.#.input_layernorm", "blk.#.attn_norm"},
                               {"model.layers.#.self_attn.q_proj", "blk.#.attn_q"},
                               {"model.layers.#.self_attn.k_proj", "blk.#.attn_k"},
                               {"model.layers.#.self_attn.v_proj", "blk.#.attn_v"},
                               {"model.layers.#.self_attn.o_proj", "blk.#.attn_output"},
                               {"model.layers.#.self_attn.q_norm", "blk.#.attn_q_norm"},
                               {"model.layers.#.self_attn.k_norm", "blk.#.attn_k_norm"},
                               {"model.layers.#.mlp.gate_proj", "blk.#.ffn_gate"},
                               {"model.layers.#.mlp.up_proj", "blk.#.ffn_up"},
                               {"model.layers.#.mlp.down_proj", "blk.#.ffn_down"}};
    if (family == decoder_family::gemma3)
        all.insert(all.end(), {{"model.layers.#.post_attention_layernorm", "blk.#.post_attention_norm"},
                               {"model.layers.#.pre_feedforward_layernorm", "blk.#.ffn_norm"},
                               {"model.layers.#.post_feedforward_layernorm", "blk.#.post_ffw_norm"}});
    else
        all.push_back({"model.layers.#.post_attention_layernorm", "blk.#.ffn_norm"});
    return all;
}

/// A tensor's name in the spelling `to` of a name_pair, with its ending such as ".weight". Empty if it is none of this
/// family's.
inline std::string respelt(decoder_family family, std::string_view label, std::size_t to) {
    for (const name_pair& each : layer_names(family)) {
        const std::string_view from = each[1 - to];
        const std::size_t mark = std::min({from.find('#'), from.size(), label.size()});
        const std::string_view block = label.substr(mark, label.find_first_not_of("0123456789", mark) - mark);
        const auto numbered = [&](std::string_view pattern) {
            const std::size_t at = pattern.find('#');
            return at == pattern.npos ? std::string(pattern) : std::string(pattern).replace(at, 1, block);
        };
        if (const std::string layer = numbered(from); label.starts_with(layer + '.'))
            return numbered(each[to]).append(label.substr(layer.size()));
    }
    return {};
}

inline std::string name_in_transformers(decoder_family family, std::string_view label) {
    return respelt(family, label, 0);
}
inline std::string name_in_gguf(decoder_family family, std::string_view label) { return respelt(family, label, 1); }

/// The row of GGUF's weight that holds this one of transformers'. In Llama's queries and keys, the two halves of each
/// head alternate.
constexpr std::size_t row_in_gguf(const decoder_config& config, std::string_view layer, std::size_t row) {
    if (config.family != decoder_family::llama || !(layer.ends_with(".q_proj") || layer.ends_with(".k_proj")))
        return row;
    const auto width = static_cast<std::size_t>(config.head_width);
    const std::size_t at = row % width;
    return row - at + at % (width / 2) * 2 + at / (width / 2);
}

} // namespace ingrain::detail::gguf
