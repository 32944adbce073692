/// Joining tensors along an axis, and cutting one apart. Each is the other's gradient.
#pragma once

#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/axes.hpp>

#include <initializer_list>
#include <span>

namespace ingrain {
namespace ops {

struct concat : detail::along_one_axis {
    static constexpr std::string_view name = "concat";
    static constexpr void derive(derivation& d);
};

struct split : detail::along_one_axis {
    static constexpr std::string_view name = "split";
    static constexpr bool skips_unused_outputs = true;
    static constexpr void derive(derivation& d);
};

} // namespace ops

template <> struct registry<id_of<ops::concat>> : registered<ops::concat> {};
template <> struct registry<id_of<ops::split>> : registered<ops::split> {};

/// The parts, of which there is at least one, agree in every other axis.
constexpr tensor concat(std::span<const tensor> parts, int axis = -1, const name& label = {}) {
    const tensor first = parts.front();
    graph& g = first.graph();
    const graph::layer scope(g, "concat", label);
    if (parts.size() > tensor_list::capacity) {
        const tensor halves[] = {concat(parts.first(parts.size() / 2), axis),
                                 concat(parts.subspan(parts.size() / 2), axis)};
        return concat(halves, axis);
    }
    if (!detail::require_fixed_axis(first, axis)) return g.nothing();
    tensor_list inputs;
    int extent = 0;
    for (const tensor part : parts) {
        if (!g.require(part.shape().with(axis, 1) == first.shape().with(axis, 1), "shapes ", first.shape(), " and ",
                       part.shape(), " differ outside axis ", axis) ||
            !g.require(part.element() == first.element(), "it cannot join ", first.element(), "s and ", part.element(),
                       "s"))
            return g.nothing();
        extent += part.extent(axis);
        inputs.add(part);
    }
    if (parts.size() == 1) return first;
    return g.apply<ops::concat>(inputs, {first.shape().with(axis, extent), first.element()}, first.shape().axis(axis));
}

constexpr tensor concat(std::initializer_list<tensor> parts, int axis = -1, const name& label = {}) {
    return concat(std::span(parts.begin(), parts.size()), axis, label);
}

/// Parts of these extents, at most eight of them. Use `slice` for more.
constexpr tensor_list split(tensor x, std::span<const int> extents, int axis = -1) {
    graph& g = x.graph();
    const graph::layer scope(g, "split");
    detail::small_list<tensor_type, tensor_list::capacity> parts;
    isize total = 0;
    for (const int extent : extents) {
        total += extent;
        if (g.require(parts.size() < parts.capacity, "it makes at most ", parts.capacity, " parts; use slice for more"))
            parts.add({x.shape().with(axis, extent), x.element()});
    }
    if (!detail::require_fixed_axis(x, axis) ||
        !g.require(total == x.extent(axis), "the parts add up to ", total, ", but axis ", axis, " of ", x.shape(),
                   " is ", x.extent(axis)))
        return g.nothing(tensor_list::capacity);
    return g.apply_many<ops::split>({x}, std::span(parts.begin(), parts.end()), x.shape().axis(axis));
}

constexpr tensor_list split(tensor x, std::initializer_list<int> extents, int axis = -1) {
    return split(x, std::span(extents.begin(), extents.size()), axis);
}

/// That many equal parts.
constexpr tensor_list chunk(tensor x, int parts, int axis = -1) {
    const graph::layer scope(x.graph(), "chunk");
    if (!x.graph().require(parts > 0 && x.extent(axis) % parts == 0, "axis ", axis, " of ", x.shape(),
                           " does not divide into ", parts, " parts"))
        return x.graph().nothing(tensor_list::capacity);
    const detail::list<int> extents(parts, x.extent(axis) / parts);
    return split(x, std::span(extents.begin(), extents.end()), axis);
}

constexpr void ops::concat::derive(derivation& d) {
    const auto axis = d.options<int>();
    detail::small_list<int, tensor_list::capacity> extents;
    while (d.input(extents.size())) extents.add(d.input(extents.size()).extent(axis));
    const tensor_list parts =
        ingrain::split(d.output_gradient(), std::span<const int>(extents.begin(), extents.end()), axis);
    for (int at = 0; at < extents.size(); ++at) d.set(at, parts[at]);
}

constexpr void ops::split::derive(derivation& d) {
    tensor_list parts;
    for (int at = 0; d.output(at); ++at)
        parts.add(d.output_gradient(at) ? d.output_gradient(at) : full(d.graph(), d.output(at).shape(), 0));
    d.set(0, ingrain::concat(std::span<const tensor>(parts.begin(), parts.end()), d.options<int>()));
}

} // namespace ingrain
