/// Attention over sequences of one length.
#pragma once

#include <ingrain/ops/composed_attention.hpp>
#include <ingrain/ops/concat.hpp>

namespace ingrain {

struct attention_options {
    int heads = 1;       ///< For multi_head_attention.
    bool causal = false; ///< Query i sees keys 0 to i.
    /// Broadcasts to [..., queries, keys]. Booleans say what a query may see; reals are added to the scores.
    /// A query that may see nothing gives zeros.
    tensor mask{};
    double dropout = 0; ///< Of the attention weights.
    bool bias = true;   ///< For multi_head_attention.
    int window = 0;     ///< Unless it is 0, a causal query sees only that many keys: its own and those just before.
    double scale = 0;   ///< Of the scores. 0 is 1 / sqrt(width).
};

namespace detail {

/// Whether the fused kernel can read these as they are: nothing broadcasts but the key heads.
constexpr bool stacked_alike(const shape& query, const shape& key, const shape& value) {
    const bool has_heads = query.rank > (query.batched ? 3 : 2);
    const shape stack = query.with(-2, 1).with(-1, 1), keys = key.with(-2, 1).with(-1, 1);
    return query.rank > 2 && keys == value.with(-2, 1).with(-1, 1) &&
           (has_heads && query[-3] % key[-3] == 0 ? stack.with(-3, key[-3]) : stack) == keys;
}

/// Whether a mask broadcasts to the scores. If the operands do not fit, it leaves saying so to matmul.
constexpr bool require_mask(tensor mask, const shape& query, const shape& key) {
    shape scores = query.with(-1, 1);
    const shape keys = key.with(-2, 1).with(-1, 1);
    if (!mask || !broadcast_into(scores, has_grouped_heads(key, query) ? keys.with(-3, 1) : keys)) return true;
    shape whole = scores = scores.with(-1, key[-2]);
    return mask.graph().require(broadcast_into(whole, mask.shape()) && whole == scores, "its mask ", mask.shape(),
                                " does not broadcast to the scores ", scores);
}

} // namespace detail

/// softmax(scale * query * transpose(key)) * value, for operands of [..., positions, width]. The axis before the
/// positions counts heads, and those of the key and the value may divide the query's: each then serves that many
/// neighbours.
constexpr tensor attention(tensor query, tensor key, tensor value, const attention_options& options = {}) {
    graph& g = query.graph();
    const graph::layer scope(g, "attention");
    const tensor mask = options.mask;
    if (!g.require(query.rank() >= 2 && query.extent(-1) == key.extent(-1) && key.extent(-2) == value.extent(-2),
                   "query ", query.shape(), ", key ", key.shape(), " and value ", value.shape(),
                   " do not fit; the first two need one width, and the last two the same positions") ||
        !detail::require_real(query) || !detail::require_real(key) || !detail::require_real(value) ||
        !detail::require_mask(mask, query.shape(), key.shape()) || !detail::require_rate(g, options.dropout) ||
        !g.require(options.window == 0 || (options.window > 0 && options.causal), "the window is ", options.window,
                   "; it must be 0, or positive with causal"))
        return g.nothing();

    attending chosen{.scale = detail::attention_scale(options.scale, query.extent(-1)),
                     .causal = options.causal ? 1 : 0,
                     .window = options.window,
                     .bias_hides = 1};
    if (g.training() && options.dropout > 0) {
        chosen.dropout = detail::next_masking(g, options.dropout);
        chosen.kept_factor = 1 / (1 - options.dropout);
    }
    const bool adds = mask && mask.element() == dtype::real;
    tensor_list inputs{query,
                       key,
                       value,
                       g.nothing(),
                       mask && !adds ? cast(mask, dtype::boolean) : g.nothing(),
                       adds ? mask : g.nothing()};
    const shape result = query.shape().with(-1, value.extent(-1));
    const bool matrices = std::ranges::all_of(tensor_list{query, key, value},
                                              [](tensor x) { return x.rank() == 2 && !x.shape().batched; });
    for (int slot = attending::query; matrices && slot <= attending::value; ++slot)
        inputs[slot] = reshape(inputs[slot], {1, inputs[slot].extent(0), inputs[slot].extent(1)});
    if (!detail::stacked_alike(inputs[0].shape(), inputs[1].shape(), inputs[2].shape()))
        return detail::composed_attention(inputs, chosen);
    return reshape(detail::fused_attention(inputs, inputs[0].shape().with(-1, result[-1]), chosen), result);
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
