/// Elementwise arithmetic. Operands broadcast, and either may be a plain number.
#pragma once

#include <ingrain/ops/elementwise.hpp>

namespace ingrain {

/// A tensor, or a number that becomes a scalar in its graph.
template <class Value>
concept term = std::same_as<Value, tensor> || std::is_arithmetic_v<Value>;

/// Two terms, of which at least one is a tensor.
template <class A, class B>
concept terms = term<A> && term<B> && (std::same_as<A, tensor> || std::same_as<B, tensor>);

namespace ops {

/// y = x, in a new shape or element type.
struct copy : elementwise {
    static constexpr std::string_view name = "copy";
    static auto forward(auto x) { return x; }
    static constexpr void derive(derivation& d) { d.set(0, d.output_gradient()); }
};

struct neg : elementwise {
    static constexpr std::string_view name = "neg";
    static auto forward(auto x) { return -x; }
    static constexpr void derive(derivation& d);
};

struct add : elementwise {
    static constexpr std::string_view name = "add";
    static auto forward(auto a, auto b) { return a + b; }
    static constexpr void derive(derivation& d) {
        d.set(0, d.output_gradient());
        d.set(1, d.output_gradient());
    }
};

struct sub : elementwise {
    static constexpr std::string_view name = "sub";
    static auto forward(auto a, auto b) { return a - b; }
    static constexpr void derive(derivation& d);
};

struct mul : elementwise {
    static constexpr std::string_view name = "mul";
    static auto forward(auto a, auto b) { return a * b; }
    static constexpr void derive(derivation& d);
};

/// Where dy is 0 so are both gradients, even of a division by 0 whose result nothing uses.
struct div : elementwise {
    static constexpr std::string_view name = "div";
    static auto forward(auto a, auto b) { return a / b; }
    static auto backward(auto b, auto dy) { return simd::select(dy == simd::zero_like(dy), dy, dy / b); }
    static auto backward(auto b, auto y, auto dy) { return simd::select(dy == simd::zero_like(dy), dy, -(dy / b * y)); }
    static constexpr void derive(derivation& d) {
        d.by_kernel({0}, {.inputs = {1}});
        d.by_kernel({1}, {.inputs = {1}, .outputs = {0}});
    }
};

struct square : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "square";
    static auto forward(auto x) { return x * x; }
    static auto backward(auto x, auto dy) { return (x + x) * dy; }
};

} // namespace ops

template <> struct registry<id_of<ops::copy>> : registered<ops::copy> {};
template <> struct registry<id_of<ops::neg>> : registered<ops::neg> {};
template <> struct registry<id_of<ops::add>> : registered<ops::add> {};
template <> struct registry<id_of<ops::sub>> : registered<ops::sub> {};
template <> struct registry<id_of<ops::mul>> : registered<ops::mul> {};
template <> struct registry<id_of<ops::div>> : registered<ops::div> {};
template <> struct registry<id_of<ops::square>> : registered<ops::square> {};

namespace detail {

/// A whole number beside an integer tensor stays an integer.
template <term Value> constexpr tensor as_tensor(Value value, [[maybe_unused]] tensor beside) {
    if constexpr (std::same_as<Value, tensor>) {
        return value;
    } else {
        const bool whole = std::integral<Value> && beside.element() != dtype::real;
        return beside.graph().scalar(static_cast<double>(value), whole ? dtype::integer : dtype::real);
    }
}

template <term A, term B> constexpr tensor_list both(A a, B b) {
    if constexpr (std::same_as<A, tensor>)
        return {a, as_tensor(b, a)};
    else
        return {as_tensor(a, b), b};
}

/// The result is real if an input is, and otherwise integer.
template <elementwise_operation Op> constexpr tensor arithmetic(const tensor_list& inputs, const name& label = {}) {
    return map<Op>(inputs, common_element(inputs) == dtype::real ? dtype::real : dtype::integer, label);
}

} // namespace detail

/// x repeated along the axes where it has extent 1 or none.
constexpr tensor broadcast_to(tensor x, const shape& extents) {
    graph& g = x.graph();
    const graph::layer scope(g, "broadcast_to");
    const shape wanted = extents.for_samples(g.max_batch());
    shape whole = wanted;
    if (x.shape() == wanted) return x;
    if (!g.require(wanted.rank <= max_rank && detail::broadcast_into(whole, x.shape()) && whole == wanted, x.shape(),
                   " does not broadcast to ", wanted))
        return g.nothing();
    return g.apply<ops::copy>({x}, {wanted, x.element()});
}

/// One value everywhere.
constexpr tensor full(graph& g, const shape& extents, double value, dtype element = dtype::real) {
    return broadcast_to(g.scalar(value, element), extents);
}

constexpr tensor neg(tensor x) { return detail::arithmetic<ops::neg>({x}); }
constexpr tensor square(tensor x) { return detail::arithmetic<ops::square>({x}); }

template <term A, terms<A> B> constexpr tensor add(A a, B b, const name& label = {}) {
    return detail::arithmetic<ops::add>(detail::both(a, b), label);
}
template <term A, terms<A> B> constexpr tensor sub(A a, B b, const name& label = {}) {
    return detail::arithmetic<ops::sub>(detail::both(a, b), label);
}
template <term A, terms<A> B> constexpr tensor mul(A a, B b, const name& label = {}) {
    return detail::arithmetic<ops::mul>(detail::both(a, b), label);
}
/// Real, even of two integers.
template <term A, terms<A> B> constexpr tensor div(A a, B b, const name& label = {}) {
    return map<ops::div>(detail::both(a, b), dtype::real, label);
}

constexpr tensor operator-(tensor x) { return neg(x); }
template <term A, terms<A> B> constexpr tensor operator+(A a, B b) { return add(a, b); }
template <term A, terms<A> B> constexpr tensor operator-(A a, B b) { return sub(a, b); }
template <term A, terms<A> B> constexpr tensor operator*(A a, B b) { return mul(a, b); }
template <term A, terms<A> B> constexpr tensor operator/(A a, B b) { return div(a, b); }

constexpr void ops::neg::derive(derivation& d) { d.set(0, -d.output_gradient()); }

constexpr void ops::sub::derive(derivation& d) {
    d.set(0, d.output_gradient());
    if (d.wanted(1)) d.set(1, -d.output_gradient());
}

constexpr void ops::mul::derive(derivation& d) {
    if (d.wanted(0)) d.set(0, d.output_gradient() * d.input(1));
    if (d.wanted(1)) d.set(1, d.output_gradient() * d.input(0));
}

} // namespace ingrain
