/// Convolutions. Weights are [filters, channels / groups, height, width] in either layout, as in PyTorch.
#pragma once

#include <ingrain/ops/channels.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/window.hpp>

namespace ingrain {

struct conv2d_options {
    int filters = 0;
    size2d kernel{};
    size2d stride = 1;
    ingrain::padding padding = valid;
    size2d dilation = 1;
    int groups = 1;
    bool bias = true;
};

struct depthwise_conv2d_options {
    size2d kernel{};
    size2d stride = 1;
    ingrain::padding padding = valid;
    size2d dilation = 1;
    int multiplier = 1; ///< Filters for each channel. Filter m of channel c is output channel c * multiplier + m.
    bool bias = true;
};

/// The options of a convolution's node.
struct convolution {
    ingrain::window window;
    int groups = 1;
};

namespace detail {

/// Of one pass of the convolution from x to y. The gradient of a bias has none.
constexpr isize products(const signature& s, const shape& x, const shape& y, layout_id order) {
    const auto [window, groups] = s.options.as<convolution>();
    return s.gradients.has(2) ? 0 : y.size() * window.taps() * (as_image(x, order).channels / groups);
}

} // namespace detail

namespace ops {

/// y[o, p] = sum over taps t and the channels i of o's group of x[i, source(p, t)] * weight[o, i, t], plus bias[o].
struct conv2d : detail::weighted {
    static constexpr std::string_view name = "conv2d";
    static constexpr op_family family = op_family::image;
    static constexpr isize multiply_adds(const signature& s, layout_id order) {
        return detail::products(s, s.input(), s.output(), order);
    }
};

/// A convolution with one group for each channel.
struct depthwise_conv2d : conv2d {
    static constexpr std::string_view name = "depthwise_conv2d";
};

} // namespace ops

template <> struct registry<id_of<ops::conv2d>> : registered<ops::conv2d> {};
template <> struct registry<id_of<ops::depthwise_conv2d>> : registered<ops::depthwise_conv2d> {};

namespace detail {

constexpr bool require_groups(tensor x, int filters, int groups) {
    return x.graph().require(filters > 0, "filters is ", filters, "; it must be positive") &&
           x.graph().require(groups > 0 && channels_of(x) % groups == 0 && filters % groups == 0, groups,
                             " groups do not divide ", channels_of(x), " channels and ", filters, " filters");
}

/// Of an image or a signal. Filters and kernel come from the weight's shape.
constexpr tensor convolve(tensor x, tensor weight, tensor bias, const conv2d_options& options) {
    graph& g = x.graph();
    const shape w = weight.shape();
    if (!require_groups(x, w[0], options.groups) || !require_real(weight) || !require_bias(x, bias, w[0]) ||
        !g.require(w.rank == x.rank() && !w.batched && w[1] * options.groups == channels_of(x), "its weight is ", w,
                   "; input ", x.shape(), " needs [filters, ", channels_of(x) / options.groups, ", kernel...]"))
        return g.nothing();
    const size2d kernel{w.rank == 4 ? w[2] : 1, w[-1]};
    const convolution made{fit_window(x, kernel, options.stride, options.dilation, options.padding), options.groups};
    const tensor_type y{slide(x, made.window, w[0])};
    if (options.groups > 1 && w[1] == 1) return g.apply<ops::depthwise_conv2d>({x, weight, bias}, y, made);
    return g.apply<ops::conv2d>({x, weight, bias}, y, made);
}

/// `label.weight`, whose shape is `w` and then the kernel's, and `label.bias` unless there are no `biases`.
constexpr affine_terms make_filters(tensor x, const name& label, shape w, size2d kernel, int biases) {
    graph& g = x.graph();
    require_positive(x, "kernel", kernel);
    if (x.rank() == 4) w.append(kernel.height);
    w.append(kernel.width);
    const initializer start = init::fan_in(w.size(1));
    return {g.parameter({label, ".weight"}, w, start),
            biases > 0 ? g.parameter({label, ".bias"}, {biases}, start) : tensor{}};
}

constexpr tensor convolution_layer(tensor x, const name& label, const conv2d_options& options) {
    graph& g = x.graph();
    if (!require_name(g, label) || !require_groups(x, options.filters, options.groups)) return g.nothing();
    const auto [weight, bias] = make_filters(x, label, {options.filters, channels_of(x) / options.groups},
                                             options.kernel, options.bias ? options.filters : 0);
    return convolve(x, weight, bias, options);
}

} // namespace detail

/// Makes `label.weight` and `label.bias` [filters], both init::fan_in(channels / groups * height * width).
constexpr tensor conv2d(tensor x, const name& label, const conv2d_options& options) {
    const graph::layer scope(x.graph(), "conv2d", label);
    return detail::require_image(x, 4) ? detail::convolution_layer(x, label, options) : x.graph().nothing();
}

/// With a weight of the caller's, whose shape gives filters and kernel, and optionally a bias.
constexpr tensor conv2d(tensor x, tensor weight, tensor bias, const conv2d_options& options = {}) {
    const graph::layer scope(x.graph(), "conv2d");
    return detail::require_image(x, 4) ? detail::convolve(x, weight, bias, options) : x.graph().nothing();
}

/// Makes `label.weight` [channels * multiplier, 1, height, width] and `label.bias`, as conv2d does.
constexpr tensor depthwise_conv2d(tensor x, const name& label, const depthwise_conv2d_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "depthwise_conv2d", label);
    if (!detail::require_image(x, 4) ||
        !g.require(options.multiplier > 0, "multiplier is ", options.multiplier, "; it must be positive"))
        return g.nothing();
    const int channels = detail::channels_of(x);
    return detail::convolution_layer(x, label,
                                     {channels * options.multiplier, options.kernel, options.stride, options.padding,
                                      options.dilation, channels, options.bias});
}

} // namespace ingrain
