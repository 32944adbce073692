/// Transcendental functions without branches, within a few units in the last place of float. xsimd 8's own do not
/// compile unoptimised on g++ with AVX-512, and clang leaves them out of line.
#pragma once

#include <ingrain/base/simd_memory.hpp>

#include <numbers>

namespace ingrain::simd {
namespace detail {

template <batch Value> using integers = plain<std::int32_t, Value>;

template <batch Value> INGRAIN_INLINE integers<Value> bits_of(Value x) { return integers<Value>(x.data); }
template <batch Value> INGRAIN_INLINE Value from_bits(integers<Value> bits) { return Value(plain<float, Value>(bits)); }

/// first + x * (second + x * (...)).
template <value Value, std::same_as<double>... Rest>
INGRAIN_INLINE Value polynomial([[maybe_unused]] Value x, double first, Rest... rest) {
    if constexpr (sizeof...(Rest) == 0)
        return splat<Value>(first);
    else
        return simd::fma(polynomial(x, rest...), x, splat<Value>(first));
}

// log(2) in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr double ln2_high = 355.0 / 512;
inline constexpr double ln2_low = std::numbers::ln2 - ln2_high;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// (exp(r) - 1) / r for |r| <= log(2) / 2, by its series.
template <batch Value> INGRAIN_INLINE Value exp_slope(Value r) {
    return polynomial(r, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040);
}

/// The sine, or the cosine. Quarter turns are taken off in double, which serves up to 2^26; the rare lane beyond that
/// goes to the standard library.
template <bool Cosine, batch Value> INGRAIN_INLINE Value sine(Value x) {
    const auto ordinary = simd::abs(x) < like(x, 0x1p26);
    // A loop for the compiler to vectorise: unoptimised, g++ 12 crashes on a vector of 16 doubles.
    float angles[static_cast<std::size_t>(lanes<Value>)];
    std::int32_t quadrants[static_cast<std::size_t>(lanes<Value>)];
    simd::store(angles, simd::select(ordinary, x, zero_like(x)));
    for (int lane = 0; lane < lanes<Value>; ++lane) {
        const auto wide = static_cast<double>(angles[lane]);
        // The offset is whole turns, and makes the conversion round down.
        const auto quarters = static_cast<std::int32_t>(simd::fma(wide, 2 / std::numbers::pi, 0x1p26 + 0.5));
        angles[lane] = static_cast<float>(simd::fma(quarters - 0x1p26, -std::numbers::pi / 2, wide));
        quadrants[lane] = (quarters + (Cosine ? 1 : 0)) & 3;
    }
    const Value r = simd::load<Value>(angles), square = settled(r * r), quadrant = simd::load<Value>(quadrants);
    const Value odd =
        simd::fma(settled(r * square), polynomial(square, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880), r);
    const Value even = polynomial(square, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800);
    const Value near = simd::select(simd::abs(quadrant - like(x, 2)) == one_like(x), even, odd);
    Value y = simd::select(quadrant < like(x, 2), near, -near);
    if (all(ordinary)) [[likely]]
        return y;
    INGRAIN_ROLLED
    for (int lane = 0; lane < lanes<Value>; ++lane)
        if (const float far = x.data[lane]; !(std::abs(far) < 0x1p26F))
            y.data[lane] = Cosine ? std::cos(far) : std::sin(far);
    return y;
}

} // namespace detail

template <value Value> INGRAIN_INLINE Value exp(Value x) {
    if constexpr (!batch<Value>) {
        return std::exp(x);
    } else {
        // x = n log(2) + r. Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits, here
        // with the bias of two exponents.
        const Value limited = simd::min(simd::max(x, like(x, -104)), like(x, 89)),
                    rounder = like(x, 0x1.8p23 + 2 * 127);
        const Value shifted = settled(simd::fma(limited, like(x, std::numbers::log2e), rounder)), n = shifted - rounder;
        const Value r =
            simd::fma(n, like(x, -detail::ln2_low), settled(simd::fma(n, like(x, -detail::ln2_high), limited)));
        // 2^n as two factors, so that the result overflows and underflows by itself.
        using floats = detail::plain<float, Value>;
        const auto whole = detail::plain<std::uint32_t, Value>(shifted.data), half = whole >> 1U;
        const Value near_one = simd::fma(detail::exp_slope(r), r, one_like(x));
        return settled(near_one * Value(floats(half << 23U)) * Value(floats((whole - half) << 23U)));
    }
}

/// exp(x) for x <= 0, in two thirds of the instructions of exp. It is 0 below -88.
template <value Value> INGRAIN_INLINE Value exp_of_negative(Value x) {
    if constexpr (!batch<Value>) {
        return std::exp(x);
    } else {
        // 2^(n + f), where the sum with the rounder leaves n and an exponent's bias in the low bits.
        constexpr double l = std::numbers::ln2;
        const Value limited = simd::max(x, like(x, -88)), rounder = like(x, 0x1.8p23 + 127);
        const Value to_binary = like(x, std::numbers::log2e);
        const Value shifted = settled(simd::fma(limited, to_binary, rounder));
        const Value f = simd::fma(limited, to_binary, rounder - shifted);
        const Value near_one = detail::polynomial(f, 1.0, l, l * l / 2, l * l * l / 6, l * l * l * l / 24,
                                                  l * l * l * l * l / 120, l * l * l * l * l * l / 720);
        const auto exponent = detail::plain<std::uint32_t, Value>(shifted.data) << 23U;
        return settled(near_one * Value(detail::plain<float, Value>(exponent)));
    }
}

template <value Value> INGRAIN_INLINE Value log(Value x) {
    if constexpr (!batch<Value>) {
        return std::log(x);
    } else {
        // x = 2^n m with m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
        constexpr std::int32_t root_half = 0x3f3504f3;
        const auto above = (detail::bits_of(x) & 0x7fffffff) - root_half;
        const Value n(__builtin_convertvector(above >> 23, detail::plain<float, Value>));
        const Value m = detail::from_bits<Value>((above & 0x7fffff) + root_half);
        const Value s = (m - one_like(x)) / (m + one_like(x));
        const Value near = simd::fma(s, detail::polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9),
                                     settled(n * like(x, detail::ln2_low)));
        const Value ordinary =
            simd::select(x < like(x, detail::infinity), simd::fma(n, like(x, detail::ln2_high), near), x);
        const Value outside = simd::select(x == zero_like(x), like(x, -detail::infinity),
                                           like(x, std::numeric_limits<double>::quiet_NaN()));
        return simd::select(x > zero_like(x), ordinary, outside);
    }
}

