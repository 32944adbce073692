/// Where an image keeps its channels. Any rank from 3 up has a layout: a signal is an image of one spatial axis.
#pragma once

#include <ingrain/ir/shape.hpp>

#include <concepts>

namespace ingrain {

/// A layout as a value. `none` is that of a tensor that is no image.
enum class layout_id : std::uint8_t { none, nhwc, nchw };

constexpr std::string_view describe(layout_id id) {
    return id == layout_id::nhwc ? "nhwc" : id == layout_id::nchw ? "nchw" : "none";
}

namespace layout {

/// Channels last.
struct nhwc {
    static constexpr layout_id id = layout_id::nhwc;
    constexpr operator layout_id() const { return id; }
};

/// Channels first, after the batch.
struct nchw {
    static constexpr layout_id id = layout_id::nchw;
    constexpr operator layout_id() const { return id; }
};

} // namespace layout

template <class Layout>
concept layout_tag = std::same_as<Layout, layout::nhwc> || std::same_as<Layout, layout::nchw>;

/// An image's extents by meaning. A signal has height 1.
struct image_extents {
    int samples = 1;
    int height = 1;
    int width = 1;
    int channels = 1;

    constexpr isize pixels() const { return isize{height} * width; }
    constexpr isize sample_size() const { return pixels() * channels; }
};

/// Reads a shape of rank 3 or 4.
constexpr image_extents as_image(const shape& extents, layout_id order) {
    const bool tall = extents.rank == 4;
    if (order == layout_id::nchw) return {extents[0], tall ? extents[2] : 1, extents[-1], extents[1]};
    return {extents[0], tall ? extents[1] : 1, extents[-2], extents[-1]};
}

namespace detail {

template <layout_id Id> using layout_of = std::conditional_t<Id == layout_id::nchw, layout::nchw, layout::nhwc>;

constexpr layout_id other_layout(layout_id id) { return id == layout_id::nhwc ? layout_id::nchw : layout_id::nhwc; }

constexpr int channel_axis(int rank, layout_id order) { return order == layout_id::nchw ? 1 : rank - 1; }

/// Where `axis` of a tensor in layout `from` lies in the other layout.
constexpr int moved_axis(int axis, int rank, layout_id from) {
    if (axis == 0) return 0;
    if (axis == channel_axis(rank, from)) return channel_axis(rank, other_layout(from));
    return from == layout_id::nhwc ? axis + 1 : axis - 1;
}

constexpr shape moved_shape(const shape& extents, layout_id from) {
    shape moved = extents;
    for (int axis = 1; axis < extents.rank; ++axis)
        moved.extents[moved_axis(axis, extents.rank, from)] = extents.extents[axis];
    return moved;
}

/// A shape with the rank and batch of `model` and these other extents.
constexpr shape image_shape(const shape& model, layout_id order, int height, int width, int channels) {
    shape result =
        order == layout_id::nchw ? model.with(1, channels).with(-1, width) : model.with(-1, channels).with(-2, width);
    return model.rank == 4 ? result.with(order == layout_id::nchw ? 2 : 1, height) : result;
}

} // namespace detail
} // namespace ingrain
