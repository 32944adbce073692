/// Byte-pair encoding: a word starts as characters, and the neighbours whose merge ranks first are joined, from the
/// left, until none is listed.
#pragma once

#include <ingrain/text/tokenizer/unicode.hpp>
#include <ingrain/text/tokenizer/vocabulary.hpp>

#include <array>
#include <functional>

namespace ingrain::detail::tokenizing {

/// Pairs of spellings, the first rank first.
class merge_list {
public:
    /// A left half, or the right half that follows it.
    void add_half(std::string_view spelling) {
        letters_ += spelling;
        ends_.push_back(static_cast<std::uint32_t>(letters_.size()));
    }

    std::size_t halves() const { return ends_.size() - 1; }
    /// `count` halves from `first`, joined.
    std::string_view spelling(std::size_t first, std::size_t count) const {
        return std::string_view(letters_).substr(ends_[first], ends_[first + count] - ends_[first]);
    }

private:
    std::string letters_;
    std::vector<std::uint32_t> ends_{0};
};

/// Such as <0xE2>.
inline text<8> fallback_spelling(std::size_t byte) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    return {"<0x", digits[byte / 16], digits[byte % 16], ">"};
}

struct byte_pair_settings {
    merge_list merges;
    std::optional<std::string> unknown; ///< Without it, a character that cannot be spelled is dropped.
    bool fuse_unknown = false;
    bool byte_fallback = false; ///< Spells a missing character as <0xE2><0x82><0xAC>.
    bool ignore_merges = false; ///< A word that is in the vocabulary is one token.
};

class byte_pairs {
public:
    /// One thread's, kept from word to word.
    struct scratch {
        struct link {
            std::uint32_t previous, next;
        };
        std::vector<link> links;
        std::vector<std::uint64_t> queue; ///< A heap of ranks, each above the position of its left half.
    };

    static result<byte_pairs> make(const byte_pair_settings& settings, const vocabulary& words) {
        byte_pairs model;
        model.fuse_unknown_ = settings.fuse_unknown;
        model.ignore_merges_ = settings.ignore_merges;
        if (settings.unknown && (model.unknown_ = words.find(*settings.unknown)) == no_token)
            return status(failure::invalid_argument, "the unk_token '", printable_name(*settings.unknown),
                          "' is not in the vocabulary");
        for (std::size_t code = 0; code < model.letters_.size(); ++code)
            model.letters_[code] = words.find(spelled(static_cast<code_point>(code)));
        for (std::size_t byte = 0; byte < 256; ++byte)
            model.bytes_[byte] = settings.byte_fallback ? words.find(fallback_spelling(byte)) : no_token;
        if (status ranked = model.rank_merges(settings.merges, words); !ranked) return ranked;
        return model;
    }

    /// Fills `parts`, which starts empty, in O(n log n).
    void encode(std::string_view word, const vocabulary& words, scratch& work, std::vector<word_part>& parts) const {
        if (const token whole = ignore_merges_ ? words.find(word) : no_token; whole != no_token)
            return parts.push_back({whole, static_cast<std::uint32_t>(word.size())});
        spell(word, words, parts);
        if (parts.size() > 1) merge(parts, work);
    }

private:
    struct pair {
        token left, right, merged;
    };

    status rank_merges(const merge_list& list, const vocabulary& words) {
        const std::size_t count = list.halves() / 2;
        merges_.reserve(count);
        ranks_ = hash_index(count);
        for (std::size_t rank = 0; rank < count; ++rank) {
            const std::array spellings{list.spelling(2 * rank, 1), list.spelling(2 * rank + 1, 1),
                                       list.spelling(2 * rank, 2)};
            std::array<token, 3> ids{};
            for (std::size_t which = 0; which < 3; ++which)
                if ((ids[which] = words.find(spellings[which])) == no_token)
                    return status(failure::invalid_argument, "merge ", rank, " needs the token '",
                                  printable_name(spellings[which]), "', which is not in the vocabulary");
            merges_.push_back({ids[0], ids[1], ids[2]});
            ranks_[slot_of(ids[0], ids[1])] = static_cast<std::int32_t>(rank);
        }
        return {};
    }

