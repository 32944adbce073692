/// What a cell says, when a point and a comma may each be the decimal mark or part the thousands.
#pragma once

#include <ingrain/io/bytes/letter_case.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

namespace ingrain::detail::csv {

/// Whether it is how some program writes a value that is absent or not finite.
inline bool is_missing(std::string_view cell) {
    constexpr std::string_view marks[] = {
        "",     "na", "n/a", "#n/a", "<na>", "nan",     "-nan",     "null",      "none", "?",   "-",         "inf",
        "-inf", "--", ".",   "\\n",  "nat",  "missing", "infinity", "-infinity", "n.a.", "nil", "undefined", "unknown"};
    // A spreadsheet's errors: #DIV/0!, #NAME? and the ##### of a narrow column.
    const bool fault = cell.starts_with('#') && cell.find(' ') == std::string_view::npos &&
                       (cell.ends_with('!') || cell.ends_with('?') || cell.ends_with("###"));
    return fault || std::ranges::count(marks, lower_case(cell)) > 0;
}

/// What people call a row that they work out from the others.
inline bool is_summary_word(std::string_view cell) {
    constexpr std::string_view words[] = {"total", "totals", "total:", "grand total", "sum", "mean", "average"};
    return std::ranges::count(words, lower_case(cell)) > 0;
}

inline std::optional<double> plain_number(std::string_view cell) {
    double value = 0;
    const auto [end, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (problem != std::errc{} || end != cell.data() + cell.size() || !std::isfinite(value)) return std::nullopt;
    return value;
}

/// Turns 1,234,567.8 into 1234567.8. False unless the marks stand before whole groups of three digits.
inline bool remove_groups(std::string& digits, std::string_view mark, char decimal) {
    std::size_t at = digits.find(mark);
    if (at == std::string::npos) return true;
    if (at < 1 || at > 3 || digits[0] == '0' || digits.find(decimal) < at) return false;
    for (; digits.compare(at, mark.size(), mark) == 0; at += 3) {
        digits.erase(at, mark.size());
        if (std::min(digits.find_first_not_of("0123456789", at), digits.size()) != at + 3) return false;
    }
    return true;
}

/// The value if `decimal` is the decimal mark. True is 1 and false is 0.
inline std::optional<double> number_in(std::string_view cell, char decimal) {
    if (decimal == '.' || cell.find('.') == std::string_view::npos)
        if (const std::optional<double> value = plain_number(cell)) return value;
    std::string digits = lower_case(cell);
    if (digits == "true" || digits == "false") return digits == "true" ? 1 : 0;
    double sign = 1;
    for (const std::string_view mark : {"+", "-", "\xe2\x88\x92"})
        if (cell.starts_with(mark)) {
            digits.erase(0, mark.size());
            sign = mark == "+" ? 1 : -1;
        }
    for (const std::string_view mark : {decimal == '.' ? "," : ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf"})
        if (!remove_groups(digits, mark, decimal)) return std::nullopt;
    if (digits.starts_with('-') || (decimal != '.' && digits.find('.') != std::string::npos)) return std::nullopt;
    std::ranges::replace(digits, decimal, '.');
    const std::optional<double> size = plain_number(digits);
    return size ? std::optional(sign * *size) : std::nullopt;
}

inline std::optional<double> any_number(std::string_view cell) {
    const std::optional<double> with_point = number_in(cell, '.');
    return with_point ? with_point : number_in(cell, ',');
}

inline bool is_number(std::string_view cell) { return any_number(cell).has_value(); }

/// A number as accounts write it: (5), 5-, $5 or 5 %.
inline bool is_dressed_number(std::string_view cell) {
    const std::size_t first = cell.find_first_of("0123456789"), last = cell.find_last_of("0123456789");
    if (first == std::string_view::npos) return false;
    const std::string around = std::string(cell.substr(0, first)).append(cell.substr(last + 1));
    return around.find_first_not_of("()-$% \u00a0\u00a3\u00a5\u20ac") == std::string::npos &&
           is_number(cell.substr(first, last + 1 - first));
}

/// A cell of plain digits, with none of them rounded away.
inline std::optional<std::int64_t> integer_in(std::string_view cell) {
    std::int64_t value = 0;
    const auto [end, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    return problem == std::errc{} && end == cell.data() + cell.size() ? std::optional(value) : std::nullopt;
}

/// A column among `width`, counted from the end if it is negative.
inline std::optional<std::size_t> position_in(std::string_view wanted, std::size_t width) {
    const auto count = static_cast<double>(width);
    const std::optional<double> at = plain_number(wanted);
    if (!at || *at != std::trunc(*at) || *at < -count || *at >= count) return std::nullopt;
    return static_cast<std::size_t>(*at < 0 ? *at + count : *at);
}

} // namespace ingrain::detail::csv
