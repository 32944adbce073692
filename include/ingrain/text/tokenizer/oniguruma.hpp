/// tokenizer.json's patterns are written for Oniguruma. This respells those that PCRE2 would read differently, and
/// refuses what has no such spelling.
#pragma once

#include <ingrain/text/tokenizer/regex.hpp>

namespace ingrain::detail::tokenizing {

/// Members of a class. PCRE2's own \s has U+180E too, and its \w lacks the marks.
inline constexpr std::string_view space_members = R"(\t-\r\x{85}\p{Z})";
inline constexpr std::string_view word_members = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";

class oniguruma_pattern {
public:
    static result<regex> compile(std::string_view source) {
        oniguruma_pattern reader(source);
        while (!reader.rest_.empty()) {
            const std::string_view here = reader.rest_;
            if (!reader.respell_next())
                return status(failure::invalid_argument, "the syntax at byte ", source.size() - here.size(),
                              " is not supported");
        }
        return regex::compile(reader.spelling_);
    }

private:
    explicit oniguruma_pattern(std::string_view source) : rest_(source) {}

    bool replace(std::size_t count, std::string_view with) {
        spelling_ += with;
        rest_.remove_prefix(count);
        return true;
    }
    bool keep(std::size_t count) { return replace(count, rest_.substr(0, count)); }

    bool respell_next() {
        if (rest_[0] == '\\') return rest_.size() > 1 && escape();
        if (in_class_) {
            if (rest_[0] == '[' || rest_.starts_with("&&")) return false;
            in_class_ = rest_[0] != ']';
            return keep(1);
        }
        if (rest_[0] == '[') {
            in_class_ = true;
            keep(rest_.starts_with("[^") ? 2 : 1);
            return !rest_.starts_with(']') || keep(1);
        }
        if (rest_[0] == '{') return interval();
        if (rest_.starts_with("(?i:")) return caseless_group();
        for (const std::string_view opening : {"(?:", "(?=", "(?!", "(?>", "(?<=", "(?<!"})
            if (rest_.starts_with(opening)) return keep(opening.size());
        return !rest_.starts_with("(?") && !rest_.starts_with("(*") && keep(1);
    }

    bool escape() {
        const char letter = rest_[1];
        // Outside a class, Oniguruma counts the superscripts and fractions of Latin-1 as parts of words.
        const std::string word = std::string(word_members) + (in_class_ ? "" : R"(\xB2\xB3\xB9\xBC-\xBE)");
        switch (letter) {
        case 's': return members(space_members);
        case 'w': return members(word);
        case 'h': return members("0-9A-Fa-f");
        case 'S': return replace(2, in_class_ ? R"(\P{White_Space})" : "[^" + std::string(space_members) + "]");
        case 'W': return !in_class_ && replace(2, "[^" + word + "]");
        case 'b':
            return !in_class_ &&
                   replace(2, "(?:(?<=[" + word + "])(?![" + word + "])|(?<![" + word + "])(?=[" + word + "]))");
        case 'v': return replace(2, R"(\x0B)");
        case 'u': return rest_.size() >= 6 && replace(6, "\\x{" + std::string(rest_.substr(2, 4)) + "}");
        case 'x': // Without braces it is a byte, which is a character only below 0x80.
            if (rest_.starts_with("\\x{")) return keep(3);
            return rest_.size() > 2 && rest_[2] >= '0' && rest_[2] <= '7' && keep(2);
        case 'p':
        case 'P': return property();
        default:
            const bool alphanumeric =
                (letter >= '0' && letter <= '9') || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
            return (!alphanumeric || std::string_view("dDtnrfaeAzZ").find(letter) != std::string_view::npos) && keep(2);
        }
    }

    bool members(std::string_view list) {
        return replace(2, in_class_ ? std::string(list) : "[" + std::string(list) + "]");
    }

    /// A general category or a script. PCRE2 would take a script with its extensions.
    bool property() {
        const std::size_t close = rest_.find('}');
        if (close == std::string_view::npos || close < 4 || rest_[2] != '{') return false;
        const std::size_t first = rest_[3] == '^' ? 4 : 3, length = close - first;
        keep(first);
        if (length > 2 || rest_.starts_with("Yi")) spelling_ += "sc:";
        return keep(length + 1);
    }

    /// Oniguruma reads {,n} as {0,n}, x{n}? as optional and x{n,m}+ as repeated.
    bool interval() {
        const std::size_t close = rest_.find_first_not_of("0123456789,", 1);
        if (close == std::string_view::npos || rest_[close] != '}') return keep(1);
        const std::string_view bounds = rest_.substr(1, close - 1), after = rest_.substr(close + 1);
        if (after.starts_with('+') || (after.starts_with('?') && bounds.find(',') == std::string_view::npos))
            return false;
        return bounds.size() > 1 && bounds[0] == ',' ? replace(1, "{0") : keep(1);
    }

    /// Oniguruma also folds one character to several, as ß to ss, so only ASCII without such pairs is the same.
    bool caseless_group() {
        const std::size_t close = rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz'|[]", 4);
        if (close == std::string_view::npos || rest_[close] != ')') return false;
        for (const std::string_view pair : {"ss", "st", "ff", "fi", "fl"})
            if (rest_.substr(0, close).find(pair) != std::string_view::npos) return false;
        return keep(close + 1);
    }

    std::string_view rest_;
    std::string spelling_;
    bool in_class_ = false;
};

} // namespace ingrain::detail::tokenizing
