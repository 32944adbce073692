/// Runs a parsed template. Values are only ever written out, never parsed, so text in them stays text.
#pragma once

#include <ingrain/text/jinja/parser.hpp>

namespace ingrain::detail::jinja {

/// The bytes that one pass of a loop wrote for a marked value.
struct passage {
    int mark;
    std::size_t begin, end;
};

struct rendering {
    std::string letters;
    /// In the order of their marks. A loop inside such a pass adds none.
    std::vector<passage> passages;
    bool read_clock = false;
};

class renderer {
public:
    renderer(contents variables, const std::tm& now, const limits& most) : work_(most), now_(now) {
        scopes_.push_back(std::move(variables));
    }

    result<rendering> all(const block& whole) && {
        run(whole);
        if (!work_.ok()) return work_.problem();
        std::ranges::sort(out_.passages, {}, &passage::mark);
        return std::move(out_);
    }

private:
    enum class flow : std::uint8_t { onward, leave, skip };

    flow run(const block& body) {
        for (const statement& each : body)
            if (const flow next = work_.step() ? run(each) : flow::leave; next != flow::onward) return next;
        return flow::onward;
    }

    flow run(const statement& each) {
        switch (each.type) {
        case action::print: out_.letters += as_string(work_, evaluate(each.values[0])); break;
        case action::set: assign(each.names, evaluate(each.values[0])); break;
        case action::branch:
            for (std::size_t at = 0; at < each.bodies.size(); ++at)
                if (at == each.values.size() || is_true(evaluate(each.values[at]))) return run(each.bodies[at]);
            break;
        case action::loop: loop(each); break;
        case action::scope:
            scopes_.emplace_back();
            run(each.bodies[0]);
            scopes_.pop_back();
            break;
        case action::leave: return flow::leave;
        case action::skip: return flow::skip;
        }
        return flow::onward;
    }

    void assign(const std::vector<std::string>& names, value given) {
        if (names.size() == 1) return store(scopes_.back(), names[0], std::move(given));
        const value space = look_up(names[0]);
        if (!space.is(kind::space)) return void(work_.fail(in_quotes(names[0]) + " is not a namespace"));
        if (work_.may_hold(given)) store(*space.held, names[1], std::move(given));
    }

    void store(contents& scope, const std::string& label, value given) {
        if (work_.step(scope.keys.size() / 16) && work_.spend(label.size())) scope.set(label, std::move(given));
    }

    /// Each pass has a scope of its own, so what it sets is gone in the next.
    void loop(const statement& each) {
        value state = container(kind::loop, {items_of(work_, evaluate(each.values[0]))});
        for (const value& item : state.items()) {
            if (!work_.step()) return;
            contents& scope = scopes_.emplace_back();
            scope.set("loop", state);
            const std::vector<value> parts = each.names.size() > 1 ? items_of(work_, item) : std::vector{item};
            if (parts.size() != each.names.size())
                work_.fail("it unpacks " + std::to_string(parts.size()) + " values into " +
                           std::to_string(each.names.size()) + " names");
            for (std::size_t at = 0; at < parts.size() && work_.ok(); ++at) store(scope, each.names[at], parts[at]);

            const bool reported = !in_passage_ && item.held && item.held->mark >= 0;
            const std::size_t begin = out_.letters.size();
            in_passage_ = in_passage_ || reported;
            const flow next = run(each.bodies[0]);
            in_passage_ = in_passage_ && !reported;
            if (reported && out_.letters.size() > begin)
                out_.passages.push_back({item.held->mark, begin, out_.letters.size()});
            scopes_.pop_back();
            if (next == flow::leave) return;
            ++state.whole;
        }
    }

    value look_up(const std::string& label) {
        for (auto scope = scopes_.rbegin(); scope != scopes_.rend() && work_.step(scope->keys.size() / 16); ++scope)
            if (const value* found = scope->find(label)) return *found;
        return is_among(label, known_functions) ? value{.type = kind::function} : undefined(label);
    }

    value evaluate(const expression& each) {
        if (each.line > 0) work_.move_to(each.line);
        if (!work_.step()) return {};
        switch (each.type) {
        case form::constant: return each.constant;
        case form::variable: return look_up(each.word);
        case form::logic: {
            value left = evaluate(each.parts[0]);
            return is_true(left) == (each.word == "or") ? left : evaluate(each.parts[1]);
        }
        case form::choice:
            if (is_true(evaluate(each.parts[1]))) return evaluate(each.parts[0]);
            return each.parts.size() > 2 ? evaluate(each.parts[2]) : value{};
        case form::comparison: return chain(each);
        default: break;
        }
        std::vector<value> parts;
        for (const expression& part : each.parts) parts.push_back(evaluate(part));
        work_.move_to(each.line);
        return work_.ok() ? apply(each, std::move(parts)) : value{};
    }

    value chain(const expression& each) {
        value left = evaluate(each.parts[0]);
        for (std::size_t at = 0; at < each.labels.size(); ++at) {
            value right = evaluate(each.parts[at + 1]);
            if (!work_.ok() || !compare(work_, each.labels[at], left, right)) return boolean(false);
            left = std::move(right);
        }
        return boolean(true);
    }

    value apply(const expression& each, std::vector<value> parts) {
        switch (each.type) {
        case form::list: return work_.make(kind::list, {std::move(parts)});
        case form::tuple: return work_.make(kind::tuple, {std::move(parts)});
        case form::mapping: return mapping(parts);
        case form::attribute: return attribute(work_, parts[0], each.word, false);
        case form::subscript: return subscript(work_, parts[0], parts[1]);
        case form::slice: return slice(work_, parts[0], parts[1], parts[2], parts[3]);
        case form::negation: return boolean(!is_true(parts[0]));
        case form::arithmetic: return combine(work_, each.word, parts[0], parts[1]);
        default: return invoke(each, parts);
        }
    }

    value mapping(const std::vector<value>& parts) {
        contents inside;
        for (std::size_t at = 0; at < parts.size(); at += 2) {
            if (!parts[at].is(kind::string)) return work_.refuse("a key that is " + described(parts[at].type));
            store(inside, parts[at].string(), parts[at + 1]);
        }
        return work_.make(kind::mapping, std::move(inside));
    }

    value invoke(const expression& each, const std::vector<value>& parts) {
        invocation use{work_, each.word};
        const std::size_t first_named = parts.size() - each.labels.size();
        for (std::size_t at = each.type == form::function ? 0 : 1; at < parts.size(); ++at)
            if (at < first_named)
                use.given.push_back(parts[at]);
            else
                store(use.named, each.labels[at - first_named], parts[at]);
        if (each.type == form::filter) return apply_filter(use, parts[0]);
        if (each.type == form::test) return boolean(apply_test(use, parts[0]));
        if (each.type == form::method) return apply_method(use, parts[0]);
        out_.read_clock = out_.read_clock || each.word == "strftime_now";
        return apply_function(use, now_);
    }

    account work_;
    std::tm now_;
    std::vector<contents> scopes_;
    rendering out_;
    bool in_passage_ = false;
};

/// A failure's message begins with its line.
inline result<rendering> render(const block& whole, contents variables, const std::tm& now, const limits& most = {}) {
    return renderer(std::move(variables), now, most).all(whole);
}

} // namespace ingrain::detail::jinja
