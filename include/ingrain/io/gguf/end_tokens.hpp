/// The tokens that end a text or a turn.
#pragma once

#include <ingrain/io/gguf/reader.hpp>

namespace ingrain::detail::gguf {

/// A file has room for one eos, where a model may have several. So llama.cpp knows the others by their spelling.
inline std::vector<std::int32_t> end_tokens(const file& source) {
    constexpr std::string_view spellings[] = {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>",
                                              "<|im_end|>",    "<|end|>",         "<eos>",      "<end_of_turn>"};
    std::vector<std::int32_t> ids;
    const value* const tokens = source.find("tokenizer.ggml.tokens");
    if (tokens == nullptr || !tokens->is_list_of(kind::string)) return ids;
    std::vector<std::uint64_t> named;
    for (const char* key :
         {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"})
        if (const value* const given = source.find(key); given != nullptr && given->as_json().is_number_unsigned())
            named.push_back(given->as_json().get<std::uint64_t>());
    cursor in(tokens->elements);
    for (std::size_t id = 0; id < tokens->count; ++id)
        if (std::ranges::count(spellings, in.string()) > 0 || std::ranges::count(named, id) > 0)
            ids.push_back(static_cast<std::int32_t>(id));
    return ids;
}

} // namespace ingrain::detail::gguf
