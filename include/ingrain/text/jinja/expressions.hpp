/// Parses expressions, with Jinja's precedence: filters and tests bind tighter than any operator between two values.
#pragma once

#include <ingrain/text/jinja/builtins.hpp>
#include <ingrain/text/jinja/lexer.hpp>

namespace ingrain::detail::jinja {

enum class form : std::uint8_t {
    constant,
    variable,
    list,
    tuple,
    mapping,    ///< Key, value, key, value.
    attribute,  ///< Of the one part.
    subscript,  ///< Subject, key.
    slice,      ///< Subject, from, to, by.
    negation,   ///< `not`.
    logic,      ///< `and` or `or`.
    arithmetic, ///< Left, right.
    comparison, ///< A chain, with one label between each two parts.
    choice,     ///< Value, condition, and the other value if there is one.
    filter,     ///< Subject and arguments, of which the last have labels. So are the next two.
    test,
    method,
    function, ///< Arguments only.
};

struct expression {
    form type = form::constant;
    /// A name or a sign.
    std::string word = {};
    std::vector<expression> parts = {};
    std::vector<std::string> labels = {};
    value constant = {.type = kind::none};
    std::size_t line = 0;
    int depth = 1;
};

/// After a failure every lexeme is the end.
class expression_parser {
public:
    expression_parser(std::string_view source, account& work) : work_(work), all_(lexer(source, work).all()) {}

protected:
    const lexeme& peek(std::size_t ahead = 0) const {
        return work_.ok() ? all_[std::min(at_ + ahead, all_.size() - 1)] : all_.back();
    }
    const lexeme& next() {
        const lexeme& taken = peek();
        work_.move_to(line_ = taken.line);
        ++at_;
        return taken;
    }
    bool sees(std::string_view letters, std::size_t ahead = 0) const {
        const lexeme& seen = peek(ahead);
        return seen.type != lexical::string && seen.type != lexical::data && seen.letters == letters;
    }
    bool take(std::string_view letters) { return sees(letters) && !next().letters.empty(); }
    void expect(std::string_view letters) {
        if (!take(letters)) unexpected(in_quotes(letters));
    }
    std::string word() {
        if (peek().type != lexical::word) unexpected("a name");
        return next().letters;
    }
    void unexpected(const std::string& wanted) {
        const lexeme& found = next();
        work_.fail("expected " + wanted + ", not " +
                   (found.type == lexical::end ? "the end" : in_quotes(found.letters)));
    }

    /// Counts the recursion while it lives.
    class nesting {
    public:
        explicit nesting(expression_parser& owner) : depth_(++owner.depth_) {
            if (depth_ > most_depth) owner.work_.fail("it is nested too deeply");
        }
        nesting(const nesting&) = delete;
        nesting& operator=(const nesting&) = delete;
        ~nesting() { --depth_; }

    private:
        int& depth_;
    };

    expression whole() {
        const nesting deeper(*this);
        if (!work_.ok()) return {};
        expression chosen = condition();
        while (take("if")) {
            chosen = node(form::choice, "", std::move(chosen));
            attach(chosen, condition());
            if (take("else")) attach(chosen, whole());
        }
        return chosen;
    }

    /// An expression without `if`.
    expression condition() { return binary(0); }

    account& work_;
    std::size_t line_ = 1;

private:
    void attach(expression& parent, expression part) {
        parent.depth = std::max(parent.depth, part.depth + 1);
        if (parent.depth > 2 * most_depth) work_.fail("an expression is too long");
        parent.parts.push_back(std::move(part));
    }
    expression node(form type, std::string letters) const {
        return {.type = type, .word = std::move(letters), .line = line_};
    }
    expression node(form type, std::string letters, expression first) {
        expression parent = node(type, std::move(letters));
        attach(parent, std::move(first));
        return parent;
    }
    expression constant(value fixed) const { return {.constant = std::move(fixed), .line = line_}; }

    expression binary(std::size_t level) {
        constexpr std::string_view signs[] = {" or ", " and ", "", " + - ", " ~ ", " * // % / ** "};
        if (level == std::size(signs)) return filtered(unary());
        if (level == 2) return comparison();
        expression left = binary(level + 1);
        while (sees(peek().letters) && is_among(peek().letters, signs[level])) {
            const std::string sign = next().letters;
            if (sign == "/" || sign == "**") work_.refuse("the operator " + in_quotes(sign));
            left = node(level < 2 ? form::logic : form::arithmetic, sign, std::move(left));
            attach(left, binary(level + 1));
        }
        return left;
    }

