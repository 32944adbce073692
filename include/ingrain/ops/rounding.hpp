/// Rounding, remainders, and the division and powers of integers. All are exact.
#pragma once

#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/functions.hpp>

#include <limits>

namespace ingrain {
namespace detail {

/// x at the nearest number with this many binary digits, by Veltkamp's splitting.
template <simd::value Value> INGRAIN_INLINE Value with_digits(Value x, int digits) {
    constexpr int own = std::numeric_limits<std::conditional_t<std::same_as<Value, double>, double, float>>::digits;
    const Value split = simd::settled(x * simd::splat<Value>((std::int64_t{1} << (own - digits)) + 1));
    return split - simd::settled(split - x);
}

/// x at the nearest whole number, and at the even one of two.
template <simd::value Value> INGRAIN_INLINE Value nearest_whole(Value x) {
    const Value size = simd::abs(x), rounder = simd::like(x, std::same_as<Value, double> ? 0x1p52 : 0x1p23);
    const Value whole = simd::settled(size + rounder) - rounder;
    return simd::select(size < rounder, simd::select(x < simd::zero_like(x), -whole, whole), x);
}

} // namespace detail

namespace ops {

/// No gradient passes.
struct floor : elementwise {
    static constexpr std::string_view name = "floor";
    static auto forward(auto x) {
        const auto whole = detail::nearest_whole(x);
        return simd::select(x < whole, whole - simd::one_like(x), whole);
    }
};

/// What is left of a once b has been taken from it a whole number of times. It has the sign of a.
struct fmod : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "fmod";
    template <simd::value Value> static Value forward(Value a, Value b) {
        if constexpr (simd::batch<Value>) {
            std::array<float, static_cast<std::size_t>(simd::lanes<Value>)> left, right;
            simd::store(left.data(), a);
            simd::store(right.data(), b);
            for (std::size_t lane = 0; lane < left.size(); ++lane) left[lane] = std::fmod(left[lane], right[lane]);
            return simd::load<Value>(left.data());
        } else {
            return std::fmod(a, b);
        }
    }
    static auto backward(auto a, auto b, auto dy) {
        return std::array{dy, detail::nearest_whole((forward(a, b) - a) / b) * dy};
    }
};

/// The nearest float16. The gradient passes unchanged.
struct round_to_float16 : copy {
    static constexpr std::string_view name = "round_to_float16";
    static auto forward(auto x) {
        const auto size = simd::abs(x);
        const auto subnormal = detail::nearest_whole(x * simd::like(x, 0x1p24)) * simd::like(x, 0x1p-24);
        const auto finite = simd::select(size < simd::like(x, 0x1p-14), subnormal, detail::with_digits(x, 11));
        return simd::select(size < simd::like(x, 65520), finite,
                            x * simd::like(x, std::numeric_limits<double>::infinity()));
    }
};

/// The nearest bfloat16, likewise.
struct round_to_bfloat16 : copy {
    static constexpr std::string_view name = "round_to_bfloat16";
    static auto forward(auto x) {
        // Splitting a large number would overflow.
        const auto size = simd::abs(x), one = simd::one_like(x);
        const auto scale = simd::select(one < size, simd::like(x, 0x1p32), one);
        return simd::select(size < simd::like(x, 0x1.ffp127), detail::with_digits(x / scale, 8) * scale,
                            x * simd::like(x, std::numeric_limits<double>::infinity()));
    }
};

} // namespace ops

template <> struct registry<id_of<ops::floor>> : registered<ops::floor> {};
template <> struct registry<id_of<ops::fmod>> : registered<ops::fmod> {};
template <> struct registry<id_of<ops::round_to_float16>> : registered<ops::round_to_float16> {};
template <> struct registry<id_of<ops::round_to_bfloat16>> : registered<ops::round_to_bfloat16> {};

constexpr tensor floor(tensor x) { return x.element() == dtype::real ? map<ops::floor>({stop_gradient(x)}) : x; }
constexpr tensor round_to_float16(tensor x) { return map<ops::round_to_float16>({x}); }
constexpr tensor round_to_bfloat16(tensor x) { return map<ops::round_to_bfloat16>({x}); }

template <term A, terms<A> B> constexpr tensor fmod(A a, B b) {
    return detail::arithmetic<ops::fmod>(detail::both(a, b));
}

/// a / b as an integer, cut towards zero.
template <term A, terms<A> B> constexpr tensor integer_div(A a, B b) {
    return map<ops::div>(detail::both(a, b), dtype::integer);
}

/// pow(base, exponent) as an integer, cut towards zero.
template <term A, terms<A> B> constexpr tensor integer_pow(A base, B exponent) {
    return map<ops::pow>(detail::both(base, exponent), dtype::integer);
}

} // namespace ingrain
