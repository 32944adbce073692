/// Causal attention for language models, whose batch axis counts tokens: nothing is padded.
#pragma once

#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/fused_attention.hpp>

namespace ingrain {

struct token_attention_options {
    int window = 0;   ///< A token sees the last `window` tokens, itself included. 0 is all.
    double scale = 0; ///< Of the scores. 0 is 1 / sqrt(width).
};

namespace ops {

/// cache[head, positions[token]] = x[token, head]. The rest of the cache stays.
struct write_cache {
    static constexpr std::string_view name = "write_cache";
};

} // namespace ops

template <> struct registry<id_of<ops::write_cache>> : registered<ops::write_cache> {};

namespace detail {

constexpr bool require_tokens(tensor query, tensor key, tensor value, tensor places,
                              const token_attention_options& options) {
    graph& g = query.graph();
    const shape q = query.shape(), k = key.shape();
    return require_real(query) && require_real(key) && require_real(value) &&
           g.require(q.rank == 3 && q.batched && q.with(1, 1) == k.with(1, 1) &&
                         k.with(2, 1) == value.shape().with(2, 1),
                     "query ", q, ", key ", k, " and value ", value.shape(),
                     " do not fit; expected [batch, heads, width], and [batch, key heads, width] twice") &&
           g.require(q[1] % k[1] == 0, k[1], " key heads do not divide ", q[1], " query heads") &&
           g.require(places.element() == dtype::integer && places.rank() == 1 && places.shape().batched,
                     "its positions are ", places.element(), " ", places.shape(), "; expected integer [batch]") &&
           g.require(options.window >= 0, "the window is ", options.window, "; it must be positive, or 0 for none");
}

constexpr tensor attend_tokens(const tensor_list& inputs, attending::sequences form, positions heads_inside,
                               const token_attention_options& options) {
    return fused_attention(inputs, inputs[0].shape().with(-1, inputs[2].extent(-1)),
                           {.form = form,
                            .heads_inside = heads_inside,
                            .scale = attention_scale(options.scale, inputs[0].extent(-1)),
                            .causal = 1,
                            .window = options.window});
}

/// A cache that has taken in x. It is never frozen, since frozen weights may be in read-only memory.
constexpr tensor cache_with(tensor x, tensor places, const name& label, int capacity) {
    graph& g = x.graph();
    const tensor cache =
        g.parameter(label, {x.extent(1), capacity, x.extent(2)}, init::zeros, parameter_kind::statistic);
    if (!cache) return cache;
    program& p = internals::tables(g);
    p.tensors[cache.id()].storage = storage::trainable_weights;
    p.parameters.back().frozen = false;
    internals::overwrite<ops::write_cache>(cache, {x, places});
    return cache;
}

} // namespace detail

/// Examples lie end to end along the batch, and each token attends to itself and those before it in its own. `query` is
/// [batch, heads, width]; `key` and `value` are [batch, key heads, width], and the key heads divide the heads.
/// `positions` is integer [batch] and counts up from 0 in each example; a call in which it does not is refused.
constexpr tensor packed_attention(tensor query, tensor key, tensor value, tensor positions,
                                  const token_attention_options& options = {}) {
    const graph::layer scope(query.graph(), "packed_attention");
    if (!detail::require_tokens(query, key, value, positions, options)) return query.graph().nothing();
    return detail::attend_tokens({query, key, value, positions}, attending::sequences::packed,
                                 ingrain::positions::all(), options);
}

/// The same for a predictor that generates: the tokens of a call continue one sequence. Writes their keys and values at
/// their positions into the statistics `label.keys` and `label.values` [key heads, capacity, width], and attends to
/// those. A call may start at any position up to the next free one, so position 0 starts a new sequence.
constexpr tensor cached_attention(tensor query, tensor key, tensor value, tensor positions, const name& label,
                                  int capacity, const token_attention_options& options = {}) {
    graph& g = query.graph();
    const graph::layer scope(g, "cached_attention", label);
    if (!detail::require_name(g, label) || !detail::require_tokens(query, key, value, positions, options) ||
        !g.require(capacity > 0, "the capacity is ", capacity, "; it must be positive") ||
        !g.require(!g.training(), "it cannot be trained; use packed_attention in a trainer"))
        return g.nothing();
    const tensor keys = detail::cache_with(key, positions, {label, ".keys"}, capacity);
    const tensor values = detail::cache_with(value, positions, {label, ".values"}, capacity);
    return detail::attend_tokens({query, keys, values, positions}, attending::sequences::cached,
                                 {attending::query, attending::result}, options);
}

} // namespace ingrain
