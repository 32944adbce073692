/// Sizes, offsets and their arithmetic.
#pragma once

#include <ingrain/base/config.hpp>

namespace ingrain {

/// Sizes and offsets. Signed, because kernels subtract padding from them.
using isize = std::ptrdiff_t;

/// Every memory region and every buffer in it starts on a multiple of this many bytes.
inline constexpr isize memory_alignment = 64;

/// The half-open range [begin, end).
struct interval {
    isize begin = 0;
    isize end = 0;

    constexpr isize size() const { return end - begin; }
    constexpr bool contains(isize index) const { return begin <= index && index < end; }
};

namespace detail {

constexpr isize divide_up(isize value, isize unit) { return (value + unit - 1) / unit; }
constexpr isize round_up(isize value, isize unit) { return divide_up(value, unit) * unit; }

// Unlike std::min and std::max, these take an int beside an isize and return by value.
constexpr isize lesser(isize a, isize b) { return a < b ? a : b; }
constexpr isize greater(isize a, isize b) { return a < b ? b : a; }
constexpr isize bounded(isize value, isize low, isize high) { return greater(low, lesser(value, high)); }

/// Of a positive number, by Newton's method: std::sqrt cannot run at compile time.
constexpr double square_root(double value) {
    double root = value + 1;
    for (double better = (root + value / root) / 2; better < root; better = (root + value / root) / 2) root = better;
    return root;
}

/// Piece `index` when [0, total) is cut into `pieces` of nearly equal size.
constexpr interval piece_of(isize total, isize index, isize pieces) {
    return {total * index / pieces, total * (index + 1) / pieces};
}

} // namespace detail
} // namespace ingrain
