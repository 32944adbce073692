/// The rules for layers: operators with weights or windows.
#pragma once

#include <ingrain/io/models/lite/node.hpp>

namespace ingrain::detail::lite::rules {

inline value fully_connected(const node& n) {
    using slots = option::fully_connected;
    if (n.options.get(slots::shuffled_weights)) unsupported("shuffled weights");
    const value x = n.options.get(slots::keep_num_dims) ? n[0] : reshape(n[0], {-1, n[1].extent(1)});
    return n.activated(dense(x, n[1], n.optional(2) ? reshape(n[2], {-1}) : value{}), slots::activation);
}

inline value batch_matmul(const node& n) {
    const auto operand = [&n](const value& x, option::flag turned) {
        if (!n.options.get(turned)) return x;
        dims order = counting(x.rank());
        std::swap(order[at(x.axis(-2))], order[at(x.axis(-1))]);
        return transpose(x, order);
    };
    return matmul(operand(n[0], option::batch_matmul::adjoint_x), operand(n[1], option::batch_matmul::adjoint_y));
}

/// Filters are [outputs, height, width, inputs].
inline value conv(const node& n) {
    using slots = option::conv_2d;
    const int groups = narrow(n[0].extent(-1) / std::max<std::int64_t>(n[1].extent(3), 1));
    const conv2d_options options{.stride = n.size(slots::stride_h, slots::stride_w),
                                 .padding = n.border(slots::padding),
                                 .dilation = n.size(slots::dilation_h, slots::dilation_w),
                                 .groups = groups};
    return n.activated(convolution(n[0], transpose(n[1], {0, 3, 1, 2}), n.optional(2), options, layout_id::nhwc),
                       slots::activation);
}

/// Filters are [1, height, width, outputs].
inline value depthwise_conv(const node& n) {
    using slots = option::depthwise_conv_2d;
    const int groups = narrow(n[0].extent(-1));
    const conv2d_options options{.stride = n.size(slots::stride_h, slots::stride_w),
                                 .padding = n.border(slots::padding),
                                 .dilation = n.size(slots::dilation_h, slots::dilation_w),
                                 .groups = groups};
    return n.activated(convolution(n[0], transpose(n[1], {3, 0, 1, 2}), n.optional(2), options, layout_id::nhwc),
                       slots::activation);
}

/// Its operands are the result's shape, the filters, the image and the bias.
inline value transpose_conv(const node& n) {
    using slots = option::transpose_conv;
    require(n[0].shape == dims{4}, "the shape of its result has ", n[0].size(), " extents; expected 4");
    const dims wanted = integers_in(slice(n[0], 0, 1, 3), 2);
    conv_transpose2d_options options{.stride = n.size(slots::stride_h, slots::stride_w)};
    const auto fit = [&](int axis, int stride, int& before, int& after, int& extra) {
        const std::int64_t surplus = (n[2].extent(axis) - 1) * stride + n[1].extent(axis) - wanted[at(axis - 1)];
        before = n.border(slots::padding).automatic ? narrow(std::max<std::int64_t>(surplus, 0) / 2) : 0;
        after = std::max(narrow(surplus) - before, 0);
        extra = std::max(-narrow(surplus), 0);
    };
    fit(1, options.stride.height, options.padding.top, options.padding.bottom, options.output_padding.height);
    fit(2, options.stride.width, options.padding.left, options.padding.right, options.output_padding.width);
    return n.activated(
        transposed_convolution(n[2], transpose(n[1], {3, 0, 1, 2}), n.optional(3), options, layout_id::nhwc),
        slots::activation);
}

inline value pool(const node& n) {
    using slots = option::pool_2d;
    const pool2d_options options{.size = n.size(slots::filter_h, slots::filter_w),
                                 .stride = n.size(slots::stride_h, slots::stride_w),
                                 .padding = n.border(slots::padding)};
    if (n.function == "max") return n.activated(max_pool(n[0], options, layout_id::nhwc), slots::activation);
    if (n.function == "mean") return n.activated(avg_pool(n[0], options, layout_id::nhwc), slots::activation);
    return n.activated(elementwise("sqrt", {avg_pool(elementwise("square", {n[0]}), options, layout_id::nhwc)}),
                       slots::activation);
}

/// With both flags, LiteRT starts from the centres of pixels and scales as for aligned corners.
inline value nearest_by_both_rules(value x, const dims& size) {
    for (const int axis : {1, 2}) {
        const std::int64_t cells = x.extent(axis), count = size[at(axis - 1)], ends = count > 1 ? 1 : 0;
        require(count > 0, "it resizes ", cells, " cells to ", count);
        const float scale = static_cast<float>(cells - ends) / static_cast<float>(count - ends);
        x = resampled(x, axis, count, [=](std::int64_t index) {
            return std::min(importer::cut(std::round((static_cast<float>(index) + 0.5F) * scale)), cells - 1);
        });
    }
    return x;
}

inline value resized(const node& n) {
    const bool bilinear = n.function == "bilinear";
    const dims size = integers_in(n[1], 2);
    const bool corners =
        n.options.get(bilinear ? option::resize_bilinear::align_corners : option::resize_nearest::align_corners);
    const bool centres = n.options.get(bilinear ? option::resize_bilinear::half_pixel_centers
                                                : option::resize_nearest::half_pixel_centers);
    if (corners && centres) {
        require(!bilinear, "it cannot have both align_corners and half_pixel_centers");
        return nearest_by_both_rules(n[0], size);
    }
    const sampling rule = corners ? sampling::align_corners : centres ? sampling::centres : sampling::origin;
    return resize(n[0], bilinear, {.size = {narrow(size[0]), narrow(size[1])}, .sampling = rule}, layout_id::nhwc);
}

inline value l2_normalization(const node& n) {
    constexpr double least = 1e-6;
    const value squares = reduce("sum", elementwise("square", {n[0]}), {-1}, true);
    return n.activated(n[0] / elementwise("sqrt", {binary("maximum", squares, least * least)}),
                       option::l2_norm::activation);
}

/// Of three axes, the channels are the second. The scale or the shift may be one number for all of them.
inline value instance_norm(const node& n) {
    const layout_id order = n[0].rank() == 3 ? layout_id::nchw : layout_id::nhwc;
    const std::int64_t channels = n[0].extent(order == layout_id::nchw ? 1 : -1);
    const auto each = [channels](const value& x) { return broadcast_to(reshape(x, {-1}), {channels}); };
    return n.activated(
        group_norm(n[0], each(n[1]), each(n[2]), channels, n.options.get(option::instance_norm::epsilon), order),
        option::instance_norm::activation);
}

inline value root_mean_square_norm(const node& n) {
    const double epsilon = n.options.get(option::rms_norm::epsilon);
    return n[1].size() == 1 ? rms_norm(n[0], {}, -1, epsilon) * n[1] : rms_norm(n[0], n[1], -1, epsilon);
}

/// An LSTM whose cell stays within `clip` of zero, as a loop.
inline value clipped_lstm(const recurrent_operands& given, double clip) {
    importer& in = given.x.in();
    const value from_x = dense(given.x, given.input_weight, given.input_bias), zero = in.scalar(0);
    const std::int64_t samples = given.x.extent(0), steps = given.x.extent(1), units = given.hidden_weight.extent(1);
    const auto step = [&](const values& state) -> values {
        const value &index = state[0], &outputs = state[3];
        const values gate =
            split(gather(from_x, index, 1) + dense(state[1], given.hidden_weight, {}), 1, dims(4, units));
        const auto opening = [&gate](std::size_t which) { return elementwise("sigmoid", {gate[which]}); };
        const value sum = opening(1) * state[2] + opening(0) * elementwise("tanh", {gate[2]});
        const value cell = elementwise("clip", {sum, in.scalar(-clip), in.scalar(clip)});
        const value hidden = opening(3) * elementwise("tanh", {cell});
        return {index + 1.0, hidden, cell, replaced(outputs, unsqueeze(hidden, {1}), 1, index)};
    };
    const auto goes_on = [steps](const values& state) { return binary("less", state[0], static_cast<double>(steps)); };
    const value start = broadcast_to(zero, {samples, units});
    return loop({in.integers({}, {0}), given.hidden ? given.hidden : start, given.cell ? given.cell : start,
                 broadcast_to(zero, {samples, steps, units})},
                goes_on, step)
        .back();
}

/// Its operands come in fours, one for each gate, in PyTorch's order. Its states start at zero in each call.
inline value sequence_lstm(const node& n) {
    using slots = option::sequence_lstm;
    constexpr std::size_t input_weights = 1, hidden_weights = 5, biases = 12, hidden = 18, cell = 19;
    for (std::size_t index = 0; index < std::max(n.inputs.size(), cell); ++index) {
        const bool plain = index < hidden_weights + 4 || (biases <= index && index < biases + 4);
        if (index != hidden && index != cell && plain != static_cast<bool>(n.optional(index)))
            unsupported("peepholes, a projection, layer norm or coupled gates");
    }
    if (n.options.get(slots::activation) != fused_activation::tanh || n.options.get(slots::diagonal_recurrent_tensors))
        unsupported("another activation than tanh, or diagonal weights");
    const auto gates = [&n](std::size_t first) {
        return concat({n[first], n[first + 1], n[first + 2], n[first + 3]}, 0);
    };
    const auto samples_first = [&n](const value& x) {
        return n.options.get(slots::time_major) ? transpose(x, {1, 0, 2}) : x;
    };
    const value x = samples_first(n[0]);
    const recurrent_operands operands{x,  gates(input_weights), gates(hidden_weights), gates(biases),
                                      {}, n.optional(hidden),   n.optional(cell)};
    // A cell changes by less than 1 in a step, so a short sequence never reaches the clip.
    const double clip = n.options.get(slots::cell_clip);
    const bool clips = clip > 0 && static_cast<double>(x.extent(1)) > clip;
    return samples_first(clips ? clipped_lstm(operands, clip) : recurrent(cell_kind::lstm, operands).front());
}

} // namespace ingrain::detail::lite::rules
