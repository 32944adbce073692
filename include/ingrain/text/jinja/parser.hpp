/// Parses a template's tags. What is not in the subset is refused here, whether or not a chat would reach it.
#pragma once

#include <ingrain/text/jinja/expressions.hpp>

#include <set>

namespace ingrain::detail::jinja {

enum class action : std::uint8_t {
    print,
    set,    ///< A variable, or with two names a namespace's attribute.
    branch, ///< One body for each condition, and one more for `else`.
    loop,   ///< Several names unpack each item.
    scope,  ///< transformers' `generation`.
    leave,  ///< `break`.
    skip,   ///< `continue`.
};

struct statement {
    action type = action::print;
    std::vector<std::string> names = {};
    std::vector<expression> values = {};
    std::vector<std::vector<statement>> bodies = {};
};

using block = std::vector<statement>;

class template_parser : expression_parser {
public:
    using expression_parser::expression_parser;

    block all() && { return body("", false); }

private:
    /// Up to the name of a tag that is among `ends`, or to the end of the template if there are none.
    block body(std::string_view ends, bool in_loop) {
        const nesting deeper(*this);
        const std::size_t first_line = line_;
        block found;
        while (peek().type != lexical::end) {
            const lexeme& first = next();
            if (first.type == lexical::data) {
                found.push_back({.values = {{.constant = string(first.letters), .line = first.line}}});
            } else if (first.type == lexical::open_print) {
                found.emplace_back().values.push_back(whole());
                expect("}}");
            } else if (peek().type == lexical::word && is_among(peek().letters, ends)) {
                return found;
            } else {
                found.push_back(tag(word(), in_loop));
                expect("%}");
            }
        }
        work_.move_to(first_line);
        if (!ends.empty()) work_.fail("its " + in_quotes(ends.substr(1, ends.find(' ', 1) - 1)) + " is missing");
        return found;
    }

    block body_after_tag(std::string_view ends, bool in_loop) {
        expect("%}");
        return body(ends, in_loop);
    }

    statement tag(const std::string& label, bool in_loop) {
        if (label == "if") return branch(in_loop);
        if (label == "for") return loop();
        if (label == "set") return assignment();
        statement made{.type = label == "break" ? action::leave : label == "continue" ? action::skip : action::scope};
        if (label == "generation") {
            made.bodies.push_back(body_after_tag(" endgeneration ", false));
            next();
        } else if (made.type == action::scope ? label.starts_with("end") || label.starts_with("el") : !in_loop) {
            work_.fail("unexpected " + in_quotes(label));
        } else if (made.type == action::scope) {
            work_.refuse("the tag " + in_quotes(label));
        }
        return made;
    }

    statement branch(bool in_loop) {
        statement made{.type = action::branch};
        do {
            made.values.push_back(condition());
            made.bodies.push_back(body_after_tag(" endif elif else ", in_loop));
        } while (take("elif"));
        if (take("else")) made.bodies.push_back(body_after_tag(" endif ", in_loop));
        next();
        return made;
    }

    statement loop() {
        statement made{.type = action::loop};
        do made.names.push_back(target());
        while (take(","));
        expect("in");
        made.values.push_back(condition());
        if (sees("if") || sees("recursive")) work_.refuse(in_quotes(next().letters) + " in a 'for' tag");
        made.bodies.push_back(body_after_tag(" endfor else ", true));
        if (next().letters == "else") work_.refuse("'else' after 'for'");
        return made;
    }

    statement assignment() {
        statement made{.type = action::set, .names = {target()}};
        if (take(".")) made.names.push_back(word());
        if (!take("=")) work_.refuse(sees(",") ? "'set' with several names" : "'set' with a block");
        made.values.push_back(whole());
        return made;
    }

    std::string target() {
        std::string label = word();
        if (is_among(label, " true True false False none None loop ") || is_among(label, known_functions))
            work_.refuse("assigning to " + in_quotes(label));
        return label;
    }
};

/// Jinja gives each scope its variables on entry. One that the scope sets before any other use, outside any `if`,
/// starts undefined unless a scope around it uses the name too. An earlier loop then does not see the caller's value.
class scope_survey {
public:
    static void hide_variables(block& body, const std::vector<std::string>& targets, const scope_survey* outer) {
        scope_survey scope;
        scope.outer_ = outer;
        scope.used_.insert(targets.begin(), targets.end());
        scope.visit(body, true);
        for (statement* inner : scope.inner_) hide_variables(inner->bodies[0], inner->names, &scope);
        body.insert(body.begin(), scope.hidden_.begin(), scope.hidden_.end());
    }

private:
    void visit(const expression& each) {
        if (each.type == form::variable) used_.insert(each.word);
        for (const expression& part : each.parts) visit(part);
    }
    void visit(block& body, bool certain) {
        for (statement& each : body) {
            for (const expression& part : each.values) visit(part);
            if (each.type == action::loop || each.type == action::scope) inner_.push_back(&each);
            if (each.type == action::branch)
                for (block& branch : each.bodies) visit(branch, false);
            if (each.type != action::set) continue;
            if (certain && each.names.size() == 1 && !uses(each.names[0]))
                hidden_.push_back({action::set, each.names, {{.constant = undefined(each.names[0])}}});
            used_.insert(each.names[0]);
        }
    }
    bool uses(const std::string& label) const { return used_.contains(label) || (outer_ && outer_->uses(label)); }

    const scope_survey* outer_ = nullptr;
    std::set<std::string> used_;
    std::vector<statement*> inner_;
    block hidden_;
};

/// A failure's message begins with its line.
inline result<block> parse(std::string_view source) {
    account work({});
    block whole = template_parser(source, work).all();
    if (!work.ok()) return work.problem();
    scope_survey::hide_variables(whole, {}, nullptr);
    return whole;
}

} // namespace ingrain::detail::jinja
