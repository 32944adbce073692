/// The filters, tests, methods and functions that a template may call.
#pragma once

#include <ingrain/text/jinja/operators.hpp>

#include <ctime>

namespace ingrain::detail::jinja {

inline constexpr std::string_view known_filters =
    " count default first items join last length list reject rejectattr replace reverse select selectattr string "
    "tojson trim ";
inline constexpr std::string_view known_tests =
    " boolean defined eq equalto false float in integer iterable mapping ne none number sequence string true "
    "undefined ";
inline constexpr std::string_view known_methods =
    " endswith get items keys lstrip replace rstrip split startswith strip values ";
inline constexpr std::string_view known_functions = " namespace raise_exception range strftime_now ";

struct invocation {
    account& work;
    const std::string& callee;
    std::vector<value> given = {};
    contents named = {};

    /// One value for each parameter, none where it is left out. Parameters with an empty name go by position only.
    std::vector<value> bind(std::initializer_list<std::string_view> parameters, std::size_t required = 0) const {
        std::vector<value> bound = given;
        if (given.size() > parameters.size() || given.size() < required)
            work.refuse(in_quotes(callee) + " with " + std::to_string(given.size()) + " arguments");
        bound.resize(parameters.size(), {.type = kind::none});
        for (const std::string& key : named.keys) {
            const auto at = static_cast<std::size_t>(std::ranges::find(parameters, key) - parameters.begin());
            if (at < given.size() || at == parameters.size())
                work.refuse("the argument " + in_quotes(key) + " of " + in_quotes(callee));
            else
                bound[at] = *named.find(key);
        }
        return bound;
    }

