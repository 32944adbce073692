/// Convolution and pooling along one axis: of [batch, length, channels], or in NCHW of [batch, channels, length].
#pragma once

#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/transposed_convolution.hpp>

namespace ingrain {

/// `valid`, `same`, one amount for both ends, or {before, after}.
struct padding1d {
    ingrain::padding as_2d;

    constexpr padding1d(const padding& rule) : as_2d(rule) { as_2d.top = as_2d.bottom = 0; }
    constexpr padding1d(int both) : as_2d(0, both) {}
    constexpr padding1d(int before, int after) : as_2d(0, 0, before, after) {}
};

struct conv1d_options {
    int filters = 0;
    int kernel = 0;
    int stride = 1;
    padding1d padding = valid;
    int dilation = 1;
    int groups = 1;
    bool bias = true;
};

struct conv_transpose1d_options {
    int filters = 0;
    int kernel = 0;
    int stride = 1;
    padding1d padding = valid;
    int output_padding = 0;
    int dilation = 1;
    int groups = 1;
    bool bias = true;
};

struct pool1d_options {
    int size = 0;
    int stride = 0; ///< The size, if not given.
    padding1d padding = valid;
    bool ceil_mode = false;
    bool count_padding = true;
};

namespace detail {

constexpr conv2d_options as_2d(const conv1d_options& options) {
    return {options.filters,       {1, options.kernel}, {1, options.stride}, options.padding.as_2d,
            {1, options.dilation}, options.groups,      options.bias};
}

constexpr conv_transpose2d_options as_2d(const conv_transpose1d_options& options) {
    return {options.filters,
            {1, options.kernel},
            {1, options.stride},
            options.padding.as_2d,
            {0, options.output_padding},
            {1, options.dilation},
            options.groups,
            options.bias};
}

constexpr pool2d_options as_2d(const pool1d_options& options) {
    return {{1, options.size},
            {1, options.stride == 0 ? options.size : options.stride},
            options.padding.as_2d,
            options.ceil_mode,
            options.count_padding};
}

} // namespace detail

/// Makes `label.weight` [filters, channels / groups, kernel] and `label.bias`, as conv2d does.
constexpr tensor conv1d(tensor x, const name& label, const conv1d_options& options) {
    const graph::layer scope(x.graph(), "conv1d", label);
    return detail::require_image(x, 3) ? detail::convolution_layer(x, label, detail::as_2d(options))
                                       : x.graph().nothing();
}

/// With a weight of the caller's, whose shape gives filters and kernel, and optionally a bias.
constexpr tensor conv1d(tensor x, tensor weight, tensor bias, const conv1d_options& options = {}) {
    const graph::layer scope(x.graph(), "conv1d");
    return detail::require_image(x, 3) ? detail::convolve(x, weight, bias, detail::as_2d(options))
                                       : x.graph().nothing();
}

/// Makes `label.weight` [channels, filters / groups, kernel] and `label.bias`, as conv_transpose2d does.
constexpr tensor conv_transpose1d(tensor x, const name& label, const conv_transpose1d_options& options) {
    const graph::layer scope(x.graph(), "conv_transpose1d", label);
    return detail::require_image(x, 3) ? detail::transposed_layer(x, label, detail::as_2d(options))
                                       : x.graph().nothing();
}

/// With a weight of the caller's, whose shape gives filters and kernel, and optionally a bias.
constexpr tensor conv_transpose1d(tensor x, tensor weight, tensor bias, const conv_transpose1d_options& options = {}) {
    const graph::layer scope(x.graph(), "conv_transpose1d");
    return detail::require_image(x, 3) ? detail::convolve_transposed(x, weight, bias, detail::as_2d(options))
                                       : x.graph().nothing();
}

constexpr tensor max_pool1d(tensor x, const pool1d_options& options, const name& label = {}) {
    const graph::layer scope(x.graph(), "max_pool1d", label);
    return detail::pool<ops::max_pool2d>(x, 3, detail::as_2d(options), {});
}

constexpr tensor avg_pool1d(tensor x, const pool1d_options& options, const name& label = {}) {
    const graph::layer scope(x.graph(), "avg_pool1d", label);
    return detail::pool<ops::avg_pool2d>(x, 3, detail::as_2d(options), {});
}

} // namespace ingrain
