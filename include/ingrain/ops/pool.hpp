/// Max and average pooling.
#pragma once

#include <ingrain/ops/reduce.hpp>
#include <ingrain/ops/window.hpp>

namespace ingrain {

struct pool2d_options {
    size2d size{};
    size2d stride{}; ///< The size, if not given.
    ingrain::padding padding = valid;
    /// Keeps a last window that starts inside the input and runs past its padding.
    bool ceil_mode = false;
    /// Whether an average counts explicit padding as zeros, as in PyTorch. `same` padding never counts, as in
    /// TensorFlow, where that rule comes from.
    bool count_padding = true;
};

/// The options of a pool's node.
struct pooling {
    ingrain::window window;
    int count_padding = 0;

    /// The taps of an output that lie on an input of this extent.
    static constexpr interval taps_inside(const window_axis& axis, isize output, isize extent) {
        const isize start = axis.source(output, 0);
        return {detail::greater(0, -start), detail::lesser(axis.taps, extent - start)};
    }
    /// What an average divides by, along one axis.
    constexpr isize divisor(const window_axis& axis, isize output, isize extent) const {
        if (count_padding == 0) return taps_inside(axis, output, extent).size();
        return detail::lesser(axis.taps, extent + axis.after - axis.source(output, 0));
    }
};

namespace ops {

/// The largest cell of each window. A tie goes to the first, padding never wins and NaN always does. The second output
/// is the winner's place in its window, which is all that the gradient needs.
struct max_pool2d {
    static constexpr std::string_view name = "max_pool2d";
    static constexpr op_family family = op_family::image;
    static constexpr bool skips_unused_outputs = true;
    static constexpr void derive(derivation& d) { d.by_kernel({0}, {.outputs = {1}}); }
};

struct avg_pool2d {
    static constexpr std::string_view name = "avg_pool2d";
    static constexpr op_family family = op_family::image;
    static constexpr void derive(derivation& d) { d.by_kernel({0}); }
};

} // namespace ops

template <> struct registry<id_of<ops::max_pool2d>> : registered<ops::max_pool2d> {};
template <> struct registry<id_of<ops::avg_pool2d>> : registered<ops::avg_pool2d> {};

namespace detail {

constexpr int pooled_extent(const window_axis& axis, int inputs, bool ceil_mode) {
    const int whole = axis.outputs(inputs);
    const bool left_over = (inputs + axis.before + axis.after - axis.taps) % axis.stride != 0;
    return ceil_mode && left_over && axis.source(whole, 0) < inputs ? whole + 1 : whole;
}

template <operation Op> constexpr tensor pool(tensor x, int rank, const pool2d_options& options, const name& label) {
    graph& g = x.graph();
    const graph::layer scope(g, Op::name, label);
    if (!require_image(x, rank)) return g.nothing();
    const bool own_stride = options.stride.height != 0 || options.stride.width != 0;
    const window over = fit_window(x, options.size, own_stride ? options.stride : options.size, 1, options.padding);
    if (!g.require(greater(over.y.before, over.y.after) < over.y.taps &&
                       greater(over.x.before, over.x.after) < over.x.taps,
                   "padding must be smaller than the window, or some windows would hold nothing else"))
        return g.nothing();
    const image_extents in = as_image(x.shape(), x.layout());
    const shape y = image_shape(x.shape(), x.layout(), pooled_extent(over.y, in.height, options.ceil_mode),
                                pooled_extent(over.x, in.width, options.ceil_mode), in.channels);
    const pooling made{over, options.count_padding && !options.padding.automatic ? 1 : 0};
    if constexpr (std::same_as<Op, ops::max_pool2d>)
        return g.apply_many<Op>({x}, {{y}, {y, over.taps() <= 256 ? dtype::byte : dtype::integer}}, made)[0];
    else
        return g.apply<Op>({x}, {y}, made);
}

/// The axes of an image or signal that are neither batch nor channels.
constexpr axes spatial_axes(tensor x) {
    axes spatial;
    x.graph().require(x.rank() >= 3, "its input ", x.shape(), " is no image");
    for (int axis = 1; axis < x.rank(); ++axis)
        if (axis != channel_axis(x.rank(), x.layout())) spatial.add(axis);
    return spatial;
}

} // namespace detail

constexpr tensor max_pool2d(tensor x, const pool2d_options& options, const name& label = {}) {
    return detail::pool<ops::max_pool2d>(x, 4, options, label);
}
constexpr tensor avg_pool2d(tensor x, const pool2d_options& options, const name& label = {}) {
    return detail::pool<ops::avg_pool2d>(x, 4, options, label);
}

/// The mean of each channel: [batch, channels].
constexpr tensor global_avg_pool(tensor x) {
    const graph::layer scope(x.graph(), "global_avg_pool");
    return mean(x, {.axes = detail::spatial_axes(x)});
}

/// The largest cell of each channel, a tie going to the first: [batch, channels].
constexpr tensor global_max_pool(tensor x) {
    const graph::layer scope(x.graph(), "global_max_pool");
    const image_extents in = as_image(x.shape(), x.layout());
    return flatten(detail::pool<ops::max_pool2d>(x, x.rank() == 3 ? 3 : 4, {.size = {in.height, in.width}}, {}));
}

} // namespace ingrain