    std::size_t slot_of(token left, token right) const {
        return ranks_.slot_of(
            static_cast<std::uint64_t>(left) << 32U | static_cast<std::uint64_t>(right),
            [&](std::size_t rank) { return merges_[rank].left == left && merges_[rank].right == right; });
    }

    /// As in Hugging Face's tokenizers, an unknown token waits for the next known character, even past bytes.
    void spell(std::string_view word, const vocabulary& words, std::vector<word_part>& parts) const {
        bool unknown_waits = false;
        const auto add = [&](token id, std::size_t end) { parts.push_back({id, static_cast<std::uint32_t>(end)}); };
        const auto has_byte = [&](char byte) { return bytes_[static_cast<unsigned char>(byte)] != no_token; };
        for (std::size_t at = 0; at < word.size();) {
            const character next = character_at(word, at);
            const std::string_view letter = word.substr(at, next.size);
            const auto code = static_cast<std::size_t>(next.code);
            if (const token id = code < letters_.size() ? letters_[code] : words.find(letter); id != no_token) {
                if (std::exchange(unknown_waits, false)) add(unknown_, at);
                add(id, at + next.size);
            } else if (std::all_of(letter.begin(), letter.end(), has_byte)) {
                for (std::size_t byte = 0; byte < next.size; ++byte) add(bytes_[byte_at(letter, byte)], at + byte + 1);
            } else if (unknown_ != no_token) {
                if (std::exchange(unknown_waits, true) && !fuse_unknown_) add(unknown_, at);
            }
            at += next.size;
        }
        if (unknown_waits) add(unknown_, word.size());
    }

    /// The left half of a merge becomes the result. Entries of the queue that this outdates are dropped in their turn.
    void merge(std::vector<word_part>& parts, scratch& work) const {
        const auto count = static_cast<std::uint32_t>(parts.size());
        const auto offer = [&](std::uint32_t left, std::uint32_t right) {
            if (left >= count || right >= count) return;
            const std::int32_t rank = ranks_[slot_of(parts[left].id, parts[right].id)];
            if (rank == hash_index::vacant) return;
            work.queue.push_back(static_cast<std::uint64_t>(rank) << 32U | left);
            std::push_heap(work.queue.begin(), work.queue.end(), std::greater{});
        };
        work.links.resize(count);
        for (std::uint32_t at = 0; at < count; ++at) {
            work.links[at] = {at > 0 ? at - 1 : count, at + 1};
            offer(at, at + 1);
        }
        while (!work.queue.empty()) {
            std::pop_heap(work.queue.begin(), work.queue.end(), std::greater{});
            const pair& best = merges_[static_cast<std::size_t>(work.queue.back() >> 32U)];
            const auto left = static_cast<std::uint32_t>(work.queue.back());
            work.queue.pop_back();
            const std::uint32_t right = work.links[left].next;
            if (parts[left].id != best.left || right == count || parts[right].id != best.right) continue;
            parts[left] = {best.merged, parts[right].end};
            parts[right].id = no_token;
            const std::uint32_t after = work.links[left].next = work.links[right].next;
            if (after < count) work.links[after].previous = left;
            offer(work.links[left].previous, left);
            offer(left, after);
        }
        std::erase_if(parts, [](const word_part& part) { return part.id == no_token; });
    }

    std::vector<pair> merges_;
    hash_index ranks_;
    std::array<token, 0x144> letters_{}; ///< By code point, as far as the letters that stand for bytes go.
    std::array<token, 256> bytes_{};
    token unknown_ = no_token;
    bool fuse_unknown_ = false, ignore_merges_ = false;
};

} // namespace ingrain::detail::tokenizing
