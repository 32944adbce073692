/// Python's operators, subscripts and iteration, as Jinja's sandbox gives them.
#pragma once

#include <ingrain/text/jinja/printing.hpp>

namespace ingrain::detail::jinja {

/// What a loop over `given` visits.
inline std::vector<value> items_of(account& work, const value& given) {
    std::vector<value> items;
    if (given.is(kind::string)) {
        for (std::string_view rest = given.string(); !rest.empty() && work.step();
             rest.remove_prefix(first_of(rest).size))
            items.push_back(work.make(rest.substr(0, first_of(rest).size)));
    } else if (given.is(kind::mapping)) {
        for (const std::string& key : given.held->keys)
            if (work.step()) items.push_back(work.make(key));
    } else if (given.is_indexed() || given.is(kind::view) || given.is(kind::generator)) {
        if (given.is(kind::generator) && std::exchange(given.held->used_up, true))
            work.refuse("a second pass over a generator");
        if (work.step(given.items().size())) items = given.items();
    } else if (!given.is(kind::undefined)) {
        work.reject("a loop", given);
    }
    return items;
}

/// `find`, paid for.
inline const value* member_of(account& work, const value& given, std::string_view key) {
    const std::size_t keys = given.held->keys.size();
    return work.step(keys / 16) && work.spend(keys * (key.size() / 16)) ? given.find(key) : nullptr;
}

inline bool are_equal(account& work, const value& left, const value& right) {
    if (!work.step()) return false;
    if (left.is_whole() && right.is_whole()) return left.whole == right.whole;
    if (left.is_number() && right.is_number()) return left.number() == right.number();
    if (left.type != right.type) return false;
    if (left.is(kind::undefined) || left.is(kind::none)) return true;
    if (left.is(kind::string) || left.is(kind::huge))
        return left.string().size() == right.string().size() && work.spend(left.string().size()) &&
               left.string() == right.string();
    if (!left.is_indexed() && !left.is(kind::mapping)) return is_true(work.reject("==", left));
    if (left.items().size() != right.items().size()) return false;
    for (std::size_t at = 0; at < left.items().size(); ++at) {
        const value* other = left.is_indexed() ? &right.items()[at] : member_of(work, right, left.held->keys[at]);
        if (other == nullptr || !are_equal(work, left.items()[at], *other)) return false;
    }
    return true;
}

inline bool holds(account& work, const value& whole, const value& part) {
    if (whole.is(kind::string)) {
        if (!part.is(kind::string)) return is_true(work.reject("'in' with a string", part));
        return work.spend(whole.string().size()) && position_of(part.string(), whole.string()) != nowhere;
    }
    if (whole.is(kind::mapping)) {
        if (part.held) work.reject("'in' with a mapping", part);
        return part.is(kind::string) && member_of(work, whole, part.string()) != nullptr;
    }
    if (!whole.held && !whole.is(kind::undefined)) work.reject("'in'", whole);
    return std::ranges::any_of(items_of(work, whole), [&](const value& item) { return are_equal(work, item, part); });
}

inline bool compare(account& work, const std::string& sign, const value& left, const value& right) {
    if (sign == "==" || sign == "!=") return are_equal(work, left, right) == (sign == "==");
    if (sign == "in" || sign == "not in") return holds(work, right, left) == (sign == "in");
    std::partial_ordering order = std::partial_ordering::unordered;
    if (left.is_whole() && right.is_whole())
        order = left.whole <=> right.whole;
    else if (left.is_number() && right.is_number())
        order = left.number() <=> right.number();
    else if (left.is(kind::string) && right.is(kind::string) && work.spend(left.string().size()))
        order = left.string() <=> right.string();
    else
        work.reject(in_quotes(sign) + " with " + described(left.type), left.is(kind::undefined) ? left : right);
    return std::is_eq(order) ? sign.ends_with('=') : sign[0] == '<' ? std::is_lt(order) : std::is_gt(order);
}

/// One of ~ + - * // %. Only integers have arithmetic.
inline value combine(account& work, const std::string& sign, const value& left, const value& right) {
    if (sign == "~" || (sign == "+" && left.is(kind::string) && right.is(kind::string)))
        return string(as_string(work, left) + as_string(work, right));
    if (sign == "+" && left.is_indexed() && left.type == right.type) {
        std::vector<value> both = items_of(work, left);
        for (value& item : items_of(work, right)) both.push_back(std::move(item));
        return work.make(left.type, {std::move(both)});
    }
    if (!left.is_whole() || !right.is_whole())
        return work.reject(in_quotes(sign) + " with " + described(left.type), left.is(kind::undefined) ? left : right);
    const std::int64_t a = left.whole, b = right.whole;
    std::int64_t outcome = 0;
    if (sign == "+"   ? __builtin_add_overflow(a, b, &outcome)
        : sign == "-" ? __builtin_sub_overflow(a, b, &outcome)
        : sign == "*" ? __builtin_mul_overflow(a, b, &outcome)
                      : a == INT64_MIN && b == -1)
        return work.refuse("arithmetic beyond 64 bits");
    if (sign != "//" && sign != "%") return integer(outcome);
    if (b == 0) return work.fail("it divides by zero");
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    return integer(sign == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0));
}

