/// The operations that every normalisation layer is made of.
#pragma once

#include <ingrain/ops/rectifiers.hpp>
#include <ingrain/ops/reduce.hpp>

#include <array>

namespace ingrain {
namespace ops {

/// The mean, 1 / sqrt(variance + epsilon), and the unbiased variance, which is 0 for a single value.
/// The anchor keeps the sum of squares from cancelling, so one pass is enough.
struct moments : detail::reducing {
    static constexpr std::string_view name = "moments";
    static constexpr bool skips_unused_outputs = true;
    static constexpr bool anchored = true;
    static constexpr int totals = 2;
    static auto terms(auto x) { return std::array{x, x * x}; }
    static auto finish(auto all, auto count, auto epsilon) {
        const auto one = simd::one_like(count), centre = all[0] / count;
        const auto squares = simd::max(simd::fma(-centre, all[0], all[1]), simd::zero_like(count));
        return std::array{centre, one / simd::sqrt(squares / count + epsilon), squares / simd::max(count - one, one)};
    }
};

/// 1 / sqrt(mean(x^2) + epsilon).
struct inverse_rms : detail::reducing {
    static constexpr std::string_view name = "inverse_rms";
    static auto terms(auto x) { return std::array{x * x}; }
    static auto finish(auto all, auto count, auto epsilon) {
        return std::array{simd::one_like(count) / simd::sqrt(all[0] / count + epsilon)};
    }
};

/// With g = dy * weight and z = (x - mean) * scale: the sums of g * z and of g, then their means.
struct gradient_moments : detail::reducing {
    static constexpr std::string_view name = "gradient_moments";
    static constexpr bool skips_unused_outputs = true;
    static constexpr int totals = 2;
    static constexpr int inputs = 5;
    static auto terms(auto dy, auto x, auto centre, auto scale, auto weight) {
        const auto g = dy * weight;
        return std::array{g * ((x - centre) * scale), g};
    }
    static auto finish(auto all, auto count, auto /*option*/) {
        return std::array{all[0], all[1], all[0] / count, all[1] / count};
    }
};

/// y = (x - mean) * scale * weight + bias, where mean and scale do not depend on x.
struct rescale : elementwise {
    static constexpr std::string_view name = "rescale";
    static auto forward(auto x, auto centre, auto scale, auto weight, auto bias) {
        return simd::fma(x - centre, scale * weight, bias);
    }
    static constexpr void derive(derivation& d);
};

/// The same, where mean and scale are those of x itself. The gradient takes in their part, so they pass none.
struct standardize : rescale {
    static constexpr std::string_view name = "standardize";
    static constexpr void derive(derivation& d);
};

/// dx = scale * outer * (dy * inner - mean(g) - z * mean(g * z)). The weight is `outer` if there is one for each mean,
/// and otherwise `inner`.
struct standardize_gradient : elementwise {
    static constexpr std::string_view name = "standardize_gradient";
    static auto forward(auto dy, auto x, auto centre, auto scale, auto inner, auto outer, auto mean_gz, auto mean_g) {
        return scale * outer * simd::fma(centre - x, scale * mean_gz, simd::fma(dy, inner, -mean_g));
    }
};

/// gradient_moments for a batch norm whose result is rectified, from the gradient after the rectifier. Its slope is 1
/// between 0 and `highest`.
struct rectified_moments : gradient_moments {
    static constexpr std::string_view name = "rectified_moments";
    static constexpr int inputs = 7;
    static auto terms(auto dy, auto x, auto centre, auto scale, auto weight, auto bias, auto highest) {
        const auto y = rescale::forward(x, centre, scale, weight, bias);
        const auto g = simd::select(y < highest, relu::backward(y, dy), simd::zero_like(dy));
        return std::array{g * ((x - centre) * scale), g};
    }
};

/// standardize_gradient for the same.
template <elementwise_operation Rectifier> struct rectified_norm_gradient : elementwise {
    static auto forward(auto dy, auto x, auto centre, auto scale, auto weight, auto bias, auto mean_gz, auto mean_g) {
        const auto g = Rectifier::backward(rescale::forward(x, centre, scale, weight, bias), dy);
        return scale * weight * simd::fma(centre - x, scale * mean_gz, g - mean_g);
    }
};
struct relu_norm_gradient : rectified_norm_gradient<relu> {
    static constexpr std::string_view name = "relu_norm_gradient";
};
struct relu6_norm_gradient : rectified_norm_gradient<relu6> {
    static constexpr std::string_view name = "relu6_norm_gradient";
};

} // namespace ops

template <> struct registry<id_of<ops::moments>> : registered<ops::moments> {};
template <> struct registry<id_of<ops::inverse_rms>> : registered<ops::inverse_rms> {};
template <> struct registry<id_of<ops::gradient_moments>> : registered<ops::gradient_moments> {};
template <> struct registry<id_of<ops::rescale>> : registered<ops::rescale> {};
template <> struct registry<id_of<ops::standardize>> : registered<ops::standardize> {};
template <> struct registry<id_of<ops::standardize_gradient>> : registered<ops::standardize_gradient> {};
template <> struct registry<id_of<ops::rectified_moments>> : registered<ops::rectified_moments> {};
template <> struct registry<id_of<ops::relu_norm_gradient>> : registered<ops::relu_norm_gradient> {};
template <> struct registry<id_of<ops::relu6_norm_gradient>> : registered<ops::relu6_norm_gradient> {};

namespace detail {

/// Of a rescale or a standardize, down to the shape `to`.
constexpr tensor_list gradient_moments(const derivation& d, tensor weight, const shape& to) {
    return d.graph().apply_many<ops::gradient_moments>(
        {d.output_gradient(), d.input(0), d.input(1), d.input(2), weight}, {{to}, {to}, {to}, {to}});
}

constexpr void derive_weight_and_bias(derivation& d) {
    if (!d.wanted(3) && !d.wanted(4)) return;
    shape to;
    for (int axis = -d.output().rank(); axis < 0; ++axis) to.append(d.input(d.wanted(3) ? 3 : 4).extent(axis));
    const tensor_list sums = gradient_moments(d, d.graph().scalar(1), to);
    d.set(3, sums[0]);
    d.set(4, sums[1]);
}

} // namespace detail

constexpr void ops::rescale::derive(derivation& d) {
    detail::derive_weight_and_bias(d);
    if (d.wanted(0)) d.set(0, d.output_gradient() * (d.input(2) * d.input(3)));
}

constexpr void ops::standardize::derive(derivation& d) {
    graph& g = d.graph();
    const tensor one = g.scalar(1), weight = d.input(3);
    const shape to = d.input(2).shape();
    bool per_mean = !to.batched; // as in a batch norm, where the weight's sums are those that x needs too
    for (int axis = -to.rank; axis < 0; ++axis) per_mean = per_mean && weight.extent(axis) == to[axis];
    const tensor_list sums = detail::gradient_moments(d, per_mean ? one : weight, to);
    if (per_mean) {
        d.set(3, sums[0]);
        d.set(4, sums[1]);
    } else {
        detail::derive_weight_and_bias(d);
    }
    if (!d.wanted(0)) return;
    const bool centred = d.input(1).rank() > 0;
    d.set(0, g.apply<standardize_gradient>({d.output_gradient(), d.input(0), d.input(1), d.input(2),
                                            per_mean ? one : weight, per_mean ? weight : one, sums[2],
                                            centred ? sums[3] : g.scalar(0)},
                                           d.input(0).type()));
}

} // namespace ingrain
