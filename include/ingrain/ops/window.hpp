/// The sliding window of convolutions and pools.
#pragma once

#include <ingrain/ops/axes.hpp>

namespace ingrain {

/// One number for both spatial axes, or {height, width}.
struct size2d {
    int height = 0;
    int width = 0;

    constexpr size2d() = default;
    constexpr size2d(int both) : height(both), width(both) {}
    constexpr size2d(int rows, int columns) : height(rows), width(columns) {}
};

/// `valid`, `same`, one amount for every side, {vertical, horizontal} or {top, bottom, left, right}.
struct padding {
    int top = 0;
    int bottom = 0;
    int left = 0;
    int right = 0;
    bool automatic = false;

    constexpr padding() = default;
    constexpr padding(int all) : padding(all, all) {}
    constexpr padding(int vertical, int horizontal) : padding(vertical, vertical, horizontal, horizontal) {}
    constexpr padding(int above, int below, int before, int after)
        : top(above), bottom(below), left(before), right(after) {}
};

/// No padding.
inline constexpr padding valid{};

/// Enough for ceil(input / stride) outputs; an odd cell goes at the end.
inline constexpr padding same = [] {
    padding rule;
    rule.automatic = true;
    return rule;
}();

/// A window along one axis. Tap t of output o lies on input o * stride + t * dilation - before.
struct window_axis {
    int taps = 1;
    int stride = 1;
    int dilation = 1;
    int before = 0;
    int after = 0;

    constexpr int span() const { return (taps - 1) * dilation + 1; }
    constexpr isize source(isize output, isize tap) const { return output * stride + tap * dilation - before; }
    constexpr int outputs(int inputs) const { return (inputs + before + after - span()) / stride + 1; }
};

struct window {
    window_axis y;
    window_axis x;

    constexpr int taps() const { return y.taps * x.taps; }
};

namespace detail {

constexpr window_axis fit_axis(window_axis axis, int inputs, bool automatic) {
    if (!automatic) return axis;
    const isize needed = (divide_up(inputs, axis.stride) - 1) * axis.stride + axis.span() - inputs;
    axis.before = static_cast<int>(greater(needed, 0) / 2);
    axis.after = static_cast<int>(greater(needed, 0)) - axis.before;
    return axis;
}

constexpr bool require_image(tensor x, int rank) {
    const bool last = x.layout() == layout_id::nhwc;
    return require_real(x) && x.graph().require(x.rank() == rank, "its input is ", x.shape(), "; expected [batch, ",
                                                last ? "" : "channels, ", rank == 4 ? "height, width" : "length",
                                                last ? ", channels]" : "]");
}

/// "3x2" for an image x, and just the width for a signal.
constexpr text<32> spelled(tensor x, size2d value) {
    return x.rank() == 3 ? text<32>{value.width} : text<32>{value.height, "x", value.width};
}

constexpr bool require_positive(tensor x, std::string_view what, size2d value) {
    return value.height > 0 && value.width > 0
               ? x.graph().require(true)
               : x.graph().require(false, what, " is ", spelled(x, value), "; it must be positive");
}

constexpr bool require_window(tensor x, size2d taps, size2d stride, size2d dilation, const padding& border) {
    return require_positive(x, "the window", taps) && require_positive(x, "the stride", stride) &&
           require_positive(x, "the dilation", dilation) &&
           x.graph().require(lesser(lesser(border.top, border.bottom), lesser(border.left, border.right)) >= 0,
                             "padding cannot be negative");
}

/// Works out the padding and checks that the window fits the image x. After a mistake it is a single cell.
constexpr window fit_window(tensor x, size2d taps, size2d stride, size2d dilation, const padding& border) {
    if (!require_window(x, taps, stride, dilation, border)) return {};
    const image_extents in = as_image(x.shape(), x.layout());
    const window fitted{
        fit_axis({taps.height, stride.height, dilation.height, border.top, border.bottom}, in.height, border.automatic),
        fit_axis({taps.width, stride.width, dilation.width, border.left, border.right}, in.width, border.automatic)};
    const size2d span{fitted.y.span(), fitted.x.span()},
        padded{in.height + fitted.y.before + fitted.y.after, in.width + fitted.x.before + fitted.x.after};
    if (span.height <= padded.height && span.width <= padded.width) return fitted;
    x.graph().require(false, "a window of ", spelled(x, span), " does not fit input ", x.shape(), ", which is ",
                      spelled(x, padded), " with padding");
    return {};
}

/// The shape that a window makes of the image x.
constexpr shape slide(tensor x, const window& over, int channels) {
    const image_extents in = as_image(x.shape(), x.layout());
    return image_shape(x.shape(), x.layout(), over.y.outputs(in.height), over.x.outputs(in.width), channels);
}

} // namespace detail
} // namespace ingrain
