/// Looking up parts of a tensor by integer indices. One outside its axis is an error at run time.
#pragma once

#include <ingrain/ops/dense.hpp>

namespace ingrain {

struct embedding_options {
    int entries = 0;
    int width = 0;
};

namespace ops {

/// y[outer, i, inner] = x[outer, indices[i], inner]. The gradients of a repeated index add up.
struct gather {
    static constexpr std::string_view name = "gather";
    static constexpr void derive(derivation& d) { d.by_kernel({0}, {.inputs = {1}}); }
};

/// y[i] = i.
struct arange {
    static constexpr std::string_view name = "arange";
};

} // namespace ops

template <> struct registry<id_of<ops::gather>> : registered<ops::gather> {};
template <> struct registry<id_of<ops::arange>> : registered<ops::arange> {};

/// The result has the axes of `indices` in place of `axis`. For one index in each sample of a batched x, use `pick`.
constexpr tensor gather(tensor x, tensor indices, int axis = 0) {
    graph& g = x.graph();
    const graph::layer scope(g, "gather");
    const shape from = x.shape(), at = indices.shape();
    if (!detail::require_fixed_axis(x, axis) ||
        !g.require(indices.element() == dtype::integer, "its indices hold ", indices.element(), "s, not integers") ||
        !g.require(!at.batched || from.axis(axis) == 0, "indices ", at,
                   " have a batch axis, which would not stay first along axis ", axis, " of ", from))
        return g.nothing();
    shape to;
    to.batched = from.batched || at.batched;
    for (int kept = 0; kept < from.rank; ++kept) {
        if (kept != from.axis(axis))
            to.append(from[kept]);
        else
            for (int added = 0; added < at.rank; ++added) to.append(at[added]);
    }
    if (const detail::stored_source stored(x); stored.bytes && from.axis(axis) == 0)
        return g.apply<ops::stored_gather>({stored.bytes, indices}, {to}, stored_form{stored.type});
    return g.apply<ops::gather>({x, indices}, {to, x.element()}, from.axis(axis));
}

/// A row of `label.weight` [entries, width], which starts standard normal, for each index.
constexpr tensor embedding(tensor indices, const name& label, const embedding_options& options) {
    graph& g = indices.graph();
    const graph::layer scope(g, "embedding", label);
    if (!detail::require_name(g, label) ||
        !g.require(options.entries > 0 && options.width > 0, "entries is ", options.entries, " and width is ",
                   options.width, "; both must be positive"))
        return g.nothing();
    return gather(g.parameter({label, ".weight"}, {options.entries, options.width}, init::normal(0, 1)), indices);
}

/// 0, 1, ..., count - 1.
constexpr tensor arange(graph& g, int count, dtype element = dtype::integer) {
    const graph::layer scope(g, "arange");
    return g.apply<ops::arange>({}, {{count}, element});
}

} // namespace ingrain
