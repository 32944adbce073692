/// The values of a template, and the account of what a rendering may still spend on them.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/text/jinja/strings.hpp>

#include <memory>
#include <vector>

namespace ingrain::detail::jinja {

/// Of values in values, of brackets and of tags.
inline constexpr int most_depth = 100;

enum class kind : std::uint8_t {
    undefined,
    none,
    boolean,
    integer,
    real,
    huge, ///< An integer beyond 64 bits, kept as its digits.
    string,
    list,
    tuple,
    view,      ///< What a mapping's `items()`, `keys()` and `values()` give.
    generator, ///< What filters such as `reject` give: always true, without a length, and good for one pass.
    mapping,   ///< Its keys are strings, in the order of their coming.
    space,     ///< A `namespace`, the only value that can be changed.
    loop,
    function,
};

inline std::string described(kind type) {
    constexpr std::string_view words[] = {"an undefined value", "none",      "a boolean",   "an integer", "a float",
                                          "a huge integer",     "a string",  "a list",      "a tuple",    "a view",
                                          "a generator",        "a mapping", "a namespace", "the loop",   "a function"};
    return std::string(words[static_cast<std::size_t>(type)]);
}

inline std::string in_quotes(std::string_view word) { return "'" + std::string(printable_name(word).view()) + "'"; }

struct contents;

struct value {
    kind type = kind::undefined;
    /// A boolean, an integer, or the loop's position.
    std::int64_t whole = 0;
    double real = 0;
    /// A string, digits, or the name of what is undefined.
    std::shared_ptr<const std::string> letters = {};
    std::shared_ptr<contents> held = {};

    bool is(kind other) const { return type == other; }
    bool is_whole() const { return is(kind::boolean) || is(kind::integer); }
    bool is_number() const { return is_whole() || is(kind::real); }
    bool is_indexed() const { return is(kind::list) || is(kind::tuple); }
    double number() const { return is(kind::real) ? real : static_cast<double>(whole); }
    const std::string& string() const { return *letters; }
    const std::vector<value>& items() const;
    /// Null if this has no such key, or no keys at all.
    const value* find(std::string_view key) const;
};

struct contents {
    std::vector<value> items = {};
    /// One for each item, or none.
    std::vector<std::string> keys = {};
    int depth = 1;
    bool used_up = false;
    /// Where it is not negative, a rendering reports what a loop wrote for this value.
    int mark = -1;

    void set(std::string_view key, value item) {
        const auto at = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
        if (at == keys.size()) {
            keys.emplace_back(key);
            items.emplace_back();
        }
        items[at] = std::move(item);
    }
    const value* find(std::string_view key) const {
        const auto at = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
        return at < keys.size() ? &items[at] : nullptr;
    }
};

inline const std::vector<value>& value::items() const { return held->items; }
inline const value* value::find(std::string_view key) const { return held ? held->find(key) : nullptr; }

inline value boolean(bool truth) { return {.type = kind::boolean, .whole = truth ? 1 : 0}; }
inline value integer(std::int64_t whole) { return {.type = kind::integer, .whole = whole}; }
inline value with_letters(kind type, std::string letters) {
    return {.type = type, .letters = std::make_shared<const std::string>(std::move(letters))};
}
inline value string(std::string letters) { return with_letters(kind::string, std::move(letters)); }
inline value undefined(std::string_view label) { return with_letters(kind::undefined, in_quotes(label)); }

inline value container(kind type, contents inside) {
    for (const value& item : inside.items)
        if (item.held) inside.depth = std::max(inside.depth, item.held->depth + 1);
    return {.type = type, .held = std::make_shared<contents>(std::move(inside))};
}

inline bool is_true(const value& given) {
    using enum kind;
    if (given.is(undefined) || given.is(none)) return false;
    if (given.is_number()) return given.number() != 0;
    if (given.is(string)) return !given.string().empty();
    return !(given.is_indexed() || given.is(view) || given.is(mapping)) || !given.items().empty();
}

struct limits {
    /// Expressions, tags and items.
    std::size_t steps = 1 << 21;
    /// Of all the text that is made or searched.
    std::size_t bytes = 1 << 28;
};

/// Keeps the first failure. After it, whatever is computed is undefined and every loop ends.
class account {
public:
    explicit account(const limits& most) : most_(most), left_(most) {}

    bool ok() const { return problem_.ok(); }
    const status& problem() const { return problem_; }
    void move_to(std::size_t line) { line_ = line; }

    value fail(const std::string& cause) {
        if (ok()) problem_ = status(failure::invalid_argument, "line ", line_, ": ", cause);
        return {};
    }
    value refuse(const std::string& what) { return fail(what + " is not supported"); }
    /// For an operation that is not defined on `given`.
    value reject(const std::string& operation, const value& given) {
        if (given.is(kind::undefined) && given.letters) return fail(given.string() + " is undefined");
        return fail(operation + " cannot take " + described(given.type));
    }

    bool step(std::size_t count = 1) {
        if (count > left_.steps) fail("it takes more than " + std::to_string(most_.steps) + " steps");
        left_.steps -= std::min(count, left_.steps);
        return ok();
    }
    bool spend(std::size_t bytes) {
        if (bytes > left_.bytes) fail("it handles more than " + std::to_string(most_.bytes) + " bytes of text");
        left_.bytes -= std::min(bytes, left_.bytes);
        return ok();
    }
    void append(std::string& whole, std::string_view part) {
        if (spend(part.size())) whole += part;
    }

    value make(std::string_view letters) { return spend(letters.size()) ? string(std::string(letters)) : value{}; }
    value make(kind type, contents inside) {
        if (!step(inside.items.size()) ||
            !std::ranges::all_of(inside.items, [&](auto& item) { return may_hold(item); }))
            return {};
        return container(type, std::move(inside));
    }

    /// What can change is held by variables alone, so no value holds itself.
    bool may_hold(const value& item) {
        if (item.is(kind::space) || item.is(kind::loop)) refuse(described(item.type) + " inside another value");
        if (item.held && item.held->depth > most_depth) fail("its values are nested too deeply");
        return ok();
    }

private:
    limits most_, left_;
    std::size_t line_ = 1;
    status problem_;
};

} // namespace ingrain::detail::jinja
