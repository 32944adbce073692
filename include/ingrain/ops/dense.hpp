/// The fully connected layer.
#pragma once

#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/axes.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/stored.hpp>

namespace ingrain {

/// Low-rank adaptation: the layer's weight and bias are frozen, and it adds alpha / rank * x * transpose(B * A).
struct lora_options {
    int rank = 0;       ///< 0 is none.
    double alpha = 0;   ///< The rank, if not given.
    double dropout = 0; ///< Of x on its way to A.
};

struct dense_options {
    int units = 0;
    bool bias = true;
    lora_options lora{};
};

namespace detail {

/// The base of y = f(x, weight) + bias. The three gradients are separate steps, so each is scheduled and fused alone.
struct weighted {
    static constexpr void derive(derivation& d) {
        // After the input's gradient, the weight's can update it at once. Before, it lets that gradient overwrite the
        // input, which counts for more if the input is large and the weight is not.
        constexpr isize large = 1 << 19, times = 256;
        const bool weight_first = d.input(0).shape().size() > greater(large, times * d.input(1).shape().size());
        if (weight_first) d.by_kernel({1}, {.inputs = {0}});
        d.by_kernel({0}, {.inputs = {1}});
        if (!weight_first) d.by_kernel({1}, {.inputs = {0}});
        d.by_kernel({2});
    }
};

struct affine_terms {
    tensor weight;
    tensor bias;
};

constexpr bool require_bias(tensor x, tensor bias, int outputs) {
    return !bias || (require_real(bias) && x.graph().require(bias.shape() == shape{outputs}, "its bias is ",
                                                             bias.shape(), "; expected ", shape{outputs}));
}

constexpr bool require_name(graph& g, const name& label) {
    return g.require(!label.empty(), "a layer with parameters needs a name");
}

} // namespace detail

namespace ops {

/// y[..., o] = sum_i x[..., i] * weight[o, i] + bias[o].
struct dense : detail::weighted {
    static constexpr std::string_view name = "dense";
    static constexpr isize multiply_adds(const signature& s, layout_id /*order*/) {
        return s.gradients.has(2) ? 0 : s.output().size() * s.input()[-1];
    }
};

} // namespace ops

template <> struct registry<id_of<ops::dense>> : registered<ops::dense> {};

/// With a weight of the caller's, [units, inputs], and optionally a bias.
constexpr tensor dense(tensor x, tensor weight, tensor bias = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "dense");
    const shape w = weight.shape();
    if (!detail::require_fixed_axis(x, -1) || !detail::require_real(x) || !detail::require_real(weight) ||
        !g.require(w.rank == 2 && !w.batched && w[1] == x.extent(-1), "its weight is ", w, "; input ", x.shape(),
                   " needs [units, ", x.extent(-1), "]") ||
        !detail::require_bias(x, bias, w[0]))
        return g.nothing();
    if (const detail::stored_source stored(weight); stored.bytes)
        return bias ? stored.multiply(x, true) + bias : stored.multiply(x, true);
    return g.apply<ops::dense>({x, weight, bias}, {x.shape().with(-1, w[0])});
}

/// Adapts any linear layer from x to y. Makes `label.lora_A.weight` [rank, inputs], init::fan_in(inputs),
/// `label.lora_B.weight` [units, rank], of zeros, and the constant `label.lora_scale`.
constexpr tensor lora(tensor x, tensor y, const name& label, const lora_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "lora");
    const auto [rank, alpha, dropped] = options;
    if (rank == 0 || !g.require(rank > 0, "the rank of LoRA is ", rank, "; it must be positive")) return y;
    const tensor down = g.parameter({label, ".lora_A.weight"}, {rank, x.extent(-1)}, init::fan_in(x.extent(-1)));
    const tensor up = g.parameter({label, ".lora_B.weight"}, {y.extent(-1), rank}, init::zeros);
    const tensor scale = g.parameter({label, ".lora_scale"}, {}, init::constant(alpha == 0 ? 1 : alpha / rank),
                                     parameter_kind::constant);
    return y + dense(dense(dropout(x, dropped), down) * scale, up);
}

/// Works on the last axis. Makes `label.weight` [units, inputs] and `label.bias` [units], both init::fan_in(inputs).
/// With a rank for LoRA, those are frozen and `lora` adds its own.
constexpr tensor dense(tensor x, const name& label, const dense_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "dense", label);
    if (!detail::require_name(g, label) ||
        !g.require(options.units > 0, "units is ", options.units, "; it must be positive"))
        return g.nothing();
    const initializer start = init::fan_in(x.extent(-1));
    const tensor weight = g.parameter({label, ".weight"}, {options.units, x.extent(-1)}, start);
    const tensor bias = options.bias ? g.parameter({label, ".bias"}, {options.units}, start) : tensor{};
    if (options.lora.rank > 0) {
        g.freeze(weight);
        if (bias) g.freeze(bias);
    }
    return lora(x, dense(x, weight, bias), label, options.lora);
}

} // namespace ingrain
