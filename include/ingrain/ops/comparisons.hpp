/// Comparisons, logic, and choosing between values. Operands broadcast, and all but one may be plain numbers.
#pragma once

#include <ingrain/ops/arithmetic.hpp>

#include <array>

namespace ingrain {
namespace detail {

/// 1 where the condition holds, and 0 elsewhere.
template <simd::value Value> INGRAIN_INLINE Value truth(auto condition) {
    return simd::select(condition, simd::splat<Value>(1), simd::splat<Value>(0));
}

/// x where the condition holds, and 0 elsewhere.
template <simd::value Value> INGRAIN_INLINE Value only_if(auto condition, Value x) {
    return simd::select(condition, x, simd::zero_like(x));
}

} // namespace detail

namespace ops {

struct less : elementwise {
    static constexpr std::string_view name = "less";
    static auto forward(auto a, auto b) { return detail::truth<decltype(a)>(a < b); }
};

struct less_equal : elementwise {
    static constexpr std::string_view name = "less_equal";
    static auto forward(auto a, auto b) { return detail::truth<decltype(a)>(a <= b); }
};

struct equal : elementwise {
    static constexpr std::string_view name = "equal";
    static auto forward(auto a, auto b) { return detail::truth<decltype(a)>(a == b); }
};

/// The value that is not chosen has no effect, even if it is NaN.
struct where : elementwise {
    static constexpr std::string_view name = "where";
    static auto forward(auto condition, auto yes, auto no) {
        return simd::select(condition == simd::zero_like(no), no, yes);
    }
    static constexpr void derive(derivation& d);
};

/// A NaN on either side comes through, and a tie shares the gradient.
struct maximum : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "maximum";
    static auto forward(auto a, auto b) { return simd::select(simd::is_nan(b), b, simd::max(a, b)); }
    static auto backward(auto a, auto b, auto dy) {
        const auto share = simd::select(a == b, dy * simd::like(dy, 0.5), dy);
        return std::array{detail::only_if(a >= b, share), detail::only_if(b >= a, share)};
    }
};

struct minimum : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "minimum";
    static auto forward(auto a, auto b) { return simd::select(simd::is_nan(b), b, simd::min(a, b)); }
    static auto backward(auto a, auto b, auto dy) { return maximum::backward(b, a, dy); }
};

/// y = min(max(x, low), high) for fixed bounds, with slope 0 at both corners.
struct clip : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "clip";
    static auto forward(auto x, auto low, auto high) { return simd::min(simd::max(x, low), high); }
    static auto backward(auto x, auto low, auto high, auto dy) { return detail::only_if((low < x) && (x < high), dy); }
};

} // namespace ops

template <> struct registry<id_of<ops::less>> : registered<ops::less> {};
template <> struct registry<id_of<ops::less_equal>> : registered<ops::less_equal> {};
template <> struct registry<id_of<ops::equal>> : registered<ops::equal> {};
template <> struct registry<id_of<ops::where>> : registered<ops::where> {};
template <> struct registry<id_of<ops::maximum>> : registered<ops::maximum> {};
template <> struct registry<id_of<ops::minimum>> : registered<ops::minimum> {};
template <> struct registry<id_of<ops::clip>> : registered<ops::clip> {};

template <term A, terms<A> B> constexpr tensor less(A a, B b) {
    return map<ops::less>(detail::both(a, b), dtype::boolean);
}
template <term A, terms<A> B> constexpr tensor less_equal(A a, B b) {
    return map<ops::less_equal>(detail::both(a, b), dtype::boolean);
}
template <term A, terms<A> B> constexpr tensor greater(A a, B b) { return less(b, a); }
template <term A, terms<A> B> constexpr tensor greater_equal(A a, B b) { return less_equal(b, a); }
template <term A, terms<A> B> constexpr tensor equal(A a, B b) {
    return map<ops::equal>(detail::both(a, b), dtype::boolean);
}

template <term A, terms<A> B> constexpr tensor operator<(A a, B b) { return less(a, b); }
template <term A, terms<A> B> constexpr tensor operator<=(A a, B b) { return less_equal(a, b); }
template <term A, terms<A> B> constexpr tensor operator>(A a, B b) { return less(b, a); }
template <term A, terms<A> B> constexpr tensor operator>=(A a, B b) { return less_equal(b, a); }

/// Any value but 0 is true.
template <term A, term B> constexpr tensor where(tensor condition, A yes, B no) {
    tensor_list choices;
    if constexpr (terms<A, B>)
        choices = detail::both(yes, no);
    else
        choices = {condition.graph().scalar(static_cast<double>(yes)),
                   condition.graph().scalar(static_cast<double>(no))};
    return map<ops::where>({condition, choices[0], choices[1]}, detail::common_element(choices));
}

constexpr tensor logical_not(tensor x) { return equal(x, 0.0); }
template <term A, terms<A> B> constexpr tensor not_equal(A a, B b) { return logical_not(equal(a, b)); }
constexpr tensor logical_and(tensor a, tensor b) { return not_equal(where(a, b, 0.0), 0.0); }
constexpr tensor logical_or(tensor a, tensor b) { return not_equal(where(a, 1.0, b), 0.0); }

template <term A, terms<A> B> constexpr tensor maximum(A a, B b) {
    return detail::arithmetic<ops::maximum>(detail::both(a, b));
}
template <term A, terms<A> B> constexpr tensor minimum(A a, B b) {
    return detail::arithmetic<ops::minimum>(detail::both(a, b));
}

/// min(max(x, low), high). At a bound x gets no gradient or, if a bound is a tensor, shares it.
template <term Low, term High> constexpr tensor clip(tensor x, Low low, High high) {
    const graph::layer scope(x.graph(), "clip");
    if constexpr (terms<Low, High>)
        return minimum(maximum(x, low), high);
    else
        return detail::arithmetic<ops::clip>({x, detail::as_tensor(low, x), detail::as_tensor(high, x)});
}

/// x in another element type. Reals are cut towards zero, and any value but 0 is true. Here and in arithmetic, an
/// integer that 32 bits cannot hold is an error at run time.
constexpr tensor cast(tensor x, dtype element) {
    if (x.element() == element) return x;
    return element == dtype::boolean ? not_equal(x, 0.0) : map<ops::copy>({x}, element);
}

constexpr void ops::where::derive(derivation& d) {
    if (d.wanted(1)) d.set(1, ingrain::where(d.input(0), d.output_gradient(), 0.0));
    if (d.wanted(2)) d.set(2, ingrain::where(d.input(0), 0.0, d.output_gradient()));
}

} // namespace ingrain