/// Whether Python would find a method or a field of its own under this name.
inline bool is_python_attribute(const value& given, std::string_view label) {
    if (label.starts_with("__")) return true;
    if (given.is(kind::mapping))
        return is_among(label, " clear copy fromkeys get items keys pop popitem setdefault update values ");
    if (given.is_indexed())
        return is_among(label, " append clear copy count extend index insert pop remove reverse sort ");
    if (given.is(kind::string))
        return is_among(label, " capitalize casefold center count encode endswith expandtabs find format format_map "
                               "index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric "
                               "isprintable isspace istitle isupper join ljust lower lstrip maketrans partition "
                               "removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split "
                               "splitlines startswith strip swapcase title translate upper zfill ");
    if (given.is_number() || given.is(kind::huge))
        return is_among(label, " as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex "
                               "imag is_integer numerator real to_bytes ");
    return !given.is(kind::none) && !given.is(kind::space);
}

inline value loop_attribute(account& work, const value& loop, const std::string& label) {
    const std::int64_t at = loop.whole, length = std::ssize(loop.items());
    if (label == "index0" || label == "index") return integer(label == "index" ? at + 1 : at);
    if (label == "revindex0" || label == "revindex") return integer(length - (label == "revindex" ? at : at + 1));
    if (label == "first" || label == "last") return boolean(at == (label == "first" ? 0 : length - 1));
    if (label == "length") return integer(length);
    if (label != "previtem" && label != "nextitem") return work.refuse(in_quotes("loop." + label));
    const std::int64_t other = label == "previtem" ? at - 1 : at + 1;
    return other >= 0 && other < length ? loop.items()[static_cast<std::size_t>(other)] : undefined(label);
}

/// `given.label` looks among Python's attributes first, and `given['label']` among the keys.
inline value attribute(account& work, const value& given, const std::string& label, bool keys_first) {
    if (given.is(kind::undefined)) return work.reject("reading " + in_quotes(label), given);
    if (given.is(kind::loop)) return loop_attribute(work, given, label);
    const value* found = given.held ? member_of(work, given, label) : nullptr;
    if (found != nullptr && keys_first) return *found;
    if (work.spend(label.size()) && is_python_attribute(given, label))
        return work.refuse("the attribute " + in_quotes(label) + " of " + described(given.type));
    return found != nullptr ? *found : undefined(label);
}

/// Positions in the order of a slice: `first`, and `count` in all.
struct stride {
    std::int64_t first = 0, step = 1, count = 0;
    std::size_t operator[](std::int64_t at) const { return static_cast<std::size_t>(first + at * step); }
};

inline stride stride_between(std::int64_t first, std::int64_t end, std::int64_t step) {
    const std::int64_t distance = step > 0 ? end - first : first - end;
    return {first, step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

inline value code_points_at(account& work, const std::string& letters, const stride& chosen) {
    std::vector<std::uint32_t> starts;
    if (!work.spend(letters.size() * sizeof(std::uint32_t))) return {};
    for (std::uint32_t at = 0; at <= letters.size(); ++at)
        if (!continues_character(letters[at])) starts.push_back(at);
    std::string part;
    for (std::int64_t at = 0; at < chosen.count; ++at)
        part.append(letters, starts[chosen[at]], starts[chosen[at] + 1] - starts[chosen[at]]);
    return string(std::move(part));
}

inline std::int64_t length_of(account& work, const value& given) {
    if (given.is(kind::string))
        return work.spend(given.string().size()) ? static_cast<std::int64_t>(count_code_points(given.string())) : 0;
    if (given.is_indexed() || given.is(kind::view) || given.is(kind::mapping)) return std::ssize(given.items());
    if (!given.is(kind::undefined)) work.reject("length", given);
    return 0;
}

inline value subscript(account& work, const value& given, const value& key) {
    if (key.is(kind::string)) return attribute(work, given, key.string(), true);
    if (given.is(kind::undefined)) return work.reject("a subscript", given);
    if (!key.is_whole() || !(given.is_indexed() || given.is(kind::string))) return {};
    const std::int64_t length = length_of(work, given), at = key.whole < 0 ? key.whole + length : key.whole;
    if (at < 0 || at >= length) return with_letters(kind::undefined, "item " + std::to_string(key.whole));
    if (given.is(kind::string)) return code_points_at(work, given.string(), {at, 1, 1});
    return given.items()[static_cast<std::size_t>(at)];
}

/// A bound that is left out is none.
inline value slice(account& work, const value& given, const value& from, const value& to, const value& by) {
    if (!given.is_indexed() && !given.is(kind::string)) return work.reject("a slice", given);
    for (const value* bound : {&from, &to, &by})
        if (!bound->is_whole() && !bound->is(kind::none)) return work.reject("a slice's bound", *bound);
    const std::int64_t length = length_of(work, given), step = by.is_whole() ? std::max(by.whole, -INT64_MAX) : 1;
    if (step == 0) return work.fail("a slice's step is zero");
    const std::int64_t lowest = step > 0 ? 0 : -1, highest = lowest + length;
    const auto place = [&](const value& bound, std::int64_t otherwise) {
        return bound.is_whole() ? std::clamp(bound.whole + (bound.whole < 0 ? length : 0), lowest, highest) : otherwise;
    };
    const stride chosen =
        stride_between(place(from, step > 0 ? lowest : highest), place(to, step > 0 ? highest : lowest), step);
    if (given.is(kind::string)) return code_points_at(work, given.string(), chosen);
    contents part;
    for (std::int64_t at = 0; at < chosen.count; ++at) part.items.push_back(given.items()[chosen[at]]);
    return work.make(given.type, std::move(part));
}

} // namespace ingrain::detail::jinja
