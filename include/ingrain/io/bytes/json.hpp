/// Reads JSON that comes from a file. Needs nlohmann/json.
#pragma once

#include <nlohmann/json.hpp>

#include <concepts>
#include <string_view>

namespace ingrain::detail {

inline constexpr int deepest_json = 8;

/// A discarded value if the text is no JSON, or is nested more than `deepest_json` deep.
inline nlohmann::json parse_shallow_json(std::string_view source) {
    // The parser's own way to limit depth takes quadratic time.
    int depth = 0;
    bool quoted = false;
    for (std::size_t at = 0; at < source.size() && depth <= deepest_json; ++at) {
        const char letter = source[at];
        if (letter == '\\') ++at;
        if (letter == '"') quoted = !quoted;
        if (!quoted) depth += int{letter == '[' || letter == '{'} - int{letter == ']' || letter == '}'};
    }
    return nlohmann::json::parse(depth > deepest_json ? "" : source, nullptr, false);
}

/// Null if there is no such member.
const nlohmann::json& json_member(const nlohmann::json& object, const std::convertible_to<std::string_view> auto& key) {
    static const nlohmann::json none;
    const auto found = object.find(key);
    return found == object.end() ? none : *found;
}

} // namespace ingrain::detail
