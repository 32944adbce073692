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
    static constexpr isize multiply_adds(const signature& s, layout_id order) {
        return detail::products(s, s.output(), s.input(), order);
    }
};

} // namespace ops

template <> struct registry<id_of<ops::conv_transpose2d>> : registered<ops::conv_transpose2d> {};

namespace detail {

/// Of an image or a signal. Filters and kernel come from the weight's shape.
constexpr tensor convolve_transposed(tensor x, tensor weight, tensor bias, const conv_transpose2d_options& options) {
    graph& g = x.graph();
    const shape w = weight.shape();
    const int filters = w[1] * options.groups;
    const size2d kernel{w.rank == 4 ? w[2] : 1, w[-1]}, stride = options.stride, dilation = options.dilation,
                                                        extra = options.output_padding;
    const padding& border = options.padding;
    if (!require_groups(x, filters, options.groups) || !require_real(weight) || !require_bias(x, bias, filters) ||
        !g.require(w.rank == x.rank() && !w.batched && w[0] == channels_of(x), "its weight is ", w, "; input ",
                   x.shape(), " needs [", channels_of(x), ", filters / groups, kernel...]") ||
        !require_window(x, kernel, stride, dilation, border) ||
        !g.require(0 <= extra.height && extra.height < stride.height && 0 <= extra.width && extra.width < stride.width,
                   "output_padding must be at least 0 and below the stride") ||
        !g.require(!border.automatic || extra.height + extra.width == 0,
                   "same padding leaves no room for output_padding"))
        return g.nothing();

    const auto grow = [&border](window_axis& axis, int inputs, int more) {
        if (!border.automatic) return (inputs - 1) * axis.stride + axis.span() - axis.before - axis.after + more;
        axis = fit_axis(axis, inputs * axis.stride, true);
        return inputs * axis.stride;
    };
    window over{{kernel.height, stride.height, dilation.height, border.top, border.bottom},
                {kernel.width, stride.width, dilation.width, border.left, border.right}};
    const image_extents in = as_image(x.shape(), x.layout());
    const int height = grow(over.y, in.height, extra.height), width = grow(over.x, in.width, extra.width);
    if (!g.require(height > 0 && width > 0, "its padding cuts off the whole output")) return g.nothing();
    return g.apply<ops::conv_transpose2d>({x, weight, bias},
                                          {image_shape(x.shape(), x.layout(), height, width, filters)},
                                          convolution{over, options.groups});
}

constexpr tensor transposed_layer(tensor x, const name& label, const conv_transpose2d_options& options) {
    graph& g = x.graph();
    if (!require_name(g, label) || !require_groups(x, options.filters, options.groups)) return g.nothing();
    const auto [weight, bias] = make_filters(x, label, {channels_of(x), options.filters / options.groups},
                                             options.kernel, options.bias ? options.filters : 0);
    return convolve_transposed(x, weight, bias, options);
}

} // namespace detail

/// Makes `label.weight` and `label.bias` [filters], both init::fan_in(filters / groups * height * width).
constexpr tensor conv_transpose2d(tensor x, const name& label, const conv_transpose2d_options& options) {
    const graph::layer scope(x.graph(), "conv_transpose2d", label);
    return detail::require_image(x, 4) ? detail::transposed_layer(x, label, options) : x.graph().nothing();
}

/// With a weight of the caller's, whose shape gives filters and kernel, and optionally a bias.
constexpr tensor conv_transpose2d(tensor x, tensor weight, tensor bias, const conv_transpose2d_options& options = {}) {
    const graph::layer scope(x.graph(), "conv_transpose2d");
    return detail::require_image(x, 4) ? detail::convolve_transposed(x, weight, bias, options) : x.graph().nothing();
}

} // namespace ingrain
