/// Smooth activations.
#pragma once

#include <ingrain/base/simd_math.hpp>
#include <ingrain/ops/arithmetic.hpp>

#include <array>
#include <numbers>

namespace ingrain {
namespace ops {

/// y = 1 / (1 + exp(-x)).
struct sigmoid : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "sigmoid";
    static auto forward(auto x) { return simd::sigmoid(x); }
    static auto backward(auto y, auto dy) { return y * (simd::one_like(y) - y) * dy; }
};

struct tanh : differentiable_elementwise<keeps::output> {
    static constexpr std::string_view name = "tanh";
    static auto forward(auto x) { return simd::tanh(x); }
    static auto backward(auto y, auto dy) { return simd::fma(-y, y, simd::one_like(y)) * dy; }
};

/// y = x * sigmoid(x).
struct silu : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "silu";
    static auto forward(auto x) { return x * simd::sigmoid(x); }
    static auto backward(auto x, auto dy) {
        const auto gate = simd::sigmoid(x), one = simd::one_like(x);
        return gate * simd::fma(x, one - gate, one) * dy;
    }
};

/// y = x * P(X <= x) for a standard normal X.
struct gelu : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "gelu";
    static auto forward(auto x) { return x * simd::like(x, 0.5) * simd::erfc(scaled(x)); }
    static auto backward(auto x, auto dy) {
        const auto z = scaled(x), bell = simd::exp_of_negative(simd::settled(-z * z));
        return simd::fma(z * simd::like(x, -std::numbers::inv_sqrtpi), bell, simd::like(x, 0.5) * simd::erfc(z)) * dy;
    }

private:
    static auto scaled(auto x) { return x * simd::like(x, -std::numbers::sqrt2 / 2); }
};

/// y = x * (1 + tanh(u)) / 2 with u = sqrt(2 / pi) * (x + 0.044715 x^3), which is x * sigmoid(2u).
struct gelu_tanh : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "gelu_tanh";
    static auto forward(auto x) { return x * simd::sigmoid(x * parabola(x, 1)); }
    static auto backward(auto x, auto dy) {
        const auto gate = simd::sigmoid(x * parabola(x, 1)), one = simd::one_like(x);
        return gate * simd::fma(x * (one - gate), parabola(x, 3), one) * dy;
    }

private:
    static auto parabola(auto x, double times) {
        constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
        return simd::fma(x * x, simd::like(x, times * slope * 0.044715), simd::like(x, slope));
    }
};

/// y = Activation(gate) * x. The backward pass keeps two tensors, where the product of two operations keeps three.
template <elementwise_operation Activation> struct gated : differentiable_elementwise<keeps::inputs, 2> {
    static auto forward(auto gate, auto x) { return Activation::forward(gate) * x; }
    static auto backward(auto gate, auto x, auto dy) {
        return std::array{Activation::backward(gate, x * dy), Activation::forward(gate) * dy};
    }
};

struct swiglu : gated<silu> {
    static constexpr std::string_view name = "swiglu";
};

struct geglu_tanh : gated<gelu_tanh> {
    static constexpr std::string_view name = "geglu_tanh";
};

/// y = x if x > 0, else alpha * (exp(x) - 1).
struct elu : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "elu";
    static auto forward(auto x, auto alpha) { return simd::select(x > simd::zero_like(x), x, alpha * simd::expm1(x)); }
    static auto backward(auto x, auto alpha, auto dy) {
        return simd::select(x > simd::zero_like(x), dy, alpha * simd::exp(x) * dy);
    }
};

/// y = log(1 + exp(x)), in a form that cannot overflow.
struct softplus : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "softplus";
    static auto forward(auto x) {
        return simd::max(x, simd::zero_like(x)) + simd::settled(simd::log1p(simd::exp(-simd::abs(x))));
    }
    static auto backward(auto x, auto dy) { return simd::sigmoid(x) * dy; }
};

} // namespace ops

template <> struct registry<id_of<ops::sigmoid>> : registered<ops::sigmoid> {};
template <> struct registry<id_of<ops::tanh>> : registered<ops::tanh> {};
template <> struct registry<id_of<ops::silu>> : registered<ops::silu> {};
template <> struct registry<id_of<ops::gelu>> : registered<ops::gelu> {};
template <> struct registry<id_of<ops::gelu_tanh>> : registered<ops::gelu_tanh> {};
template <> struct registry<id_of<ops::swiglu>> : registered<ops::swiglu> {};
template <> struct registry<id_of<ops::geglu_tanh>> : registered<ops::geglu_tanh> {};
template <> struct registry<id_of<ops::elu>> : registered<ops::elu> {};
template <> struct registry<id_of<ops::softplus>> : registered<ops::softplus> {};

constexpr tensor sigmoid(tensor x) { return map<ops::sigmoid>({x}); }
constexpr tensor tanh(tensor x) { return map<ops::tanh>({x}); }
constexpr tensor silu(tensor x) { return map<ops::silu>({x}); }
constexpr tensor gelu(tensor x) { return map<ops::gelu>({x}); }
constexpr tensor gelu_tanh(tensor x) { return map<ops::gelu_tanh>({x}); }
constexpr tensor swiglu(tensor gate, tensor x) { return map<ops::swiglu>({gate, x}); }
constexpr tensor geglu_tanh(tensor gate, tensor x) { return map<ops::geglu_tanh>({gate, x}); }
constexpr tensor elu(tensor x, double alpha = 1) { return map<ops::elu>({x, x.graph().scalar(alpha)}); }

/// log(1 + exp(beta * x)) / beta.
constexpr tensor softplus(tensor x, double beta = 1) {
    return beta == 1 ? map<ops::softplus>({x}) : map<ops::softplus>({x * beta}) / beta;
}

} // namespace ingrain
