/// Transposes and slices: both read their input at fixed strides. The batch stays first and whole.
#pragma once

#include <ingrain/ops/channels.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/pick.hpp>

#include <limits>

namespace ingrain {

/// The options of a transpose's or a slice's node: y[i, j, ...] = x[offset + i * strides[0] + j * strides[1] + ...].
struct striding {
    int offset = 0;
    int strides[max_rank]{};
    int source_axes[max_rank]{}; ///< Of a transpose.
};

struct slice_options {
    /// Stands for the end of the axis, at which the step's sign makes a slice start or stop.
    static constexpr int open = std::numeric_limits<int>::max();

    int axis = -1;
    /// As in Python: negative ones count from the end, and both are cut to fit.
    int start = open;
    int stop = open;
    int step = 1;
};

namespace ops {

struct transpose {
    static constexpr std::string_view name = "transpose";
    static constexpr void derive(derivation& d);
};

/// With a step other than 1; the others are crops by `pad`.
struct slice {
    static constexpr std::string_view name = "slice";
    static constexpr void derive(derivation& d) { d.by_kernel({0}); }
};

} // namespace ops

template <> struct registry<id_of<ops::transpose>> : registered<ops::transpose> {};
template <> struct registry<id_of<ops::slice>> : registered<ops::slice> {};

template <class Op>
concept strided_operation = std::same_as<Op, ops::transpose> || std::same_as<Op, ops::slice>;

/// Axis i of the result is axis order[i] of x: transpose(x, {0, 2, 1}).
constexpr tensor transpose(tensor x, const axes& order) {
    graph& g = x.graph();
    const graph::layer scope(g, "transpose");
    const shape from = x.shape();
    shape to = from;
    striding reading;
    positions seen;
    bool moves = false;
    for (int at = 0, latest = -1; at < order.size() && detail::require_axis(x, order[at]); ++at) {
        const int axis = reading.source_axes[at] = from.axis(order[at]);
        seen.bits |= positions{axis}.bits;
        to.extents[at] = from[axis];
        reading.strides[at] = static_cast<int>(from.size(axis + 1));
        if (from[axis] > 1) moves = std::exchange(latest, axis) > axis || moves;
    }
    if (!g.require(order.size() == from.rank && std::popcount(seen.bits) == from.rank,
                   "the order must name each axis of ", from, " once") ||
        !g.require(!from.batched || reading.source_axes[0] == 0, "the batch must stay the first axis"))
        return g.nothing();
    return moves ? g.apply<ops::transpose>({x}, {to, x.element()}, reading) : reshape(x, to);
}

constexpr tensor slice(tensor x, const slice_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "slice");
    if (!detail::require_fixed_axis(x, options.axis) || !g.require(options.step != 0, "step cannot be 0"))
        return g.nothing();
    const shape from = x.shape();
    const int axis = from.axis(options.axis), extent = from[axis], lowest = options.step > 0 ? 0 : -1;
    const auto place = [=](isize index) {
        return static_cast<int>(detail::bounded(index < 0 ? index + extent : index, lowest, extent + lowest));
    };
    const int start = options.step > 0 && options.start == options.open ? 0 : place(options.start);
    const int stop = options.step < 0 && options.stop == options.open ? -1 : place(options.stop);
    const auto count = static_cast<int>(options.step > 0 ? detail::divide_up(stop - start, options.step)
                                                         : detail::divide_up(start - stop, -isize{options.step}));
    if (!g.require(count > 0, "it takes nothing from axis ", options.axis, " of ", from)) return g.nothing();
    if (options.step == 1 || count == 1) {
        pad_options crop;
        crop.before[axis] = -start;
        crop.after[axis] = start + count - extent;
        return count == extent ? x : pad(x, crop);
    }
    striding reading{static_cast<int>(start * from.size(axis + 1))};
    for (int at = 0; at < from.rank; ++at)
        reading.strides[at] = static_cast<int>(from.size(at + 1)) * (at == axis ? options.step : 1);
    return detail::in_layout_of(x, g.apply<ops::slice>({x}, {from.with(axis, count), x.element()}, reading));
}

/// x at one index of an axis, without that axis. A negative index counts from the end.
constexpr tensor select(tensor x, int axis, int index) {
    graph& g = x.graph();
    const graph::layer scope(g, "select");
    const int extent = x.extent(axis), start = index < 0 ? index + extent : index;
    if (!detail::require_fixed_axis(x, axis) ||
        !g.require(0 <= start && start < extent, "axis ", axis, " of ", x.shape(), " has no index ", index))
        return g.nothing();
    return reshape(slice(x, {axis, start, start + 1}), detail::without_axis(x.shape(), axis));
}

constexpr void ops::transpose::derive(derivation& d) {
    const auto forward = d.options<striding>();
    axes inverse;
    inverse.count = d.output().rank();
    for (int at = 0; at < inverse.count; ++at) inverse[forward.source_axes[at]] = at;
    d.set(0, ingrain::transpose(d.output_gradient(), inverse));
}

} // namespace ingrain
