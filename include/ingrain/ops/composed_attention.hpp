/// Attention from matrix products and a softmax, for what the fused kernel does not do.
#pragma once

#include <ingrain/ops/fused_attention.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/rounding.hpp>
#include <ingrain/ops/softmax.hpp>

namespace ingrain::detail {

/// Whether x has several heads, each of which serves several of the query's.
constexpr bool has_grouped_heads(const shape& x, const shape& query) {
    return x[-3] > 1 && query[-3] > x[-3] && query[-3] % x[-3] == 0 && !(x.batched && x.rank == 3) &&
           !(query.batched && query.rank == 3);
}

constexpr tensor for_each_query_head(tensor x, const shape& query) {
    if (!has_grouped_heads(x.shape(), query)) return x;
    return gather(x, integer_div(arange(x.graph(), query[-3]), query[-3] / x.extent(-3)), -3);
}

/// What fused_attention gives for the options that `attention` sets. Here the leading axes may broadcast, and the bias
/// gets a gradient. The last node is the product with the values.
constexpr tensor composed_attention(const tensor_list& inputs, const attending& options) {
    constexpr double hidden = attending::hiding_bias; // finite, so that a row with nothing else gives no NaN
    const tensor query = inputs[attending::query], bias = inputs[attending::bias];
    graph& g = query.graph();
    const tensor key = for_each_query_head(inputs[attending::key], query.shape());
    const tensor value = for_each_query_head(inputs[attending::value], query.shape());
    tensor scores = matmul(query, key, {.transpose_b = true}) * static_cast<double>(options.scale);
    tensor visible = inputs[attending::visible];
    const bool may_see_nothing = visible || bias || (options.window > 0 && query.extent(-2) > key.extent(-2));
    if (bias) {
        scores = scores + bias;
        visible = logical_not(bias <= hidden); // a NaN stays visible
    }
    if (options.causal != 0) {
        const tensor queries = reshape(arange(g, query.extent(-2), dtype::real), {-1, 1});
        const tensor keys = arange(g, key.extent(-2), dtype::real);
        tensor earlier = keys <= queries;
        if (options.window > 0) earlier = where(earlier, keys > queries - options.window, earlier);
        visible = visible ? where(earlier, visible, earlier) : earlier;
    }
    if (visible) scores = where(visible, scores, hidden);
    tensor weights = softmax(scores);
    if (may_see_nothing) weights = where(visible, weights, 0.0);
    if (options.dropout.threshold != 0) weights = dropped(weights, options.dropout, options.kept_factor);
    return matmul(weights, value);
}

} // namespace ingrain::detail
