/// Comparing arrays of numbers.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ostream>
#include <string_view>
#include <vector>

namespace support {

/// A double holds every float and every 32-bit integer exactly.
using numbers = std::vector<double>;

/// The elements of a contiguous container.
template <class Container> numbers flat(const Container& values) {
    return numbers(values.data(), values.data() + values.size());
}

/// The largest difference over the largest expected magnitude. It is NaN or infinite, and so below no tolerance, if a
/// value is NaN, the sizes differ or only zeros are expected.
inline double relative_error(const numbers& actual, const numbers& expected) {
    if (actual.size() != expected.size()) return std::nan("");
    double largest = 0, worst = 0;
    for (std::size_t at = 0; at < actual.size(); ++at) {
        const double error = std::abs(actual[at] - expected[at]);
        if (std::isnan(error)) return error;
        worst = std::max(worst, error);
        largest = std::max(largest, std::abs(expected[at]));
    }
    return largest > 0 ? worst / largest : std::nan("");
}

inline void check_close(std::string_view what, const numbers& actual, const numbers& expected, double tolerance) {
    INFO(what);
    REQUIRE(actual.size() == expected.size());
    CHECK(relative_error(actual, expected) <= tolerance);
}

/// Unlike ==, this tells 0 from -0.
inline bool same_bits(const numbers& a, const numbers& b) {
    return !a.empty() && a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0;
}

} // namespace support

/// Lets a failed check print the numbers.
template <> struct doctest::StringMaker<support::numbers> {
    static String convert(const support::numbers& values) {
        String text = "{";
        for (const double value : values) text += (text.size() > 1 ? String(", ") : String()) + toString(value);
        return text + String("}");
    }
};
