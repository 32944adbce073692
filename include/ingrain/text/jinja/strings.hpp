/// Python's view of a string, as code points, on text that is valid UTF-8. Link with utf8proc.
#pragma once

#include <ingrain/text/tokenizer/unicode.hpp>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

namespace ingrain::detail::jinja {

inline constexpr std::size_t nowhere = std::string_view::npos;

using tokenizing::character;
using tokenizing::continues_character;
using tokenizing::valid_prefix;

/// Of size 0 if there is none.
inline character first_of(std::string_view letters) {
    return letters.empty() ? character{} : tokenizing::character_at(letters, 0);
}
inline character last_of(std::string_view letters) {
    return letters.empty() ? character{}
                           : first_of(letters.substr(tokenizing::previous_character(letters, letters.size())));
}

inline std::size_t count_code_points(std::string_view letters) {
    return letters.size() - static_cast<std::size_t>(std::ranges::count_if(letters, continues_character));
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
    for (character next; (next = first_of(letters)).size > 0; letters.remove_prefix(next.size))
        if (these != nullptr ? position_of(letters.substr(0, next.size), *these) == nowhere : !is_space(next.code))
            break;
    return letters;
}

/// `str.rstrip`.
inline std::string_view stripped_right(std::string_view letters, const std::string* these = nullptr) {
    for (character next; (next = last_of(letters)).size > 0; letters.remove_suffix(next.size))
        if (!stripped_left(letters.substr(letters.size() - next.size), these).empty()) break;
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
