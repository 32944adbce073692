/// Cuts a template into lexemes, and drops the white space that `-`, trim_blocks and lstrip_blocks remove.
#pragma once

#include <ingrain/text/jinja/value.hpp>

#include <charconv>

namespace ingrain::detail::jinja {

enum class lexical : std::uint8_t { data, open_print, open_tag, close, word, string, number, sign, end };

struct lexeme {
    lexical type;
    std::string letters;
    std::size_t line;
};

class lexer {
public:
    /// Every line break becomes \n, and one at the end goes.
    lexer(std::string_view source, account& work) : work_(work) {
        for (std::size_t at = 0; at < source.size(); ++at)
            if (!source.substr(at).starts_with("\r\n")) source_ += source[at] == '\r' ? '\n' : source[at];
        if (source_.ends_with('\n')) source_.pop_back();
    }

    /// The last is `end`.
    std::vector<lexeme> all() && {
        if (const std::size_t valid = valid_prefix(source_); valid < source_.size()) {
            skip(valid);
            work_.fail("it is not UTF-8");
        }
        while (work_.ok() && !rest().empty()) data_and_tag();
        add(lexical::end, "");
        return std::move(found_);
    }

private:
    std::string_view rest() const { return std::string_view(source_).substr(at_); }
    void add(lexical type, std::string_view letters) { found_.push_back({type, std::string(letters), line_}); }
    void skip(std::size_t bytes) {
        line_ += count_lines(rest().substr(0, bytes));
        at_ += bytes;
        work_.move_to(line_);
    }
    void skip_spaces() { skip(rest().size() - stripped_left(rest()).size()); }
    bool take(std::string_view letters) {
        if (!rest().starts_with(letters)) return false;
        skip(letters.size());
        return true;
    }
    void add_next(lexical type, std::size_t bytes) {
        add(type, rest().substr(0, bytes));
        skip(bytes);
    }

    void data_and_tag() {
        const std::string_view ahead = rest();
        std::size_t open = ahead.find('{');
        while (open != nowhere && ahead.substr(open + 1, 1).find_first_of("{%#") == nowhere)
            open = ahead.find('{', open + 1);
        if (open == nowhere) return add_next(lexical::data, ahead.size());

        const char opener = ahead[open + 1];
        const std::string_view control = ahead.substr(open + 2, 1);
        std::string_view data = ahead.substr(0, open);
        if (control == "-") {
            data = stripped_right(data);
        } else if (control != "+" && opener != '{') {
            const std::size_t last_line = data.rfind('\n') + 1;
            const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
            if (starts_line && stripped_left(data.substr(last_line)).empty()) data = data.substr(0, last_line);
        }
        if (!data.empty()) add(lexical::data, data);
        skip(open + (control == "-" || control == "+" ? 3 : 2));
        opener == '#' ? comment() : tag(opener == '{');
    }

    void comment() {
        const std::size_t end = rest().find("#}");
        if (end == nowhere) return void(work_.fail("a comment is not closed"));
        skip(end > 0 && (rest()[end - 1] == '-' || rest()[end - 1] == '+') ? end - 1 : end);
        take_closer("#}");
    }

    bool take_closer(const std::string& closer) {
        if (take("-" + closer)) {
            skip_spaces();
            return true;
        }
        if (closer == "}}") return take(closer);
        if (!take(closer)) return take("+" + closer);
        take("\n");
        return true;
    }

    void tag(bool prints) {
        add(prints ? lexical::open_print : lexical::open_tag, "");
        const std::size_t first = found_.size(), first_line = line_;
        for (int brackets = 0; work_.ok();) {
            skip_spaces();
            if (const std::size_t line = line_; brackets <= 0 && take_closer(prints ? "}}" : "%}"))
                return found_.push_back({lexical::close, prints ? "}}" : "%}", line});
            if (rest().empty()) {
                work_.move_to(first_line);
                return void(work_.fail("a tag is not closed"));
            }
            const char next = rest()[0];
            brackets += next == '(' || next == '[' || next == '{'   ? 1
                        : next == ')' || next == ']' || next == '}' ? -1
                                                                    : 0;
            piece(next);
            // What follows it is not made of lexemes.
            if (!prints && work_.ok() && found_.size() == first + 1 && found_.back().letters == "raw")
                work_.refuse("the tag 'raw'");
        }
    }

    void piece(char next) {
        constexpr std::string_view in_words = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        const auto end_of_word = [&](std::size_t from) {
            return std::min(rest().find_first_not_of(in_words, from), rest().size());
        };
        const auto is_digit = [&](std::size_t at) {
            return at < rest().size() && rest()[at] >= '0' && rest()[at] <= '9';
        };
        if (next == '\'' || next == '"') return string_literal(next);
        if (const std::size_t end = end_of_word(0); end > 0) {
            if (end > 200) return void(work_.fail("a name or a number is longer than 200 letters"));
            if (!is_digit(0)) return add_next(lexical::word, end);
            const bool fraction = rest().substr(end).starts_with('.') && is_digit(end + 1) && source_[at_ - 1] != '.';
            return add_next(lexical::number, fraction ? end_of_word(end + 1) : end);
        }
        if (is_among(rest().substr(0, 2), " == != <= >= // ** ")) return add_next(lexical::sign, 2);
        if (std::string_view("+-*/%~<>=.,:|()[]{}").find(next) != nowhere) return add_next(lexical::sign, 1);
        work_.fail("unexpected " + in_quotes(rest().substr(0, first_of(rest()).size)));
    }

    void string_literal(char quote) {
        const std::string_view ahead = rest();
        std::string letters;
        std::size_t at = 1;
        while (at < ahead.size() && ahead[at] != quote && work_.ok())
            if (ahead[at++] == '\\' && at < ahead.size())
                at += unescape(ahead.substr(at), letters);
            else
                letters += ahead[at - 1];
        if (at >= ahead.size()) return void(work_.fail("a string is not closed"));
        add(lexical::string, letters);
        skip(at + 1);
    }

    /// Takes what follows a backslash, and says how many bytes that was.
    std::size_t unescape(std::string_view after, std::string& letters) {
        const char first = after[0];
        if (first == '\n') return 1;
        if (const std::size_t at = std::string_view("\\'\"abfnrtv").find(first); at != nowhere) {
            letters += "\\'\"\a\b\f\n\r\t\v"[at];
            return 1;
        }
        const bool octal = first >= '0' && first <= '7';
        const std::size_t digits = first == 'x' ? 2 : first == 'u' ? 4 : first == 'U' ? 8 : 0;
        if (!octal && digits == 0 && first != 'N' && first_of(after).size == 1) {
            letters += '\\';
            return 0;
        }
        const std::string_view number = octal ? after.substr(0, 3) : after.substr(1, digits);
        std::uint32_t code = 0;
        const char* const end = std::from_chars(number.data(), number.data() + number.size(), code, octal ? 8 : 16).ptr;
        const auto taken = static_cast<std::size_t>(end - after.data());
        if ((!octal && (digits == 0 || taken != digits + 1)) ||
            !utf8proc_codepoint_valid(static_cast<std::int32_t>(code)))
            work_.refuse("the escape " + in_quotes("\\" + std::string(after.substr(0, digits + first_of(after).size))));
        else
            letters += tokenizing::spelled(static_cast<std::int32_t>(code));
        return taken;
    }

    account& work_;
    std::string source_;
    std::size_t at_ = 0, line_ = 1;
    std::vector<lexeme> found_;
};

} // namespace ingrain::detail::jinja