    /// False, after failing, unless `argument` is of that kind, or is none and may be left out.
    bool expect(const value& argument, kind type, bool optional = false) const {
        if (!argument.is(type) && !(optional && argument.is(kind::none))) work.reject(in_quotes(callee), argument);
        return work.ok();
    }
};

inline bool apply_test(const invocation& use, const value& subject) {
    const std::string& test = use.callee;
    if (test == "eq" || test == "equalto" || test == "ne" || test == "in")
        return compare(use.work, test == "in" ? "in" : test == "ne" ? "!=" : "==", subject, use.bind({""}, 1)[0]);
    use.bind({});
    if (test == "defined" || test == "undefined") return subject.is(kind::undefined) == (test == "undefined");
    if (test == "none") return subject.is(kind::none);
    if (test == "string") return subject.is(kind::string);
    if (test == "mapping") return subject.is(kind::mapping);
    if (test == "boolean") return subject.is(kind::boolean);
    if (test == "true" || test == "false") return subject.is(kind::boolean) && is_true(subject) == (test == "true");
    if (test == "integer") return subject.is(kind::integer) || subject.is(kind::huge);
    if (test == "float") return subject.is(kind::real);
    if (test == "number") return subject.is_number() || subject.is(kind::huge);
    const bool sequence =
        subject.is_indexed() || subject.is(kind::string) || subject.is(kind::mapping) || subject.is(kind::undefined);
    if (test == "sequence") return sequence;
    if (test == "iterable") return sequence || (subject.held && !subject.is(kind::space));
    return is_true(use.work.refuse("the test " + in_quotes(test)));
}

inline value strip(const invocation& use, std::string_view letters, const value& these) {
    if (!use.expect(these, kind::string, true)) return {};
    if (these.letters && !use.work.spend(letters.size() * (these.string().size() / 16))) return {};
    if (!use.work.spend(letters.size())) return {};
    if (use.callee != "rstrip") letters = stripped_left(letters, these.letters.get());
    if (use.callee != "lstrip") letters = stripped_right(letters, these.letters.get());
    return string(std::string(letters));
}

/// The parts between the first `most` separators, or between all if that is negative or none.
inline std::vector<value> split(const invocation& use, std::string_view letters, const value& separator,
                                const value& most) {
    std::vector<value> parts;
    if (!use.expect(separator, kind::string) || !use.expect(most, kind::integer, true)) return parts;
    if (separator.string().empty()) use.work.refuse(in_quotes(use.callee) + " with an empty string");
    while (use.work.step()) {
        const bool enough = most.is_whole() && std::ssize(parts) == most.whole;
        const std::size_t end = enough ? nowhere : position_of(separator.string(), letters);
        parts.push_back(use.work.make(letters.substr(0, end)));
        if (end == nowhere || !use.work.spend(separator.string().size())) break;
        letters.remove_prefix(end + separator.string().size());
    }
    return parts;
}

inline value join(account& work, const std::vector<value>& parts, const std::string& between) {
    std::string whole;
    for (const value& part : parts) {
        if (&part != parts.data()) work.append(whole, between);
        whole += as_string(work, part);
    }
    return string(std::move(whole));
}

inline value replace(const invocation& use, std::string_view letters) {
    const std::vector<value> bound = use.bind({"", "", ""}, 2);
    if (!use.expect(bound[1], kind::string)) return {};
    return join(use.work, split(use, letters, bound[0], bound[2]), bound[1].string());
}

inline value pairs_of(account& work, const value& mapping, kind type) {
    contents pairs;
    for (std::size_t at = 0; mapping.held && at < mapping.items().size() && work.ok(); ++at)
        pairs.items.push_back(work.make(kind::tuple, {{work.make(mapping.held->keys[at]), mapping.items()[at]}}));
    return work.make(type, std::move(pairs));
}

inline value to_json(const invocation& use, const value& subject) {
    const std::vector<value> bound = use.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
    const value &indent = bound[1], &separators = bound[2];
    json_style style{is_true(bound[0]), is_true(bound[3])};
    if (!use.expect(indent, kind::integer, true)) return {};
    if (indent.is_whole()) {
        if (indent.whole > 1000) return use.work.refuse("an indent of more than 1000");
        style.indent.emplace(static_cast<std::size_t>(std::max<std::int64_t>(indent.whole, 0)), ' ');
        style.between_items = ",";
    }
    if (!separators.is(kind::none)) {
        if (!separators.is_indexed() || separators.items().size() != 2) return use.work.reject("tojson", separators);
        if (!use.expect(separators.items()[0], kind::string) || !use.expect(separators.items()[1], kind::string))
            return {};
        style.between_items = as_string(use.work, separators.items()[0]);
        style.after_key = as_string(use.work, separators.items()[1]);
    }
    return string(printer(use.work, &style).print(subject));
}

/// `select(test, ...)` and `reject`, and the same with the name of an attribute first.
inline value sift(const invocation& use, const value& subject) {
    const std::size_t first = use.callee.ends_with("attr") ? 1 : 0, words = std::min(first + 1, use.given.size());
    if (words < first || !use.named.keys.empty()) return use.work.refuse(in_quotes(use.callee) + " in this form");
    for (std::size_t at = 0; at < words; ++at)
        if (!use.expect(use.given[at], kind::string)) return {};
    if (first == 1 && use.given[0].string().find_first_of(".0123456789") != nowhere)
        return use.work.refuse("the path " + in_quotes(use.given[0].string()));
    const invocation test{use.work,
                          words > first ? use.given[first].string() : use.callee,
                          {use.given.begin() + static_cast<std::ptrdiff_t>(words), use.given.end()}};
    contents kept;
    for (const value& item : is_true(subject) ? items_of(use.work, subject) : std::vector<value>{}) {
        const value tested = first == 1 ? subscript(use.work, item, use.given[0]) : item;
        if (!use.work.ok()) break;
        if ((words > first ? apply_test(test, tested) : is_true(tested)) == use.callee.starts_with("select"))
            kept.items.push_back(item);
    }
    return use.work.make(kind::generator, std::move(kept));
}

inline value apply_filter(const invocation& use, const value& subject) {
    account& work = use.work;
    const std::string& filter = use.callee;
    if (filter == "trim") return strip(use, as_string(work, subject), use.bind({"chars"})[0]);
    if (filter == "tojson") return to_json(use, subject);
    if (filter == "replace") return replace(use, as_string(work, subject));
    if (filter.starts_with("select") || filter.starts_with("reject")) return sift(use, subject);
    if (filter == "join") {
        const value between = use.bind({""})[0];
        return join(work, items_of(work, subject), use.given.empty() ? "" : as_string(work, between));
    }
    if (filter == "default") {
        const std::vector<value> bound = use.bind({"", "boolean"});
        if (is_true(bound[1]) ? is_true(subject) : !subject.is(kind::undefined)) return subject;
        return use.given.empty() ? string("") : bound[0];
    }
    use.bind({});
    if (filter == "length" || filter == "count") return integer(length_of(work, subject));
    if (filter == "string") return string(as_string(work, subject));
    if (filter == "items")
        return subject.is(kind::undefined) || use.expect(subject, kind::mapping)
                   ? pairs_of(work, subject, kind::generator)
                   : value{};
    if (subject.is(kind::generator) && (filter == "last" || filter == "reverse"))
        return work.reject(in_quotes(filter), subject);
    std::vector<value> items = items_of(work, subject);
    if (filter == "list") return work.make(kind::list, {std::move(items)});
    if (filter != "first") std::ranges::reverse(items);
    if (filter != "reverse") return items.empty() ? undefined(filter) : items.front();
    return subject.is(kind::string) ? join(work, items, "") : work.make(kind::generator, {std::move(items)});
}

inline value apply_method(const invocation& use, const value& subject) {
    account& work = use.work;
    const std::string& method = use.callee;
    if (!use.expect(subject, is_among(method, " get items keys values ") ? kind::mapping : kind::string)) return {};
    if (method == "get") {
        const std::vector<value> bound = use.bind({"", ""}, 1);
        return holds(work, subject, bound[0]) ? *subject.find(bound[0].string()) : bound[1];
    }
    if (subject.is(kind::mapping)) {
        use.bind({});
        if (method == "items") return pairs_of(work, subject, kind::view);
        return work.make(kind::view, {method == "keys" ? items_of(work, subject) : subject.items()});
    }
    const std::string& letters = subject.string();
    if (method.ends_with("strip")) return strip(use, letters, use.bind({""})[0]);
    if (method == "replace") return replace(use, letters);
    if (method == "split") {
        const std::vector<value> bound = use.bind({"", "maxsplit"}, 1);
        return work.make(kind::list, {split(use, letters, bound[0], bound[1])});
    }
    const value ends = use.bind({""}, 1)[0];
    for (const value& end : ends.is(kind::tuple) ? items_of(work, ends) : std::vector{ends}) {
        if (!use.expect(end, kind::string) || !work.spend(end.string().size())) return {};
        if (method == "startswith" ? letters.starts_with(end.string()) : letters.ends_with(end.string()))
            return boolean(true);
    }
    return boolean(false);
}

inline value range(const invocation& use) {
    use.bind({"", "", ""}, 1);
    std::int64_t bounds[] = {0, 0, 1};
    for (std::size_t at = 0; at < use.given.size() && use.expect(use.given[at], kind::integer); ++at) {
        if (!std::in_range<std::int32_t>(use.given[at].whole)) return use.work.refuse("a range beyond 32 bits");
        bounds[use.given.size() == 1 ? 1 : at] = use.given[at].whole;
    }
    if (bounds[2] == 0) return use.work.fail("a range's step is zero");
    const stride all = stride_between(bounds[0], bounds[1], bounds[2]);
    if (all.count > 100'000) return use.work.fail("a range has more than 100000 numbers"); // As in Jinja's sandbox.
    contents numbers;
    for (std::int64_t at = 0; at < all.count; ++at) numbers.items.push_back(integer(all.first + at * all.step));
    return use.work.make(kind::list, std::move(numbers));
}

inline value format_time(account& work, std::string_view format, const std::tm& now) {
    std::string whole;
    for (std::size_t at = 0; at < format.size() && work.step(); ++at) {
        if (format[at] != '%') {
            whole += format[at];
            continue;
        }
        const std::string field(format.substr(at++, 2));
        if (!is_among(field, " %a %A %b %B %d %H %I %j %m %M %p %S %y %Y %% "))
            return work.refuse(in_quotes(field) + " in strftime_now");
        char letters[64];
        whole.append(letters, std::strftime(letters, sizeof letters, field.c_str(), &now));
    }
    return work.make(whole);
}

inline value apply_function(const invocation& use, const std::tm& now) {
    if (use.callee == "range") return range(use);
    if (use.callee == "namespace")
        return use.given.empty() ? use.work.make(kind::space, use.named) : use.work.refuse("a namespace of a mapping");
    const value words = use.bind({""}, 1)[0];
    if (use.callee == "strftime_now")
        return use.expect(words, kind::string) ? format_time(use.work, words.string(), now) : value{};
    std::string said = as_string(use.work, words);
    std::ranges::replace_if(said, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
    return use.work.fail("it refuses the chat: " + said);
}

} // namespace ingrain::detail::jinja