    expression comparison() {
        if (take("not")) {
            const nesting deeper(*this);
            return node(form::negation, "", comparison());
        }
        const auto sees_sign = [&] {
            return (sees(peek().letters) && is_among(peek().letters, " == != < <= > >= in ")) ||
                   (sees("not") && sees("in", 1));
        };
        expression first = binary(3);
        if (!sees_sign()) return first;
        expression chain = node(form::comparison, "", std::move(first));
        while (sees_sign()) {
            const std::string prefix = take("not") ? "not " : "";
            chain.labels.push_back(prefix + next().letters);
            attach(chain, binary(3));
        }
        return chain;
    }

    expression unary() {
        if (!take("-")) return postfix(primary());
        const nesting deeper(*this);
        expression negative = node(form::arithmetic, "-", constant(integer(0)));
        attach(negative, unary());
        return negative;
    }

    expression primary() {
        if (peek().type == lexical::string) {
            std::string letters;
            while (peek().type == lexical::string) letters += next().letters;
            return constant(string(std::move(letters)));
        }
        if (peek().type == lexical::number) return number(next().letters);
        if (peek().type == lexical::word) return named(next().letters);
        if (take("[")) return items(node(form::list, ""), "]");
        if (take("{")) return items(node(form::mapping, ""), "}");
        if (!take("(")) {
            unexpected("a value");
            return {};
        }
        if (take(")")) return node(form::tuple, "");
        expression first = whole();
        if (take(",")) return items(node(form::tuple, "", std::move(first)), ")");
        expect(")");
        return first;
    }

    expression number(const std::string& digits) {
        value read{.type = digits.find('.') == nowhere ? kind::integer : kind::real};
        const char* const end = digits.data() + digits.size();
        const auto [stop, problem] = read.is_whole() ? std::from_chars(digits.data(), end, read.whole)
                                                     : std::from_chars(digits.data(), end, read.real);
        if (stop != end || problem != std::errc{} || (read.whole != 0 && digits[0] == '0'))
            work_.refuse("the number " + in_quotes(digits));
        return constant(read);
    }

    expression named(const std::string& label) {
        if (is_among(label, " true True false False ")) return constant(boolean(label.size() == 4));
        if (is_among(label, " none None ")) return constant({.type = kind::none});
        if (sees("(")) return called(node(form::function, label), "the function ", known_functions);
        if (is_among(label, " cycler dict joiner lipsum self ")) work_.refuse(in_quotes(label));
        return node(form::variable, label);
    }

    expression items(expression parent, std::string_view closer) {
        while (work_.ok() && !take(closer)) {
            attach(parent, whole());
            if (parent.type == form::mapping) {
                expect(":");
                attach(parent, whole());
            }
            if (!sees(closer)) expect(",");
        }
        return parent;
    }

    expression called(expression parent, const std::string& sort, std::string_view known) {
        if (!is_among(parent.word, known)) work_.refuse(sort + in_quotes(parent.word));
        if (!take("(")) return parent;
        while (work_.ok() && !take(")")) {
            if (!parent.labels.empty() || sees("=", 1)) {
                parent.labels.push_back(word());
                expect("=");
            }
            attach(parent, whole());
            if (!sees(")")) expect(",");
        }
        return parent;
    }

    expression postfix(expression subject) {
        while (sees(".") || sees("[")) {
            if (next().letters == "[") {
                subject = subscripted(std::move(subject));
            } else if (peek().type == lexical::number) {
                subject = node(form::subscript, "", std::move(subject));
                attach(subject, number(next().letters));
            } else {
                const std::string label = word();
                subject = sees("(")
                              ? called(node(form::method, label, std::move(subject)), "the method ", known_methods)
                              : node(form::attribute, label, std::move(subject));
            }
        }
        return subject;
    }

    expression subscripted(expression subject) {
        expression parent = node(form::subscript, "", std::move(subject));
        attach(parent, sees(":") ? expression{} : whole());
        if (sees(":")) {
            parent.type = form::slice;
            for (int bound = 0; bound < 2; ++bound)
                attach(parent, take(":") && !sees(":") && !sees("]") ? whole() : expression{});
        }
        expect("]");
        return parent;
    }

    expression filtered(expression subject) {
        while (sees("|") || sees("is")) {
            if (next().letters == "|") {
                const std::string label = word();
                subject = called(node(form::filter, label, std::move(subject)), "the filter ", known_filters);
                continue;
            }
            const bool negated = take("not");
            const std::string label = word();
            const lexical after = peek().type;
            const bool bare_argument = after == lexical::string || after == lexical::number || sees("[") || sees("{") ||
                                       (after == lexical::word && !is_among(peek().letters, " and or else "));
            subject = called(node(form::test, label, std::move(subject)), "the test ", known_tests);
            if (bare_argument) attach(subject, postfix(primary()));
            if (negated) subject = node(form::negation, "", std::move(subject));
        }
        return subject;
    }

    std::vector<lexeme> all_;
    std::size_t at_ = 0;
    int depth_ = 0;
};

} // namespace ingrain::detail::jinja
