/// A tensor's channels: the second axis of a model written in NCHW, and otherwise the last.
#pragma once

#include <ingrain/ops/axes.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain::detail {

constexpr int channel_axis(tensor x) { return channel_axis(x.rank(), x.layout()); }
constexpr int channels_of(tensor x) { return x.extent(channel_axis(x)); }

constexpr bool require_channels(tensor x) {
    return require_real(x) && x.graph().require(x.rank() >= 2, "its input ", x.shape(), " has no channel axis");
}

/// One value for each channel, in a shape that broadcasts against x.
constexpr tensor along_channels(tensor values, tensor x) {
    if (channel_axis(x) == x.rank() - 1) return values;
    shape spread{values.extent(0)};
    while (spread.rank < x.rank() - 1) spread.append(1);
    return reshape(values, spread);
}

/// Marks y, which has the axes of x, as an image in the same layout.
constexpr tensor in_layout_of(tensor x, tensor y) {
    list<tensor_record>& records = internals::tables(x.graph()).tensors;
    if (y) records[y.id()].layout = records[x.id()].layout;
    return y;
}

} // namespace ingrain::detail
