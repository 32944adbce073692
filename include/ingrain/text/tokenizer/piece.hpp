/// Text on its way through a tokenizer, which remembers where each of its bytes came from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingrain::detail::tokenizing {

/// Bytes [begin, end) of the caller's text.
struct origin {
    std::uint32_t begin = 0, end = 0;
};

/// A view of valid UTF-8: of the caller's text, or of a `rewritten`.
struct piece {
    std::string_view letters;
    const origin* origins = nullptr; ///< One for each byte, or null in the caller's text,
    std::size_t offset = 0;          ///< where the piece starts at this byte.

    piece part(std::size_t begin, std::size_t end) const {
        return {letters.substr(begin, end - begin), origins == nullptr ? nullptr : origins + begin, offset + begin};
    }

    /// Of a piece that is not empty. An empty range takes the origin of the byte before it, or else of the first.
    origin origin_of(std::size_t begin, std::size_t end) const {
        if (begin == end) begin > 0 ? --begin : ++end;
        if (origins != nullptr) return {origins[begin].begin, origins[end - 1].end};
        return {static_cast<std::uint32_t>(offset + begin), static_cast<std::uint32_t>(offset + end)};
    }
};

class rewritten {
public:
    void clear() {
        letters_.clear();
        origins_.clear();
    }

    void append(std::string_view letters, origin from) {
        for (const char byte : letters) {
            letters_.push_back(byte);
            origins_.push_back(from);
        }
    }

    void append(const piece& kept) {
        letters_ += kept.letters;
        for (std::size_t at = 0; at < kept.letters.size(); ++at) origins_.push_back(kept.origin_of(at, at + 1));
    }

    /// Valid until the next change.
    piece view() const { return {letters_, origins_.data()}; }

private:
    std::string letters_;
    std::vector<origin> origins_;
};

} // namespace ingrain::detail::tokenizing
