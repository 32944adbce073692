/// Matrix products and sliding windows, as ONNX nodes.
#pragma once

#include <ingrain/io/models/onnx/export/exporter.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/resize.hpp>

#include <numeric>

namespace ingrain::detail::onnx {

/// A layer's input, its weight and, if it has one, its bias.
inline names weighted_operands(const exported_node& n) {
    names all{n.input(), n.out.written(n.input_id(1))};
    if (n.input_id(2) != 0) all.push_back(n.out.written(n.input_id(2)));
    return all;
}

inline void export_dense(const exported_node& n) {
    const names operands = weighted_operands(n);
    if (n.rank() == 2) return n.give(n.out.add("Gemm", operands, {integer_named("transB", 1)}));
    const std::string product = n.out.add("MatMul", {operands[0], n.out.transposed(operands[1], {1, 0})});
    n.give(operands.size() == 2 ? product : n.out.add("Add", {product, operands[2]}));
}

inline void export_matmul(const exported_node& n) {
    integers order(static_cast<std::size_t>(n.rank()));
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.end() - 2, order.end());
    const auto operand = [&](int at, int turned) {
        return turned != 0 ? n.out.transposed(n.input(at), order) : n.input(at);
    };
    const auto options = n.options<matrix_product>();
    n.give(n.out.add("MatMul", {operand(0, options.transpose_a), operand(1, options.transpose_b)}));
}

/// A list with a value for each spatial axis: a signal has no height.
inline integers per_axis(const exported_node& n, int vertical, int horizontal) {
    return n.rank() == 4 ? integers{vertical, horizontal} : integers{horizontal};
}

inline std::vector<attribute> window_attributes(const exported_node& n, const window& over) {
    const integers pads = n.rank() == 4 ? integers{over.y.before, over.x.before, over.y.after, over.x.after}
                                        : integers{over.x.before, over.x.after};
    std::vector<attribute> all{integers_named("kernel_shape", per_axis(n, over.y.taps, over.x.taps)),
                               integers_named("strides", per_axis(n, over.y.stride, over.x.stride)),
                               integers_named("pads", pads)};
    if (over.y.dilation > 1 || over.x.dilation > 1)
        all.push_back(integers_named("dilations", per_axis(n, over.y.dilation, over.x.dilation)));
    return all;
}

struct image_sizes {
    image_extents from;
    image_extents to;

    explicit image_sizes(const exported_node& n)
        : from(as_image(n.input_shape(), layout_id::nchw)), to(as_image(n.output_shape(), layout_id::nchw)) {}
};

/// How many cells the last of `windows` reaches past the padded end of an axis; negative if it stops short.
constexpr int overhang(const window_axis& axis, int cells, int windows) {
    return (windows - 1) * axis.stride + axis.span() - axis.before - axis.after - cells;
}

inline void export_convolution(const exported_node& n) {
    const auto [over, groups] = n.options<convolution>();
    std::vector<attribute> options = window_attributes(n, over);
    options.push_back(integer_named("group", groups));
    const bool transposed = n.step.op->name == "conv_transpose2d";
    if (const auto [from, to] = image_sizes(n); transposed)
        options.push_back(integers_named("output_padding", per_axis(n, -overhang(over.y, to.height, from.height),
                                                                    -overhang(over.x, to.width, from.width))));
    n.give(n.out.add(transposed ? "ConvTranspose" : "Conv", weighted_operands(n), options));
}

/// Runtimes disagree on ceil_mode, so its last window gets padding that does not count.
inline void export_pool(const exported_node& n) {
    auto [over, counts] = n.options<pooling>();
    const auto [from, to] = image_sizes(n);
    const int below = std::max(overhang(over.y, from.height, to.height), 0),
              beyond = std::max(overhang(over.x, from.width, to.width), 0);
    const bool averages = n.step.op->id == id_of<ops::avg_pool2d>;
    std::string x = n.input();
    if (averages && counts != 0 && below + beyond > 0) {
        const integers pads = n.rank() == 4
                                  ? integers{0, 0, over.y.before, over.x.before, 0, 0, over.y.after, over.x.after}
                                  : integers{0, 0, over.x.before, 0, 0, over.x.after};
        x = n.out.add("Pad", {x, n.out.list(pads)});
        over.y.before = over.y.after = over.x.before = over.x.after = counts = 0;
    }
    over.y.after += below;
    over.x.after += beyond;
    std::vector<attribute> options = window_attributes(n, over);
    if (averages) options.push_back(integer_named("count_include_pad", counts));
    n.give(n.out.add(averages ? "AveragePool" : "MaxPool", {x}, options));
}

inline void export_resize(const exported_node& n) {
    const auto options = n.options<resizing>();
    const auto [from, to] = image_sizes(n);
    const auto rule = static_cast<sampling>(options.sampling);
    const auto repeats_cells = [&options](int count, int cells) {
        for (int at = 0; at < count && count % cells == 0; ++at)
            if (options.source_of(at, count, cells).low != at / (count / cells)) return false;
        return count % cells == 0;
    };
    const bool repeats =
        rule != sampling::align_corners && repeats_cells(to.height, from.height) && repeats_cells(to.width, from.width);
    if (options.bilinear != 0 || repeats) {
        const char* const placing = rule == sampling::origin    ? "asymmetric"
                                    : rule == sampling::centres ? "half_pixel"
                                                                : "align_corners";
        return n.give(
            n.out.add("Resize", {n.input(), "", "", n.out.extents(n.output_shape())},
                      {text_named("mode", options.bilinear != 0 ? "linear" : "nearest"),
                       text_named("coordinate_transformation_mode", placing),
                       text_named("nearest_mode", rule == sampling::origin ? "floor" : "round_prefer_ceil")}));
    }
    // Resize finds the nearest pixel by another formula, whose rounding may choose the neighbour.
    std::string y = n.input();
    for (const int axis : {2, 3}) {
        integers sources;
        for (int at = 0, count = n.output_shape()[axis]; at < count; ++at)
            sources.push_back(options.source_of(at, count, n.input_shape()[axis]).low);
        y = n.out.add("Gather", {y, n.out.list(sources)}, {integer_named("axis", axis)});
    }
    n.give(y);
}

inline export_rules layer_exports() {
    return {
        {"avg_pool2d", export_pool},
        {"conv2d", export_convolution},
        {"conv_transpose2d", export_convolution},
        {"dense", export_dense},
        {"depthwise_conv2d", export_convolution},
        {"matmul", export_matmul},
        {"max_pool2d", export_pool},
        {"resize", export_resize},
    };
}

} // namespace ingrain::detail::onnx
