/// Convolutions, pools and resizes, of images and of signals. The model holds both channels last, and a signal as an
/// image of one row.
#pragma once

#include <ingrain/io/import/products.hpp>

namespace ingrain::detail::importing {

/// The axes of x, with the one that holds its channels last.
inline dims channels_last(const value& x, int channels) {
    dims order = counting(x.rank());
    std::rotate(order.begin() + channels, order.begin() + channels + 1, order.end());
    return order;
}

/// Hands `work` the variable of x, and returns the value of its result.
inline value on_image(const value& x, layout_id order, const std::function<variable(variable)>& work) {
    if (x.rank() != 3 && x.rank() != 4) unsupported("an image of ", x.rank(), " axes");
    const int rows = order == layout_id::nchw ? 2 : 1;
    if (x.rank() == 3) return squeeze(on_image(unsqueeze(x, {rows}), order, work), {rows});
    const frame axes(x, channels_last(x, channel_axis(4, order)), {});
    if (x.batched && (axes.hidden == 0 || x.batch.axis > 0)) unsupported("several images in each sample");
    return axes.result(work(axes.operand(x)));
}

inline void require_modest(std::initializer_list<size2d> sizes, const padding& border) {
    dims all{border.top, border.bottom, border.left, border.right};
    for (const size2d size : sizes) all.insert(all.end(), {size.height, size.width});
    for (const std::int64_t number : all)
        require(0 <= number && number <= most_window, "its window has a size, stride, dilation or padding of ", number,
                "; the limit is ", most_window);
}

/// A kernel for a signal, as one for an image.
inline value image_kernel(const value& weight, const value& x) {
    require(weight.rank() == x.rank(), "its weight is ", weight.shape, " and its input ", x.shape);
    return weight.rank() == 3 ? unsqueeze(weight, {2}) : weight;
}

/// The weight is in PyTorch's order, and gives the filters and the kernel.
inline value convolution(const value& x, const value& weight, const value& bias, conv2d_options options,
                         layout_id order) {
    return on_image(x, order, [&](variable input) {
        const value w = image_kernel(weight, x);
        const int filters = narrow(w.extent(0)), groups = narrow(options.groups);
        const size2d kernel{narrow(w.extent(2)), narrow(w.extent(3))};
        require_modest({kernel, options.stride, options.dilation}, options.padding);
        require(groups > 0 && groups * w.extent(1) <= most_elements, "it has ", groups, " groups");
        const bool depthwise = groups > 1 && w.extent(1) == 1;
        const conv2d_options o{0, 0, options.stride, options.padding, options.dilation, groups};
        return emit_layer(depthwise ? "depthwise" : "conv", w, bias, [=](variable first, variable second) {
            const bool biased = second != variable::absent;
            const conv2d_options full{filters, kernel, o.stride, o.padding, o.dilation, groups, biased};
            const depthwise_conv2d_options each{kernel, o.stride, o.padding, o.dilation, filters / groups, biased};
            return std::pair{INGRAIN_CALL(conv2d, input, first, second, o),
                             depthwise ? INGRAIN_CALL(depthwise_conv2d, input, own_label{}, each)
                                       : INGRAIN_CALL(conv2d, input, own_label{}, full)};
        });
    });
}

inline value transposed_convolution(const value& x, const value& weight, const value& bias,
                                    conv_transpose2d_options options, layout_id order) {
    return on_image(x, order, [&](variable input) {
        const value w = image_kernel(weight, x);
        const shape held = x.in().model[input].type.shape;
        const size2d kernel{narrow(w.extent(2)), narrow(w.extent(3))};
        require_modest({kernel, options.stride, options.dilation, options.output_padding}, options.padding);
        count_of({held[1], options.stride.height, held[2], options.stride.width});
        const int filters = narrow(w.extent(1) * options.groups);
        options.filters = 0;
        options.kernel = 0;
        options.bias = true;
        return emit_layer("deconv", w, bias, [=](variable first, variable second) {
            conv_transpose2d_options full = options;
            full.filters = filters;
            full.kernel = kernel;
            full.bias = second != variable::absent;
            return std::pair{INGRAIN_CALL(conv_transpose2d, input, first, second, options),
                             INGRAIN_CALL(conv_transpose2d, input, own_label{}, full)};
        });
    });
}

inline value max_pool(const value& x, const pool2d_options& options, layout_id order) {
    require_modest({options.size, options.stride}, options.padding);
    return on_image(x, order, [&](variable input) { return x.in().emit(INGRAIN_CALL(max_pool2d, input, options)); });
}

inline value avg_pool(const value& x, const pool2d_options& options, layout_id order) {
    require_modest({options.size, options.stride}, options.padding);
    return on_image(x, order, [&](variable input) { return x.in().emit(INGRAIN_CALL(avg_pool2d, input, options)); });
}

inline value resize(const value& x, bool bilinear, const resize_options& options, layout_id order) {
    return on_image(x, order, [&](variable input) {
        const shape held = x.in().model[input].type.shape;
        count_of({held[1], options.scale.height, held[2], options.scale.width});
        return x.in().emit(bilinear ? INGRAIN_CALL(resize_bilinear, input, options)
                                    : INGRAIN_CALL(resize_nearest, input, options));
    });
}

} // namespace ingrain::detail::importing
