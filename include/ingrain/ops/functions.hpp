/// Mathematical functions of each element.
#pragma once

#include <ingrain/base/simd_math.hpp>
#include <ingrain/ops/comparisons.hpp>

#include <array>
#include <numbers>

namespace ingrain {
namespace ops {

struct exp : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "exp";
    static auto forward(auto x) { return simd::exp(x); }
    static auto backward(auto y, auto dy) { return y * dy; }
};

struct log : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "log";
    static auto forward(auto x) { return simd::log(x); }
    static auto backward(auto x, auto dy) { return dy / x; }
};

struct sqrt : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "sqrt";
    static auto forward(auto x) { return simd::sqrt(x); }
    static auto backward(auto y, auto dy) { return dy / (y + y); }
};

struct erf : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "erf";
    static auto forward(auto x) { return simd::erf(x); }
    static auto backward(auto x, auto dy) {
        return simd::like(x, 2 * std::numbers::inv_sqrtpi) * simd::exp(-x * x) * dy;
    }
};

/// Its slope is 0 at 0.
struct abs : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "abs";
    static auto forward(auto x) { return simd::abs(x); }
    static auto backward(auto x, auto dy) {
        return simd::select(x < simd::zero_like(x), -dy, detail::only_if(x > simd::zero_like(x), dy));
    }
};

/// The base's gradient is 0 where the exponent is, and the exponent's where the base is.
struct pow : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "pow";
    static auto forward(auto x, auto n) { return simd::pow(x, n); }
    static auto backward(auto x, auto n, auto dy) {
        const auto zero = simd::zero_like(x);
        return std::array{simd::select(n == zero, zero, n * simd::pow(x, n - simd::one_like(n)) * dy),
                          simd::select((x == zero) && (n >= zero), zero, simd::pow(x, n) * simd::log(x) * dy)};
    }
};

/// y = x, and no gradient passes.
struct stop_gradient : elementwise {
    static constexpr std::string_view name = "stop_gradient";
    static auto forward(auto x) { return x; }
};

} // namespace ops

template <> struct registry<id_of<ops::exp>> : registered<ops::exp> {};
template <> struct registry<id_of<ops::log>> : registered<ops::log> {};
template <> struct registry<id_of<ops::sqrt>> : registered<ops::sqrt> {};
template <> struct registry<id_of<ops::erf>> : registered<ops::erf> {};
template <> struct registry<id_of<ops::abs>> : registered<ops::abs> {};
template <> struct registry<id_of<ops::pow>> : registered<ops::pow> {};
template <> struct registry<id_of<ops::stop_gradient>> : registered<ops::stop_gradient> {};

constexpr tensor exp(tensor x) { return map<ops::exp>({x}); }
constexpr tensor log(tensor x) { return map<ops::log>({x}); }
constexpr tensor sqrt(tensor x) { return map<ops::sqrt>({x}); }
constexpr tensor erf(tensor x) { return map<ops::erf>({x}); }
constexpr tensor abs(tensor x) { return detail::arithmetic<ops::abs>({x}); }
constexpr tensor stop_gradient(tensor x) { return map<ops::stop_gradient>({x}, x.element()); }

template <term A, terms<A> B> constexpr tensor pow(A base, B exponent) {
    if constexpr (std::is_arithmetic_v<B>) {
        const tensor x = cast(base, dtype::real);
        const auto power = static_cast<double>(exponent);
        if (power == 0.5) return sqrt(x);
        if (power == 2) return square(x);
        if (power == 3) return square(x) * x;
    }
    return map<ops::pow>(detail::both(base, exponent));
}

} // namespace ingrain
