/// Mathematical functions of each element.
#pragma once

#include <ingrain/base/simd_math.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/producers.hpp>

#include <array>
#include <numbers>

namespace ingrain {
namespace detail {

/// dx, or 0 where dy is: a value that a guard has passed over gets no gradient, though its slope be infinite or NaN.
template <simd::value Value> INGRAIN_INLINE Value unless_zero(Value dy, Value dx) {
    return simd::select(dy == simd::zero_like(dy), dy, dx);
}

constexpr void derive_root(derivation& d);

} // namespace detail

namespace ops {

struct exp : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "exp";
    static auto forward(auto x) { return simd::exp(x); }
    static auto backward(auto y, auto dy) { return detail::unless_zero(dy, y * dy); }
};

struct log : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "log";
    static auto forward(auto x) { return simd::log(x); }
    static auto backward(auto x, auto dy) { return detail::unless_zero(dy, dy / x); }
};

struct sqrt : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "sqrt";
    static auto forward(auto x) { return simd::sqrt(x); }
    static auto backward(auto y, auto dy) { return detail::unless_zero(dy, dy / (y + y)); }
    static constexpr void derive(derivation& d) {
        differentiable_elementwise::derive(d);
        detail::derive_root(d);
    }
};

struct erf : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "erf";
    static auto forward(auto x) { return simd::erf(x); }
    static auto backward(auto x, auto dy) {
        return simd::like(x, 2 * std::numbers::inv_sqrtpi) * simd::exp(-x * x) * dy;
    }
};

struct sin : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "sin";
    static auto forward(auto x) { return simd::sin(x); }
    static auto backward(auto x, auto dy) { return simd::cos(x) * dy; }
};

struct cos : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "cos";
    static auto forward(auto x) { return simd::cos(x); }
    static auto backward(auto x, auto dy) { return -simd::sin(x) * dy; }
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
        const auto of_base = simd::select(n == zero, zero, n * simd::pow(x, n - simd::one_like(n)) * dy);
        const auto of_exponent = simd::select((x == zero) && (n >= zero), zero, simd::pow(x, n) * simd::log(x) * dy);
        return std::array{detail::unless_zero(dy, of_base), detail::unless_zero(dy, of_exponent)};
    }
    static constexpr void derive(derivation& d) {
        differentiable_elementwise::derive(d);
        if (const double power = detail::record_of(d.input(1)).literal; 0 < power && power < 1) detail::derive_root(d);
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
template <> struct registry<id_of<ops::sin>> : registered<ops::sin> {};
template <> struct registry<id_of<ops::cos>> : registered<ops::cos> {};
template <> struct registry<id_of<ops::abs>> : registered<ops::abs> {};
template <> struct registry<id_of<ops::pow>> : registered<ops::pow> {};
template <> struct registry<id_of<ops::stop_gradient>> : registered<ops::stop_gradient> {};

namespace detail {

/// Whether x adds up squares or higher powers, as a variance or a norm does before its root.
constexpr bool is_sum_of_powers(tensor x) {
    const producer last(x);
    if (last.is<ops::square>()) return true;
    if (last.is<ops::pow>()) return record_of(last.input(1)).literal > 1;
    if (last.is<ops::sum, ops::mean, ops::reshape, ops::copy, ops::permute>()) return is_sum_of_powers(last.input());
    if (!last.is<ops::add, ops::mul, ops::div, ops::maximum>()) return false;
    const tensor a = last.input(0), b = last.input(1);
    if (!record_of(b).needs_gradient) return is_sum_of_powers(a);
    if (last.is<ops::mul>()) return a.id() == b.id() || is_sum_of_powers(a) || is_sum_of_powers(b);
    return last.is<ops::add>() && is_sum_of_powers(b) && (!record_of(a).needs_gradient || is_sum_of_powers(a));
}

/// A norm or a standard deviation has slope 0 at 0, as in PyTorch. The root of anything else has an infinite one.
constexpr void derive_root(derivation& d) {
    if (d.wanted(0) && is_sum_of_powers(d.input(0))) d.set(0, where(d.output(), d.input_gradient(0), 0.0));
}

} // namespace detail

constexpr tensor exp(tensor x) { return map<ops::exp>({x}); }
constexpr tensor log(tensor x) { return map<ops::log>({x}); }
constexpr tensor sqrt(tensor x) { return map<ops::sqrt>({x}); }
constexpr tensor erf(tensor x) { return map<ops::erf>({x}); }
constexpr tensor sin(tensor x) { return map<ops::sin>({x}); }
constexpr tensor cos(tensor x) { return map<ops::cos>({x}); }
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
