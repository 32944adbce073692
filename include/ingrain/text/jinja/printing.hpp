/// Values as text: Python's `str`, `repr` and `json.dumps`.
#pragma once

#include <ingrain/text/jinja/value.hpp>

#include <charconv>
#include <cmath>
#include <numeric>

namespace ingrain::detail::jinja {

/// The shortest digits that read back as `real`, with an exponent below 1e-4 and from 1e16.
inline std::string real_as_text(double real) {
    const double size = std::abs(real);
    const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
    char digits[40];
    const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    const std::string shown(digits, std::to_chars(digits, std::end(digits), real, format).ptr);
    return plain && shown.find('.') == nowhere ? shown + ".0" : shown;
}

inline std::string escape(char letter, std::int32_t code, int digits) {
    std::string shown{'\\', letter};
    while (digits-- > 0) shown += "0123456789abcdef"[(code >> (4 * digits)) & 15];
    return shown;
}

struct json_style {
    bool ensure_ascii = false, sort_keys = false;
    std::optional<std::string> indent = {};
    std::string between_items = ", ", after_key = ": ";
};

class printer {
public:
    /// Writes JSON in that style, or Python if there is none.
    explicit printer(account& work, const json_style* json = nullptr) : work_(work), json_(json) {}

    std::string print(const value& given) && {
        write(given, 0);
        return std::move(out_);
    }

private:
    void put(std::string_view part) { work_.append(out_, part); }

    void write(const value& given, int depth) {
        if (!work_.step()) return;
        switch (given.type) {
        case kind::none: return put(json_ ? "null" : "None");
        case kind::boolean: return put(given.whole != 0 ? (json_ ? "true" : "True") : (json_ ? "false" : "False"));
        case kind::integer: return put(std::to_string(given.whole));
        case kind::real: return put(real_as_text(given.real));
        case kind::huge: return put(given.string());
        case kind::string: return write_string(given.string());
        case kind::list: return write_items(*given.held, "[]", depth);
        case kind::tuple: return write_items(*given.held, json_ ? "[]" : "()", depth);
        case kind::mapping: return write_items(*given.held, "{}", depth);
        default: work_.reject(json_ ? "tojson" : "printing", given);
        }
    }

    void write_items(const contents& inside, std::string_view brackets, int depth) {
        std::vector<std::size_t> order(inside.items.size());
        std::iota(order.begin(), order.end(), std::size_t{0});
        if (json_ && json_->sort_keys && !inside.keys.empty())
            std::ranges::sort(order, {}, [&](std::size_t at) -> const std::string& { return inside.keys[at]; });
        put(brackets.substr(0, 1));
        for (std::size_t at = 0; at < order.size() && work_.ok(); ++at) {
            if (at > 0) put(json_ ? json_->between_items : ", ");
            break_line(depth + 1);
            if (!inside.keys.empty()) {
                write_string(inside.keys[order[at]]);
                put(json_ ? json_->after_key : ": ");
            }
            write(inside.items[order[at]], depth + 1);
        }
        if (order.size() == 1 && brackets == "()") put(",");
        if (!order.empty()) break_line(depth);
        put(brackets.substr(1));
    }

    void break_line(int depth) {
        if (!json_ || !json_->indent) return;
        put("\n");
        while (depth-- > 0) put(*json_->indent);
    }

    void write_string(std::string_view letters) {
        const char quote = json_ || (letters.find('\'') != nowhere && letters.find('"') == nowhere) ? '"' : '\'';
        put({&quote, 1});
        for (character next; work_.ok() && (next = first_of(letters)).size > 0; letters.remove_prefix(next.size)) {
            const std::string escaped = escaped_form(next.code, quote);
            put(escaped.empty() ? letters.substr(0, next.size) : escaped);
        }
        put({&quote, 1});
    }

    /// Empty if it stands for itself.
    std::string escaped_form(std::int32_t code, char quote) const {
        if (code == quote || code == '\\') return {'\\', static_cast<char>(code)};
        if (code >= ' ' && code <= '~') return {};
        if (code == '\n' || code == '\r' || code == '\t' || (json_ && (code == '\b' || code == '\f')))
            return {'\\', "btn?fr"[code - '\b']};
        if (json_ ? code >= ' ' && !json_->ensure_ascii : is_printable(code)) return {};
        if (code < 0x100 && !json_) return escape('x', code, 2);
        if (code < 0x10000) return escape('u', code, 4);
        if (!json_) return escape('U', code, 8);
        return escape('u', 0xd800 + ((code - 0x10000) >> 10), 4) + escape('u', 0xdc00 + (code & 0x3ff), 4);
    }

    account& work_;
    const json_style* json_;
    std::string out_;
};

/// What `{{ given }}` writes.
inline std::string as_string(account& work, const value& given) {
    if (given.is(kind::undefined)) return {};
    if (given.is(kind::string)) return work.spend(given.string().size()) ? given.string() : "";
    return printer(work).print(given);
}

} // namespace ingrain::detail::jinja
