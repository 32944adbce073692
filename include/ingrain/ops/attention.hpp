/// Attention, from matrix products and a softmax.
#pragma once

#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/softmax.hpp>

namespace ingrain {

struct attention_options {
    int heads = 1;       ///< For multi_head_attention.
    bool causal = false; ///< Query i sees keys 0 to i.
    /// Broadcasts to [..., queries, keys]. Booleans say what a query may see; reals are added to the scores.
    /// A query that may see nothing gives zeros.
    tensor mask{};
    double dropout = 0; ///< Of the attention weights.
    bool bias = true;   ///< For multi_head_attention.
};

/// softmax(query * transpose(key) / sqrt(width)) * value, for operands of [..., positions, width].
constexpr tensor attention(tensor query, tensor key, tensor value, const attention_options& options = {}) {
    constexpr double hidden = -1e30; // finite, so that a row with nothing else gives no NaN
    graph& g = query.graph();
    const graph::layer scope(g, "attention");
    if (!g.require(query.rank() >= 2 && query.extent(-1) == key.extent(-1) && key.extent(-2) == value.extent(-2),
                   "query ", query.shape(), ", key ", key.shape(), " and value ", value.shape(),
                   " do not fit; the first two need one width, and the last two the same positions"))
        return g.nothing();
    tensor scores = matmul(query, key, {.transpose_b = true}) * (1 / detail::square_root(query.extent(-1)));
    tensor visible = options.mask;
    if (shape whole = scores.shape();
        visible && !g.require(detail::broadcast_into(whole, visible.shape()) && whole == scores.shape(), "its mask ",
                              visible.shape(), " does not broadcast to the scores ", scores.shape()))
        return g.nothing();
    if (visible && visible.element() == dtype::real) {
        scores = scores + visible;
        visible = logical_not(visible <= hidden); // a NaN stays visible
    }
    if (options.causal) {
        const tensor queries = reshape(arange(g, query.extent(-2), dtype::real), {-1, 1});
        const tensor earlier = arange(g, key.extent(-2), dtype::real) <= queries;
        visible = visible ? where(earlier, visible, earlier) : earlier;
    }
    if (visible) scores = where(visible, scores, hidden);
    const tensor weights = softmax(scores);
    return matmul(dropout(options.mask ? where(visible, weights, 0.0) : weights, options.dropout), value);
}

/// PyTorch's MultiheadAttention with batch_first, from `query` [batch, queries, width] to `memory` [batch, keys,
/// width]. A mask broadcasts to [batch, heads, queries, keys]. Makes `label.in_proj_weight` [3 * width, width],
/// Xavier uniform, `label.out_proj.weight` [width, width], and their biases, which start at 0.
constexpr tensor multi_head_attention(tensor query, tensor memory, const name& label,
                                      const attention_options& options) {
    graph& g = query.graph();
    const graph::layer scope(g, "multi_head_attention", label);
    const int width = query.extent(-1), heads = options.heads;
    if (!detail::require_name(g, label) ||
        !g.require(query.rank() == 3 && query.shape().with(1, 1) == memory.shape().with(1, 1), "its inputs are ",
                   query.shape(), " and ", memory.shape(), "; expected [batch, positions, width] of one width") ||
        !g.require(heads > 0 && width % heads == 0, heads, " heads do not divide a width of ", width))
        return g.nothing();

    const auto bias_of = [&](std::string_view suffix, int size) {
        return options.bias ? g.parameter({label, suffix}, {size}, init::zeros) : tensor{};
    };
    const double bound = detail::square_root(1.5 / width);
    const tensor weight = g.parameter({label, ".in_proj_weight"}, {3 * width, width}, init::uniform(-bound, bound));
    const tensor bias = bias_of(".in_proj_bias", 3 * width);
    tensor_list parts;
    if (query.id() == memory.id()) {
        parts = chunk(dense(query, weight, bias), 3);
    } else {
        const tensor_list weights = split(weight, {width, 2 * width}, 0),
                          biases = bias ? split(bias, {width, 2 * width}) : tensor_list{};
        const tensor queries = dense(query, weights[0], biases[0]);
        const tensor_list others = chunk(dense(memory, weights[1], biases[1]), 2);
        parts = {queries, others[0], others[1]};
    }
    for (tensor& part : parts) {
        shape by_head = part.shape().with(-1, heads);
        by_head.append(width / heads);
        part = transpose(reshape(part, by_head), {0, 2, 1, 3});
    }
    const tensor joined = flatten(transpose(attention(parts[0], parts[1], parts[2], options), {0, 2, 1, 3}), 2);
    const tensor out_weight = g.parameter({label, ".out_proj.weight"}, {width, width}, init::fan_in(width));
    return dense(joined, out_weight, bias_of(".out_proj.bias", width));
}

/// Self-attention.
constexpr tensor multi_head_attention(tensor x, const name& label, const attention_options& options) {
    return multi_head_attention(x, x, label, options);
}

} // namespace ingrain
