/// Python's view of a string, as code points, on text that is valid UTF-8. Link with utf8proc.
#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

namespace ingrain::detail::jinja {

inline constexpr std::size_t nowhere = std::string_view::npos;

struct code_point {
    std::int32_t code = -1;
    /// 0 at the end of the text, and where it is not UTF-8.
    std::size_t bytes = 0;
};

inline code_point first_of(std::string_view letters) {
    std::int32_t code = -1;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(letters.data()),
                                        static_cast<utf8proc_ssize_t>(letters.size()), &code);
    return bytes > 0 ? code_point{code, static_cast<std::size_t>(bytes)} : code_point{};
}

inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

inline code_point last_of(std::string_view letters) {
    std::size_t at = letters.size();
    while (at > 0 && is_continuation(letters[--at])) continue;
    return first_of(letters.substr(at));
}

/// How many bytes at the start are UTF-8.
inline std::size_t valid_bytes(std::string_view letters) {
    std::size_t at = 0;
    while (const std::size_t bytes = first_of(letters.substr(at)).bytes) at += bytes;
    return at;
}

inline std::size_t count_code_points(std::string_view letters) {
    return letters.size() - static_cast<std::size_t>(std::ranges::count_if(letters, is_continuation));
}

inline void append_code_point(std::string& letters, std::int32_t code) {
    utf8proc_uint8_t bytes[4];
    letters.append(bytes, bytes + utf8proc_encode_char(code, bytes));
}

/// `str.isspace`.
inline bool is_space(std::int32_t code) {
    if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1c && code <= ' ');
    const utf8proc_category_t category = utf8proc_category(code);
    return code == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/// `str.isprintable`.
inline bool is_printable(std::int32_t code) {
    const utf8proc_category_t category = utf8proc_category(code);
    return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

/// As `find`, but in linear time whatever the two hold.
inline std::size_t position_of(std::string_view part, std::string_view whole, std::size_t from = 0) {
    if (part.empty()) return from;
    if (from >= whole.size()) return nowhere;
    const void* const found = ::memmem(whole.data() + from, whole.size() - from, part.data(), part.size());
    return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - whole.data()) : nowhere;
}

/// `str.lstrip`: without the code points of `these`, or without white space if that is null.
inline std::string_view stripped_left(std::string_view letters, const std::string* these = nullptr) {
    for (code_point next; (next = first_of(letters)).bytes > 0; letters.remove_prefix(next.bytes))
        if (these != nullptr ? position_of(letters.substr(0, next.bytes), *these) == nowhere : !is_space(next.code))
            break;
    return letters;
}

/// `str.rstrip`.
inline std::string_view stripped_right(std::string_view letters, const std::string* these = nullptr) {
    for (code_point next; (next = last_of(letters)).bytes > 0; letters.remove_suffix(next.bytes))
        if (!stripped_left(letters.substr(letters.size() - next.bytes), these).empty()) break;
    return letters;
}

inline std::size_t count_lines(std::string_view letters) {
    return static_cast<std::size_t>(std::ranges::count(letters, '\n'));
}

/// Whether `word` is among words that have a space before and after each.
inline bool is_among(std::string_view word, std::string_view words) {
    return word.find(' ') == nowhere && words.find(" " + std::string(word) + " ") != nowhere;
}

} // namespace ingrain::detail::jinja
