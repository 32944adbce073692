/// What the names in a GGUF file's tokenizer.ggml.pre stand for: how a text is cut before byte-level BPE.
#pragma once

#include <ingrain/text/tokenizer/word_patterns.hpp>

#include <array>

namespace ingrain::detail::tokenizing {

struct gguf_splits {
    std::string_view names;                   ///< Each between spaces.
    std::array<std::string_view, 4> patterns; ///< In Oniguruma's syntax. Each cuts up what the last one left.
    bool whole_words = false;                 ///< A word that is in the vocabulary is one token.
    bool adds_bos = false;                    ///< Unless the file says otherwise.
};

inline constexpr gguf_splits known_splits[] = {
    {" gpt-2 phi-2 olmo ", {gpt2_words}},
    {" smollm starcoder refact minerva-7b ", {R"(\p{N})", gpt2_words}},
    {" llama-bpe llama3 llama-v3 falcon3 ", {llama3_words}, true, true},
    {" smaug-bpe dbrx ", {llama3_words}},
    {" qwen2 deepseek-r1-qwen megrez ", {qwen2_words}},
    {" tekken pixtral ", {tekken_words}, true, true},
    {" default ", {R"([\p{P}$+<=>^~|]+)", gpt2_words, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
};

} // namespace ingrain::detail::tokenizing
