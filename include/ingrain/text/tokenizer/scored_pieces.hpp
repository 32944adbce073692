/// SentencePiece's byte-pair encoding: a word starts as characters, and the neighbours that spell the token with the
/// highest score are joined, from the left, until none spell one.
#pragma once

#include <ingrain/text/tokenizer/byte_pairs.hpp>

namespace ingrain::detail::tokenizing {

struct scored_pieces {
    std::vector<float> scores; ///< One for each id, and none is NaN.
    token unknown = no_token; ///< For a character that has no token and no fallback bytes. Without it, that is dropped.

    /// Fills `parts`, which starts empty, in O(n log n).
    void encode(std::string_view word, const vocabulary& words, std::vector<word_part>& parts) const {
        const auto size = static_cast<std::uint32_t>(word.size());
        std::vector<symbol> symbols(word.size());
        std::vector<offer> queue;
        const auto consider = [&](std::uint32_t begin) {
            if (begin == size || symbols[begin].end == size) return;
            const std::uint32_t end = symbols[symbols[begin].end].end;
            const token id = end - begin > words.longest() ? no_token : words.find(word.substr(begin, end - begin));
            if (id == no_token) return;
            queue.push_back({scores[static_cast<std::size_t>(id)], begin, end});
            std::push_heap(queue.begin(), queue.end());
        };
        for (std::uint32_t at = 0, previous = size; at < size; previous = std::exchange(at, symbols[at].end)) {
            symbols[at] = {previous, at + static_cast<std::uint32_t>(character_at(word, at).size)};
            consider(previous);
        }
        while (!queue.empty()) {
            std::pop_heap(queue.begin(), queue.end());
            const offer best = queue.back();
            queue.pop_back();
            symbol& left = symbols[best.begin];
            if (left.end == 0 || left.end == size || symbols[left.end].end != best.end) continue;
            symbols[std::exchange(left.end, best.end)].end = 0;
            if (best.end < size) symbols[best.end].previous = best.begin;
            consider(left.previous);
            consider(best.begin);
        }
        for (std::uint32_t at = 0; at < size; at = symbols[at].end)
            spell(word.substr(at, symbols[at].end - at), at, words, parts);
    }

private:
    /// At the byte where it begins. One that was joined to its left has an end of 0.
    struct symbol {
        std::uint32_t previous = 0, end = 0;
    };
    struct offer {
        float score;
        std::uint32_t begin, end;

        bool operator<(const offer& other) const {
            return score != other.score ? score < other.score : begin > other.begin;
        }
    };

    void spell(std::string_view letters, std::uint32_t begin, const vocabulary& words,
               std::vector<word_part>& parts) const {
        const std::uint32_t end = begin + static_cast<std::uint32_t>(letters.size());
        if (const token id = words.find(letters); id != no_token) return parts.push_back({id, end});
        const std::size_t before = parts.size();
        for (const char byte : letters) {
            const token id = words.find(fallback_spelling(static_cast<unsigned char>(byte)));
            if (id == no_token) {
                parts.resize(before);
                if (unknown != no_token) parts.push_back({unknown, end});
                return;
            }
            parts.push_back({id, ++begin});
        }
    }
};

} // namespace ingrain::detail::tokenizing
