/// Choosing layers and parameters by name.
#pragma once

#include <ingrain/base/text.hpp>

#include <functional>

namespace ingrain {

/// Patterns separated by commas, such as "conv*, head.bias". `*` stands for any run of characters, and a pattern also
/// takes in everything below it: "block1" matches "block1.conv.weight" but not "block10".
using patterns = text<256>;

namespace detail {

/// Removes the first pattern from `rest` and returns it, without the spaces around it.
constexpr std::string_view take_pattern(std::string_view& rest) {
    std::size_t end = 0;
    while (end < rest.size() && rest[end] != ',') ++end;
    std::string_view first = rest.substr(0, end);
    rest.remove_prefix(end < rest.size() ? end + 1 : end);
    while (!first.empty() && first.front() == ' ') first.remove_prefix(1);
    while (!first.empty() && first.back() == ' ') first.remove_suffix(1);
    return first;
}

constexpr bool matches_one(std::string_view pattern, std::string_view subject) {
    const char* const wanted = pattern.data();
    const char* const found = subject.data();
    const auto wanted_size = static_cast<isize>(pattern.size());
    const auto found_size = static_cast<isize>(subject.size());
    isize p = 0, s = 0, after_star = -1, star_end = 0;
    while (p < wanted_size || (s < found_size && found[s] != '.')) {
        if (p < wanted_size && wanted[p] == '*') {
            after_star = ++p;
            star_end = s;
        } else if (p < wanted_size && s < found_size && wanted[p] == found[s]) {
            ++p;
            ++s;
        } else if (after_star >= 0 && star_end < found_size) {
            p = after_star;
            s = ++star_end;
        } else {
            return false;
        }
    }
    return wanted_size > 0;
}

/// The first of the patterns that matches the name of no item, or nothing.
constexpr std::string_view first_unmatched(std::string_view rest, const auto& items, auto name_of) {
    while (!rest.empty()) {
        const std::string_view pattern = take_pattern(rest);
        bool used = pattern.empty();
        for (const auto& item : items) used = used || matches_one(pattern, std::invoke(name_of, item));
        if (!used) return pattern;
    }
    return {};
}

constexpr bool matches(std::string_view any_of, std::string_view subject) {
    while (!any_of.empty())
        if (matches_one(take_pattern(any_of), subject)) return true;
    return false;
}

} // namespace detail
} // namespace ingrain
