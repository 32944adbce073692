/// WordPiece: the longest token that starts the word, then the longest that continues it, and so on. A word with a
/// part that no token covers is unknown as a whole.
#pragma once

#include <ingrain/text/tokenizer/unicode.hpp>
#include <ingrain/text/tokenizer/vocabulary.hpp>

namespace ingrain::detail::tokenizing {

struct word_piece_settings {
    std::string unknown = "[UNK]";
    std::string prefix = "##";      ///< Of the tokens that continue a word.
    std::size_t longest_word = 100; ///< In characters. A longer one is unknown.
};

class word_pieces {
public:
    static result<word_pieces> make(const word_piece_settings& settings, const vocabulary& words) {
        const token unknown = words.find(settings.unknown);
        if (unknown == no_token)
            return status(failure::invalid_argument, "the unk_token '", printable_name(settings.unknown),
                          "' is not in the vocabulary");
        return word_pieces(settings, unknown);
    }

    /// Fills `parts`, which starts empty.
    void encode(std::string_view word, const vocabulary& words, std::vector<word_part>& parts) const {
        const auto characters = std::count_if(word.begin(), word.end(), [](char b) { return !continues_character(b); });
        if (std::cmp_greater(characters, settings_.longest_word) || !cover(word, words, parts))
            parts.assign(1, {unknown_, static_cast<std::uint32_t>(word.size())});
    }

private:
    word_pieces(word_piece_settings settings, token unknown) : settings_(std::move(settings)), unknown_(unknown) {}

    bool cover(std::string_view word, const vocabulary& words, std::vector<word_part>& parts) const {
        std::string sought;
        for (std::size_t at = 0; at < word.size();) {
            const std::string_view prefix = at > 0 ? settings_.prefix : std::string_view();
            sought.assign(prefix).append(word.substr(at, words.longest()));
            token id = no_token;
            while (sought.size() > prefix.size() && (id = words.find(sought)) == no_token)
                sought.resize(previous_character(sought, sought.size()));
            if (id == no_token) return false;
            at += sought.size() - prefix.size();
            parts.push_back({id, static_cast<std::uint32_t>(at)});
        }
        return true;
    }

    word_piece_settings settings_;
    token unknown_;
};

} // namespace ingrain::detail::tokenizing
