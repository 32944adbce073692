/// Choosing one element along an axis by an integer label.
#pragma once

#include <ingrain/ops/axes.hpp>

#include <limits>

namespace ingrain {

/// Says that no label is ignored.
inline constexpr int no_label = std::numeric_limits<int>::min();

struct pick_options {
    int axis = -1;
    int ignored = no_label; ///< This label picks 0. Any other outside the axis is an error at run time.

    constexpr bool ignores(isize label) const { return ignored != no_label && label == ignored; }
};

namespace ops {

/// y[outer, inner] = x[outer, labels[outer, inner], inner].
struct pick {
    static constexpr std::string_view name = "pick";
    static constexpr void derive(derivation& d) { d.by_kernel({0}, {.inputs = {1}}); }
};

} // namespace ops

template <> struct registry<id_of<ops::pick>> : registered<ops::pick> {};

namespace detail {

constexpr shape without_axis(const shape& from, int dropped) {
    shape to;
    to.batched = from.batched;
    for (int axis = 0; axis < from.rank; ++axis)
        if (axis != from.axis(dropped)) to.append(from[axis]);
    return to;
}

} // namespace detail

/// `labels` and the result have the shape of x without the axis.
constexpr tensor pick(tensor x, tensor labels, pick_options options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "pick");
    const shape to = detail::without_axis(x.shape(), options.axis);
    if (!detail::require_fixed_axis(x, options.axis) || !detail::require_real(x) ||
        !g.require(labels.element() == dtype::integer && labels.shape() == to, "labels are ", labels.element(), " ",
                   labels.shape(), "; ", x.shape(), " needs integer ", to))
        return g.nothing();
    options.axis = x.shape().axis(options.axis);
    return g.apply<ops::pick>({x, labels}, {to}, options);
}

} // namespace ingrain
