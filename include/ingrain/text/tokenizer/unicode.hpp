/// UTF-8, one character at a time. Needs utf8proc.
#pragma once

#include <utf8proc.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ingrain::detail::tokenizing {

using code_point = std::int32_t;

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct character {
    code_point code = -1;
    std::size_t size = 0; ///< In bytes; 0 where they are not UTF-8.
};

inline unsigned char byte_at(std::string_view bytes, std::size_t at) { return static_cast<unsigned char>(bytes[at]); }
inline bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The character that starts at `at`, which is before the end.
inline character character_at(std::string_view bytes, std::size_t at) {
    if (byte_at(bytes, at) < 0x80) return {byte_at(bytes, at), 1};
    code_point code = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data() + at),
                                       static_cast<utf8proc_ssize_t>(bytes.size() - at), &code);
    return size > 0 ? character{code, static_cast<std::size_t>(size)} : character{};
}

/// Where the character that ends at `end` starts, in valid UTF-8.
inline std::size_t previous_character(std::string_view letters, std::size_t end) {
    do --end;
    while (end > 0 && continues_character(letters[end]));
    return end;
}

/// The length of the longest prefix that is UTF-8.
inline std::size_t valid_prefix(std::string_view bytes) {
    std::size_t at = 0;
    while (at < bytes.size()) {
        const std::size_t size = character_at(bytes, at).size;
        if (size == 0) break;
        at += size;
    }
    return at;
}

/// Of bytes that do not start with a character, how many could still become the start of one.
inline std::size_t unfinished_prefix(std::string_view bytes) {
    std::size_t count = 0;
    // The second byte's range depends on the first, but always includes one of these.
    const auto completes = [&](char filler) {
        std::string completed(bytes.substr(0, count + 1));
        completed.resize(4, filler);
        return character_at(completed, 0).size > count + 1;
    };
    while (count < bytes.size() && count < 3 && (completes('\x80') || completes('\xBF'))) ++count;
    return count;
}

/// The bytes of one character.
class spelled {
public:
    explicit spelled(code_point code)
        : size_(static_cast<std::size_t>(utf8proc_encode_char(code, reinterpret_cast<utf8proc_uint8_t*>(bytes_)))) {}
    operator std::string_view() const { return {bytes_, size_}; }

private:
    char bytes_[4]{};
    std::size_t size_;
};

/// Unicode's White_Space.
inline bool is_space(code_point code) {
    const utf8proc_category_t kind = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 || kind == UTF8PROC_CATEGORY_ZS ||
           kind == UTF8PROC_CATEGORY_ZL || kind == UTF8PROC_CATEGORY_ZP;
}

/// Byte-level vocabularies spell a byte as itself if that is visible in Latin-1, and the other 68 from U+0100 up.
constexpr code_point letter_of_byte(unsigned char byte) {
    if (byte <= 0x20) return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0) return 0x121 + (byte - 0x7F);
    return byte == 0xAD ? 0x143 : byte;
}

/// The inverse, or -1.
constexpr int byte_of_letter(code_point code) {
    if (code < 0 || code > 0x143) return -1;
    if (code < 0x100) return letter_of_byte(static_cast<unsigned char>(code)) == code ? code : -1;
    if (code <= 0x120) return code - 0x100;
    return code == 0x143 ? 0xAD : code - 0x121 + 0x7F;
}

} // namespace ingrain::detail::tokenizing
