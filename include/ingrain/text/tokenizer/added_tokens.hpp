/// Tokens that are found in the text before the model sees it, such as <|im_start|>.
#pragma once

#include <ingrain/text/tokenizer/piece.hpp>
#include <ingrain/text/tokenizer/regex.hpp>
#include <ingrain/text/tokenizer/vocabulary.hpp>

#include <array>
#include <tuple>

namespace ingrain::detail::tokenizing {

struct added_token {
    std::string content;
    bool special = false;     ///< Decoding can skip it.
    bool normalized = false;  ///< Sought after the normaliser, and not before.
    bool single_word = false; ///< Not found next to a character of a word.
    bool lstrip = false;      ///< Takes the white space on its left with it.
    bool rstrip = false;

    bool operator==(const added_token&) const = default;
};

/// Finds the leftmost of a set of tokens, and of those the longest.
class token_finder {
public:
    struct entry {
        added_token sought;
        token id = no_token;
        bool passed_over = false; ///< Left in the text for the model.
    };

    token_finder() = default;
    /// No content is empty. `word` matches a character of a word.
    token_finder(std::vector<entry> entries, const regex& word) : entries_(std::move(entries)), word_(word) {
        std::sort(entries_.begin(), entries_.end(), [](const entry& a, const entry& b) {
            return std::tie(a.sought.content, a.id) < std::tie(b.sought.content, b.id);
        });
        for (const entry& each : entries_) starts_[byte_at(each.sought.content, 0)] = true;
    }

    /// Calls `on_text(piece)` and `on_token(id, origin)` in the order of the text.
    template <std::invocable<const piece&> OnText, std::invocable<token, origin> OnToken>
    void split(const piece& in, searcher& search, const OnText& on_text, const OnToken& on_token) const {
        const std::string_view letters = in.letters;
        std::size_t done = 0, spaces_end = 0;
        for (std::size_t at = entries_.empty() ? letters.size() : 0; at < letters.size();) {
            const entry* const found = starts_[byte_at(letters, at)] ? longest_at(letters.substr(at)) : nullptr;
            if (found == nullptr) {
                ++at;
                continue;
            }
            std::size_t begin = at, end = at += found->sought.content.size();
            if (found->passed_over || (found->sought.single_word && touches_word(letters, begin, end, search)))
                continue;
            if (found->sought.lstrip) begin = before_spaces(letters, std::max(begin, done), done);
            if (found->sought.rstrip) end = spaces_end = after_spaces(letters, std::max(end, spaces_end));
            if (done < begin) on_text(in.part(done, begin));
            if (begin < end) on_token(found->id, in.origin_of(begin, end));
            done = end;
        }
        if (done < letters.size()) on_text(in.part(done, letters.size()));
    }

private:
    /// Narrows the sorted entries byte by byte, as a trie would.
    const entry* longest_at(std::string_view letters) const {
        const entry* longest = nullptr;
        auto first = entries_.begin(), last = entries_.end();
        for (std::size_t depth = 0; depth < letters.size() && first != last; ++depth) {
            const int byte = byte_at(letters, depth);
            const auto byte_of = [&](const entry& each) {
                return depth < each.sought.content.size() ? int{byte_at(each.sought.content, depth)} : -1;
            };
            first = std::partition_point(first, last, [&](const entry& each) { return byte_of(each) < byte; });
            last = std::partition_point(first, last, [&](const entry& each) { return byte_of(each) == byte; });
            if (first != last && first->sought.content.size() == depth + 1) longest = &*first;
        }
        return longest;
    }

    bool touches_word(std::string_view letters, std::size_t begin, std::size_t end, searcher& search) const {
        const auto is_word = [&](std::size_t at) {
            return word_ && search.contains(*word_, letters.substr(at, character_at(letters, at).size));
        };
        return (begin > 0 && is_word(previous_character(letters, begin))) || (end < letters.size() && is_word(end));
    }

    static std::size_t before_spaces(std::string_view letters, std::size_t at, std::size_t least) {
        while (at > least && is_space(character_at(letters, previous_character(letters, at)).code))
            at = previous_character(letters, at);
        return at;
    }

    static std::size_t after_spaces(std::string_view letters, std::size_t at) {
        while (at < letters.size() && is_space(character_at(letters, at).code)) at += character_at(letters, at).size;
        return at;
    }

    std::vector<entry> entries_;
    std::array<bool, 256> starts_{};
    std::optional<regex> word_;
};

} // namespace ingrain::detail::tokenizing
