/// The transposed convolution: a convolution's input gradient, as a layer.
/// Weights are [channels, filters / groups, height, width], as in PyTorch.
#pragma once

#include <ingrain/ops/convolution.hpp>

namespace ingrain {

struct conv_transpose2d_options {
    int filters = 0;
    size2d kernel{};
    size2d stride = 1;
    /// What the convolution pads with, so what this cuts off. With `same` the output is stride times the input.
    ingrain::padding padding = valid;
    size2d output_padding = 0; ///< More rows and columns at the end, fewer than the stride.
    size2d dilation = 1;
    int groups = 1;
    bool bias = true;
};

namespace ops {

/// y[o, source(p, t)] += x[i, p] * weight[i, o, t], plus bias[o]. Its options are those of the convolution of y.
struct conv_transpose2d : detail::weighted {
    static constexpr std::string_view name = "conv_transpose2d";
    static constexpr op_family family = op_family::image;
};

} // namespace ops

template <> struct registry<id_of<ops::conv_transpose2d>> : registered<ops::conv_transpose2d> {};

/// With a weight of the caller's, whose shape gives filters and kernel, and optionally a bias.
constexpr tensor conv_transpose2d(tensor x, tensor weight, tensor bias, const conv_transpose2d_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "conv_transpose2d");
    const shape w = weight.shape();
    const int filters = w[1] * options.groups;
    const size2d stride = options.stride, extra = options.output_padding;
    const padding& border = options.padding;
    if (!detail::require_image(x, 4) || !detail::require_groups(x, filters, options.groups) ||
        !detail::require_real(weight) || !detail::require_bias(x, bias, filters) ||
        !g.require(w.rank == 4 && !w.batched && w[0] == detail::channels_of(x), "its weight is ", w, "; input ",
                   x.shape(), " needs [", detail::channels_of(x), ", filters / groups, height, width]") ||
        !detail::require_window(g, {w[2], w[3]}, stride, options.dilation, border) ||
        !g.require(0 <= extra.height && extra.height < stride.height && 0 <= extra.width && extra.width < stride.width,
                   "output_padding must be at least 0 and below the stride"))
        return g.nothing();

    const auto grow = [&border](window_axis& axis, int inputs, int more) {
        if (!border.automatic) return (inputs - 1) * axis.stride + axis.span() - axis.before - axis.after + more;
        axis = detail::fit_axis(axis, inputs * axis.stride, true);
        return inputs * axis.stride;
    };
    window over{{w[2], stride.height, options.dilation.height, border.top, border.bottom},
                {w[3], stride.width, options.dilation.width, border.left, border.right}};
    const image_extents in = as_image(x.shape(), x.layout());
    const int height = grow(over.y, in.height, extra.height), width = grow(over.x, in.width, extra.width);
    return g.apply<ops::conv_transpose2d>({x, weight, bias},
                                          {detail::image_shape(x.shape(), x.layout(), height, width, filters)},
                                          convolution{over, options.groups});
}

/// Makes `label.weight` and `label.bias` [filters], both init::fan_in(filters / groups * height * width).
constexpr tensor conv_transpose2d(tensor x, const name& label, const conv_transpose2d_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "conv_transpose2d", label);
    if (!detail::require_name(g, label) || !detail::require_image(x, 4) ||
        !detail::require_groups(x, options.filters, options.groups) ||
        !detail::require_window(g, options.kernel, options.stride, options.dilation, options.padding))
        return g.nothing();
    const shape w{detail::channels_of(x), options.filters / options.groups, options.kernel.height,
                  options.kernel.width};
    const initializer start = init::fan_in(w.size(1));
    const tensor weight = g.parameter({label, ".weight"}, w, start);
    return conv_transpose2d(x, weight,
                            options.bias ? g.parameter({label, ".bias"}, {options.filters}, start) : tensor{}, options);
}

} // namespace ingrain