template <value Value> INGRAIN_INLINE Value expm1(Value x) {
    if constexpr (!batch<Value>)
        return std::expm1(x);
    else
        return simd::select(simd::abs(x) < like(x, std::numbers::ln2 / 2), x * detail::exp_slope(x),
                            simd::exp(x) - one_like(x));
}

template <value Value> INGRAIN_INLINE Value log1p(Value x) {
    if constexpr (!batch<Value>) {
        return std::log1p(x);
    } else { // the quotient makes up for what the sum rounded away
        const Value sum = settled(x + one_like(x)), kept = sum - one_like(x);
        return simd::select(kept == zero_like(x), x, simd::log(sum) * simd::select(kept == x, one_like(x), x / kept));
    }
}

template <value Value> INGRAIN_INLINE Value sigmoid(Value x) { return one_like(x) / (one_like(x) + simd::exp(-x)); }

template <value Value> INGRAIN_INLINE Value tanh(Value x) {
    if constexpr (!batch<Value>) {
        return std::tanh(x);
    } else {
        const Value grown = simd::expm1(simd::min(x + x, like(x, 40)));
        return grown / (grown + like(x, 2));
    }
}

/// 1 - erf(x). For vectors, within 3e-7 in absolute terms, by formula 7.1.26 of Abramowitz and Stegun.
template <value Value> INGRAIN_INLINE Value erfc(Value x) {
    if constexpr (!batch<Value>) {
        return std::erfc(x);
    } else {
        const Value t = one_like(x) / simd::fma(simd::abs(x), like(x, 0.3275911), one_like(x));
        const Value tail =
            settled(t * exp_of_negative(settled(-x * x)) *
                    detail::polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429));
        return simd::select(x < zero_like(x), like(x, 2) - tail, tail);
    }
}

template <value Value> INGRAIN_INLINE Value erf(Value x) {
    if constexpr (!batch<Value>) {
        return std::erf(x);
    } else {
        const Value series =
            detail::polynomial(x * x, 1.0, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320, 1.0 / 9360);
        return simd::select(simd::abs(x) < like(x, 0.625), x * like(x, 2 * std::numbers::inv_sqrtpi) * series,
                            one_like(x) - simd::erfc(x));
    }
}

template <value Value> INGRAIN_INLINE Value sin(Value x) {
    if constexpr (!batch<Value>)
        return std::sin(x);
    else
        return detail::sine<false>(x);
}

template <value Value> INGRAIN_INLINE Value cos(Value x) {
    if constexpr (!batch<Value>)
        return std::cos(x);
    else
        return detail::sine<true>(x);
}

/// A negative base needs a whole exponent. For vectors, the relative error grows with the result's logarithm.
template <value Value> INGRAIN_INLINE Value pow(Value base, Value exponent) {
    if constexpr (!batch<Value>) {
        return std::pow(base, exponent);
    } else {
        const auto is_whole = [](Value x) INGRAIN_INLINE_LAMBDA {
            const Value size = simd::abs(x), rounder = like(x, 0x1p23);
            return (size >= rounder) || (settled(size + rounder) - rounder == size);
        };
        const Value size = simd::exp(settled(exponent * simd::log(simd::abs(base))));
        const Value of_negative =
            simd::select(is_whole(exponent), simd::select(is_whole(exponent * like(base, 0.5)), size, -size),
                         like(base, std::numeric_limits<double>::quiet_NaN()));
        return simd::select(exponent == zero_like(base), one_like(base),
                            simd::select(base < zero_like(base), of_negative, size));
    }
}

} // namespace ingrain::simd
