/// Winograd's transforms for 4x4 results of a 3x3 window, which take 36 products where the definition takes 144.
/// A line of values stands for a polynomial, and is evaluated at 0, a, -a, b, -b and infinity.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/base/simd_scale.hpp>

#include <array>

namespace ingrain::detail::cpu::winograd {

inline constexpr int taps = 3;
inline constexpr int side = 4;
inline constexpr int points = side + taps - 1;
inline constexpr int planes = points * points;

// Their powers are exact in float, and they lose fewer digits than 1 and 2 do.
inline constexpr double a = 0.625, b = 1.5;

template <simd::value Value, int Size> using line = std::array<Value, static_cast<std::size_t>(Size)>;

/// The values of a polynomial of three or four coefficients at the points.
template <simd::value Value, std::size_t Size>
INGRAIN_INLINE line<Value, points> evaluate(const std::array<Value, Size>& x) {
    const Value even_a = add_scaled(x[0], a * a, x[2]), even_b = add_scaled(x[0], b * b, x[2]);
    const Value odd_a = Size == side ? add_scaled(x[1], a * a, x.back()) : x[1],
                odd_b = Size == side ? add_scaled(x[1], b * b, x.back()) : x[1];
    return {x[0],
            add_scaled(even_a, a, odd_a),
            add_scaled(even_a, -a, odd_a),
            add_scaled(even_b, b, odd_b),
            add_scaled(even_b, -b, odd_b),
            x.back()};
}

/// The transpose of `evaluate`.
template <int Size, simd::value Value> INGRAIN_INLINE line<Value, Size> collect(const line<Value, points>& x) {
    const Value even_a = x[1] + x[2], odd_a = scaled(a, x[1] - x[2]), even_b = x[3] + x[4],
                odd_b = scaled(b, x[3] - x[4]);
    const Value first = x[0] + even_a + even_b, second = odd_a + odd_b;
    if constexpr (Size == taps)
        return {first, second, add_scaled(add_scaled(x[5], a * a, even_a), b * b, even_b)};
    else
        return {first, second, add_scaled(scaled(a * a, even_a), b * b, even_b),
                add_scaled(add_scaled(x[5], a * a, odd_a), b * b, odd_b)};
}

/// The transpose of interpolation, but for the divisors of Lagrange's formula.
template <simd::value Value> INGRAIN_INLINE line<Value, points> spread(const line<Value, points>& x) {
    const Value even_a = add_scaled(x[4], -b * b, x[2]), odd_a = add_scaled(x[3], -b * b, x[1]);
    const Value even_b = add_scaled(x[4], -a * a, x[2]), odd_b = add_scaled(x[3], -a * a, x[1]);
    return {add_scaled(even_b, -b * b, add_scaled(x[2], -a * a, x[0])),
            add_scaled(even_a, a, odd_a),
            add_scaled(even_a, -a, odd_a),
            add_scaled(even_b, b, odd_b),
            add_scaled(even_b, -b, odd_b),
            add_scaled(add_scaled(x[5], -a * a, x[3]), -b * b, odd_b)};
}

/// Those divisors, which are left to the weight's side.
template <simd::value Value> INGRAIN_INLINE line<Value, points> divide(const line<Value, points>& x) {
    constexpr double at_a = 1 / (2 * a * a * (a * a - b * b)), at_b = 1 / (2 * b * b * (b * b - a * a));
    return {scaled(1 / (a * a * b * b), x[0]),
            scaled(at_a, x[1]),
            scaled(at_a, x[2]),
            scaled(at_b, x[3]),
            scaled(at_b, x[4]),
            x[5]};
}

template <simd::value Value, int Size> INGRAIN_INLINE line<Value, Size> load_line(const float* first, isize step) {
    line<Value, Size> x;
    INGRAIN_UNROLL
    for (int at = 0; at < Size; ++at) x[static_cast<std::size_t>(at)] = simd::load<Value>(first + at * step);
    return x;
}

template <simd::value Value, std::size_t Size>
INGRAIN_INLINE void store_line(float* first, isize step, const std::array<Value, Size>& x) {
    INGRAIN_UNROLL
    for (std::size_t at = 0; at < Size; ++at) simd::store(first + static_cast<isize>(at) * step, x[at]);
}

/// A transform of a square, from `From` to `To` on a side. column(j) returns column j transformed; row(i, line) then
/// gets each row of those, to transform in its turn.
template <simd::value Value, int From, int To, callable<isize> Column, callable<isize, line<Value, From>> Row>
INGRAIN_INLINE void columns_then_rows(const Column& column, const Row& row) {
    constexpr isize lanes = simd::lanes<Value>;
    alignas(memory_alignment) float half[static_cast<std::size_t>(lanes * From * To)];
    INGRAIN_ROLLED
    for (isize j = 0; j < From; ++j) store_line(half + j * lanes, From * lanes, column(j));
    INGRAIN_ROLLED
    for (isize i = 0; i < To; ++i) row(i, load_line<Value, From>(half + i * From * lanes, lanes));
}

struct image_size {
    isize height = 1;
    isize width = 1;
    isize channels = 1;
};

/// Transforms the Size x Size pixels from (top, left) of an image, by `spread` if Size is `points` and otherwise by
/// `evaluate`. So many `channels` from `image` on go to `target`, in planes `plane` apart. `zeros` stands for a row
/// outside the image, and has Size pixels.
template <simd::value Value, int Size>
INGRAIN_INLINE void transform_pixels(const float* image, image_size of, isize top, isize left, isize channels,
                                     const float* zeros, float* target, isize plane) {
    const auto transform = [](const line<Value, Size>& x) INGRAIN_INLINE_LAMBDA {
        if constexpr (Size == points)
            return spread(x);
        else
            return evaluate(x);
    };
    const isize first = bounded(left, 0, of.width);
    const float* rows[static_cast<std::size_t>(Size)];
    INGRAIN_UNROLL
    for (int i = 0; i < Size; ++i)
        rows[i] = 0 <= top + i && top + i < of.height ? image + ((top + i) * of.width + first) * of.channels : zeros;
    simd::for_each_vector<Value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
        columns_then_rows<Value, Size, points>(
            [&](isize j) INGRAIN_INLINE_LAMBDA {
                const Value zero = simd::splat<Value>(0);
                if (left + j < 0 || left + j >= of.width)
                    return line<Value, points>{zero, zero, zero, zero, zero, zero};
                line<Value, Size> x;
                INGRAIN_UNROLL
                for (int i = 0; i < Size; ++i)
                    x[static_cast<std::size_t>(i)] =
                        simd::load<Value>(rows[i] + (left + j - first) * of.channels + channel, count);
                return transform(x);
            },
            [&](isize i, const line<Value, Size>& x)
                INGRAIN_INLINE_LAMBDA { store_line(target + i * points * plane + channel, plane, transform(x)); });
    });
}

} // namespace ingrain::detail::cpu::winograd
