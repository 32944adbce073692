/// Turns a message computed at compile time into one compiler error that shows it.
#pragma once

#include <ingrain/base/text.hpp>

#include <utility>

namespace ingrain {

/// Part of a message. clang elides longer text in a template argument, and prints trailing NULs as numbers.
struct _ {
    char letters[33];
};

/// Never defined: the error that names it spells out the message.
template <_... Message> struct model_error;

namespace detail {

/// The piece with this index, padded with spaces. Pieces end between words where they can.
constexpr _ message_piece(std::string_view rest, int index) {
    constexpr std::size_t width = sizeof(_::letters) - 1;
    std::size_t length = 0;
    for (int at = 0; at <= index; ++at) {
        rest.remove_prefix(length);
        length = rest.size() < width ? rest.size() : width;
        if (rest.size() <= width) continue;
        std::size_t word_end = width;
        while (word_end > 0 && rest[word_end - 1] != ' ') --word_end;
        if (word_end > 0) length = word_end;
    }
    _ piece{};
    for (std::size_t at = 0; at < width; ++at) piece.letters[at] = at < length ? rest[at] : ' ';
    piece.letters[width] = '\0';
    return piece;
}

constexpr int message_pieces(std::string_view whole) {
    int count = 0;
    while (message_piece(whole, count).letters[0] != ' ' || message_piece(whole, count).letters[1] != ' ') ++count;
    return count;
}

template <class Source>
concept holds_error = requires { std::string_view(Source::error); };

template <holds_error Source, int... Index>
auto spell(std::integer_sequence<int, Index...>) -> model_error<message_piece(Source::error, Index)...>*;

struct no_error {};

/// A complete type if Source::error is empty, and otherwise an incomplete one that spells it out.
template <holds_error Source>
using verdict = std::conditional_t<
    Source::error.empty(), no_error,
    std::remove_pointer_t<decltype(spell<Source>(std::make_integer_sequence<int, message_pieces(Source::error)>{}))>>;

} // namespace detail
} // namespace ingrain
