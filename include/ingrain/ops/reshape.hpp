/// New shapes for the same elements, in the order in which the model was written. They cost nothing unless the
/// computation runs in the other layout.
#pragma once

#include <ingrain/ir/derivation.hpp>

namespace ingrain {
namespace ops {

struct reshape {
    static constexpr std::string_view name = "reshape";
    static constexpr op_family family = op_family::view;
    static constexpr void derive(derivation& d);
};

} // namespace ops

template <> struct registry<id_of<ops::reshape>> : registered<ops::reshape> {};

/// One extent may be -1, for whatever is left. A batched tensor stays batched: reshape(x, {batch, -1, 8}).
constexpr tensor reshape(tensor x, const shape& extents, const name& label = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "reshape", label);
    const shape from = x.shape();
    shape to = extents.for_samples(g.max_batch());
    for (int axis = 0; axis < to.rank && axis < max_rank; ++axis)
        if (to.extents[axis] == -1 && to.size() < 0) to.extents[axis] = static_cast<int>(from.size() / -to.size());
    if (!g.require(from.batched == to.batched, "cannot make ", from, " into ", extents,
                   from.batched ? "; write the first extent as ingrain::batch" : ", which has a batch axis") ||
        !g.require(from.size() == to.size(), "cannot make ", from, " into ", extents))
        return g.nothing();
    return from == to ? x : g.apply<ops::reshape>({x}, {to, x.element()});
}

/// Joins the axes from `first` on into one.
constexpr tensor flatten(tensor x, int first = 1) {
    const graph::layer scope(x.graph(), "flatten");
    const shape from = x.shape();
    if (!x.graph().require(from.has_axis(first) && (from.axis(first) > 0 || !from.batched), "cannot flatten ", from,
                           " from axis ", first))
        return x.graph().nothing();
    shape to;
    to.batched = from.batched;
    for (int axis = 0; axis < from.axis(first); ++axis) to.append(from[axis]);
    to.append(static_cast<int>(from.size(from.axis(first))));
    return reshape(x, to);
}

constexpr void ops::reshape::derive(derivation& d) {
    d.set(0, ingrain::reshape(d.output_gradient(), d.input(0).shape()));
}

} // namespace ingrain
