/// Convolutions, pools and resizes, of images and of signals. The model holds both channels last, and a signal as an
/// image of one row.
#pragma once

#include <ingrain/io/models/import/products.hpp>

namespace ingrain::detail::importing {

/// The axes of x, with the one that holds its channels last.
inline dims channels_last(const value& x, int channels) {
    dims order = counting(x.rank());
    std::rotate(order.begin() + channels, order.begin() + channels + 1, order.end());
    return order;
}

/// Hands `work` the variable of x, and returns the value of its result. If each sample has several images, as in a
/// layer that is applied to every frame of a film, the variable has an axis for them after the batch.
inline value on_image(const value& x, layout_id order, const std::function<variable(variable)>& work) {
    if (x.rank() != 3 && x.rank() != 4) unsupported("an image of ", x.rank(), " axes");
    const int rows = order == layout_id::nchw ? 2 : 1;
    if (x.rank() == 3) return squeeze(on_image(unsqueeze(x, {rows}), order, work), {rows});
    const frame axes(x, channels_last(x, channel_axis(4, order)), {});
    if (x.batch.axis > 0) unsupported("an image whose batch lies along another axis");
    return axes.result(work(axes.operand(x)));
}

/// For work that treats each channel alike: the images of a sample become more channels of one.
inline value on_channels(const value& x, layout_id order, const std::function<call(variable)>& work) {
    importer& in = x.in();
    return on_image(x, order, [&](variable input) {
        const shape from = in.model[input].type.shape;
        if (from.rank == 4) return in.emit(work(input));
        const variable side_by_side = in.emit(INGRAIN_CALL(transpose, input, axes{0, 2, 3, 1, 4}));
        const variable made =
            in.emit(work(reshaped(in, side_by_side, {from[2], from[3], from.size() / from.size(2, 4)})));
        const shape to = in.model[made].type.shape;
        return in.emit(
            INGRAIN_CALL(transpose, reshaped(in, made, {to[1], to[2], from[1], from[4]}), axes{0, 3, 1, 2, 4}));
    });
}

/// Convolves the images of a sample as one, each above the next with its padding, and drops the rows between them.
inline variable convolved_stack(importer& in, variable images, size2d kernel, conv2d_options options,
                                const std::function<variable(variable, const conv2d_options&)>& convolve) {
    const shape from = in.model[images].type.shape;
    const padding& border = options.padding;
    const window_axis y =
        fit_axis({kernel.height, options.stride.height, options.dilation.height, border.top, border.bottom}, from[2],
                 border.automatic);
    const window_axis x =
        fit_axis({kernel.width, options.stride.width, options.dilation.width, border.left, border.right}, from[3],
                 border.automatic);
    const int pitch = narrow(round_up(from[2] + y.before + y.after, y.stride));
    require(y.span() <= from[2] + y.before + y.after, "its window does not fit its input");
    const pad_options gaps{.before = {0, 0, y.before}, .after = {0, 0, pitch - from[2] - y.before}};
    if (pitch > from[2]) images = in.emit(INGRAIN_CALL(pad, images, gaps));
    options.padding = {0, std::max(y.span() - y.stride, 0), x.before, x.after};
    const variable made = convolve(reshaped(in, images, {std::int64_t{from[1]} * pitch, from[3], from[4]}), options);
    const shape to = in.model[made].type.shape;
    const variable apart = reshaped(in, made, {from[1], pitch / y.stride, to[2], to[3]});
    return in.emit(INGRAIN_CALL(slice, apart, slice_options{.axis = 2, .stop = y.outputs(from[2])}));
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
        require(options.stride.height > 0 && options.stride.width > 0, "its stride is 0");
        const auto convolve = [&](variable image, const conv2d_options& given) {
            const conv2d_options o{0, 0, given.stride, given.padding, given.dilation, groups};
            return emit_layer(depthwise ? "depthwise" : "conv", w, bias, [=](variable first, variable second) {
                const bool biased = second != variable::absent;
                const conv2d_options full{filters, kernel, o.stride, o.padding, o.dilation, groups, biased};
                const depthwise_conv2d_options each{kernel, o.stride, o.padding, o.dilation, filters / groups, biased};
                return std::pair{INGRAIN_CALL(conv2d, image, first, second, o),
                                 depthwise ? INGRAIN_CALL(depthwise_conv2d, image, own_label{}, each)
                                           : INGRAIN_CALL(conv2d, image, own_label{}, full)};
            });
        };
        if (x.in().model[input].type.shape.rank == 4) return convolve(input, options);
        return convolved_stack(x.in(), input, kernel, options, convolve);
    });
}

inline value transposed_convolution(const value& x, const value& weight, const value& bias,
                                    conv_transpose2d_options options, layout_id order) {
    return on_image(x, order, [&](variable input) {
        const value w = image_kernel(weight, x);
        const shape held = x.in().model[input].type.shape;
        if (held.rank > 4) unsupported("several images in each sample");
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
    return on_channels(x, order, [&](variable input) { return INGRAIN_CALL(max_pool2d, input, options); });
}

inline value avg_pool(const value& x, const pool2d_options& options, layout_id order) {
    require_modest({options.size, options.stride}, options.padding);
    return on_channels(x, order, [&](variable input) { return INGRAIN_CALL(avg_pool2d, input, options); });
}

inline value resize(const value& x, bool bilinear, const resize_options& options, layout_id order) {
    return on_channels(x, order, [&](variable input) {
        const shape held = x.in().model[input].type.shape;
        count_of({held[1], options.scale.height, held[2], options.scale.width});
        return bilinear ? INGRAIN_CALL(resize_bilinear, input, options) : INGRAIN_CALL(resize_nearest, input, options);
    });
}

} // namespace ingrain::detail::importing
