/// A model's tokens and their spellings, in flat tables.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#include <bit>

namespace ingrain {

using token = std::int32_t;

namespace detail::tokenizing {

inline constexpr token no_token = -1;
/// Ids index tables, so a file cannot claim just any. The largest vocabularies in use have a sixteenth of this.
inline constexpr token most_tokens = 1 << 22;

/// An open-addressed table of numbers that stand for keys held elsewhere. At most half of it is in use.
class hash_index {
public:
    static constexpr std::int32_t vacant = -1;

    explicit hash_index(std::size_t count = 0)
        : slots_(std::bit_ceil(2 * count + 2), vacant), shift_(64 - std::countr_zero(slots_.size())) {}

    /// The slot of the number that `is_key` accepts, or else the vacant one where it belongs.
    template <std::predicate<std::size_t> IsKey> std::size_t slot_of(std::uint64_t hashed, const IsKey& is_key) const {
        auto slot = static_cast<std::size_t>(hashed * 0x9E3779B97F4A7C15U >> shift_);
        while (slots_[slot] != vacant && !is_key(static_cast<std::size_t>(slots_[slot])))
            slot = (slot + 1) & (slots_.size() - 1);
        return slot;
    }
    std::int32_t operator[](std::size_t slot) const { return slots_[slot]; }
    std::int32_t& operator[](std::size_t slot) { return slots_[slot]; }

private:
    std::vector<std::int32_t> slots_;
    int shift_;
};

/// Filled by `add`, in any order, and searched after `seal`.
class vocabulary {
public:
    status add(std::string_view spelling, std::uint64_t id) {
        if (id >= most_tokens)
            return status(failure::invalid_argument, "the token '", printable_name(spelling), "' has the id ", id,
                          "; the limit is ", most_tokens - 1);
        if (spelling.size() >= absent - letters_.size())
            return status(failure::invalid_argument, "the vocabulary has more than 4 GiB of text");
        const auto at = static_cast<std::size_t>(id);
        if (at >= entries_.size()) entries_.resize(at + 1);
        if (entries_[at].begin != absent)
            return status(failure::invalid_argument, "the tokens '", printable_name(text_at(at)), "' and '",
                          printable_name(spelling), "' both have the id ", id);
        entries_[at] = {static_cast<std::uint32_t>(letters_.size()), static_cast<std::uint32_t>(spelling.size())};
        letters_ += spelling;
        longest_ = std::max(longest_, spelling.size());
        ++count_;
        return {};
    }

    status seal() {
        letters_.shrink_to_fit();
        entries_.shrink_to_fit();
        index_ = hash_index(count_);
        for (std::size_t id = 0; id < entries_.size(); ++id) {
            if (entries_[id].begin == absent) continue;
            token& slot = index_[slot_of(text_at(id))];
            if (slot != no_token)
                return status(failure::invalid_argument, "the token '", printable_name(text_at(id)), "' has two ids, ",
                              slot, " and ", id);
            slot = static_cast<token>(id);
        }
        return {};
    }

    /// Or no_token.
    token find(std::string_view spelling) const { return index_[slot_of(spelling)]; }

    bool has(token id) const {
        return id >= 0 && std::cmp_less(id, entries_.size()) && entries_[static_cast<std::size_t>(id)].begin != absent;
    }
    std::string_view text_of(token id) const { return has(id) ? text_at(static_cast<std::size_t>(id)) : ""; }

    std::size_t count() const { return count_; }
    /// One more than the highest id.
    std::size_t extent() const { return entries_.size(); }
    /// In bytes.
    std::size_t longest() const { return longest_; }

private:
    static constexpr std::uint32_t absent = UINT32_MAX;
    struct entry {
        std::uint32_t begin = absent, size = 0;
    };

    std::string_view text_at(std::size_t id) const { return {letters_.data() + entries_[id].begin, entries_[id].size}; }
    std::size_t slot_of(std::string_view spelling) const {
        return index_.slot_of(hash(spelling), [&](std::size_t id) { return text_at(id) == spelling; });
    }

    std::string letters_;
    std::vector<entry> entries_;
    hash_index index_;
    std::size_t count_ = 0, longest_ = 0;
};

/// A token of a word, which starts where the one before it ends.
struct word_part {
    token id = no_token;
    std::uint32_t end = 0;
};

} // namespace detail::tokenizing
} // namespace ingrain
