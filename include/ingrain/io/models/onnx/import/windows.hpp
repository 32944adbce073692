/// ONNX's convolutions, pools and Resize.
#pragma once

#include <ingrain/io/models/onnx/import/resize.hpp>

namespace ingrain::detail::importing::from_onnx {

/// A node's window. That of a signal is one row high.
class window_of {
public:
    window_of(const node_call& n, const dims& kernel) : n_(n), axes_(at(std::max(n[0].rank() - 2, 0))) {
        if (axes_ != 1 && axes_ != 2) unsupported("a window along ", axes_, " axes");
        const dims amounts = n.list("pads", dims(2 * axes_));
        require(amounts.size() == 2 * axes_, "it has ", amounts.size(), " amounts of padding for ", axes_, " axes");
        const auto middle = amounts.begin() + std::ssize(amounts) / 2;
        size = both(kernel, 1);
        stride = attribute_pair("strides", 1);
        dilation = attribute_pair("dilations", 1);
        const size2d before = both({amounts.begin(), middle}, 0), after = both({middle, amounts.end()}, 0);
        border = {before.height, after.height, before.width, after.width};
        require_modest({size, stride, dilation}, border);
        require(stride.height > 0 && stride.width > 0, "its stride is 0");
        require(rule == "NOTSET" || rule == "VALID" || is_same(), "it has no auto_pad ", in_quotes(rule));
        if (rule == "VALID") border = valid;
    }

    size2d both(const dims& list, int vertical) const {
        require(list.size() == axes_, "it has a list of ", list.size(), " for ", axes_, " axes");
        return {axes_ == 2 ? narrow(list.front()) : vertical, narrow(list.back())};
    }
    size2d attribute_pair(std::string_view label, int usual) const {
        return both(n_.list(label, dims(axes_, usual)), usual);
    }
    size2d image() const { return both({n_[0].shape.begin() + 2, n_[0].shape.end()}, 1); }
    bool is_same() const { return rule == "SAME_UPPER" || rule == "SAME_LOWER"; }

    /// What `windows` of them need beyond the cells along an axis; negative if they leave some over.
    std::int64_t lacking(int size2d::* axis, std::int64_t cells, std::int64_t windows) const {
        return (windows - 1) * stride.*axis + (std::int64_t{size.*axis} - 1) * dilation.*axis + 1 - cells;
    }
    void share_padding(std::int64_t vertical, std::int64_t horizontal) {
        const auto first = [this](std::int64_t total) {
            return narrow(rule == "SAME_UPPER" ? total / 2 : total - total / 2);
        };
        border = {first(vertical), narrow(vertical) - first(vertical), first(horizontal),
                  narrow(horizontal) - first(horizontal)};
    }
    /// Works out the padding of a convolution or a pool.
    void pad_automatically() {
        const auto total = [this](int size2d::* axis) {
            return std::max<std::int64_t>(lacking(axis, image().*axis, divide_up(image().*axis, stride.*axis)), 0);
        };
        if (is_same()) share_padding(total(&size2d::height), total(&size2d::width));
    }

private:
    const node_call& n_;
    std::size_t axes_;

public:
    const std::string rule = n_.text("auto_pad", "NOTSET");
    size2d size;
    size2d stride;
    size2d dilation;
    padding border;
};

inline dims kernel_of(const node_call& n) {
    require(n[1].rank() == n[0].rank() && n[1].rank() > 2, "its weight is ", n[1].shape, " and its input ", n[0].shape);
    return {n[1].shape.begin() + 2, n[1].shape.end()};
}

inline outcome read_convolution(const node_call& n) {
    window_of over(n, kernel_of(n));
    over.pad_automatically();
    return convolution(n[0], n[1], n.optional(2),
                       {0, 0, over.stride, over.border, over.dilation, narrow(n.integer("group", 1))}, layout_id::nchw);
}

inline outcome read_transposed_convolution(const node_call& n) {
    window_of over(n, kernel_of(n));
    size2d extra = over.attribute_pair("output_padding", 0);
    dims wanted = n.list("output_shape");
    if (over.is_same() || !wanted.empty()) {
        if (std::ssize(wanted) == n[0].rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
        const auto cut_off = [&](int size2d::* axis) {
            const std::int64_t cells =
                wanted.empty() ? std::int64_t{over.image().*axis} * over.stride.*axis : over.both(wanted, 1).*axis;
            const std::int64_t total = over.lacking(axis, cells, over.image().*axis) + extra.*axis;
            if (total < 0 && !wanted.empty()) extra.*axis -= narrow(total);
            return std::max<std::int64_t>(total, 0);
        };
        over.share_padding(cut_off(&size2d::height), cut_off(&size2d::width));
    }
    return transposed_convolution(n[0], n[1], n.optional(2),
                                  {0, 0, over.stride, over.border, extra, over.dilation, narrow(n.integer("group", 1))},
                                  layout_id::nchw);
}

inline pool2d_options pool_options(const node_call& n) {
    window_of over(n, n.list("kernel_shape"));
    if (over.dilation.height != 1 || over.dilation.width != 1) unsupported("a dilated pool");
    over.pad_automatically();
    return {over.size, over.stride, over.border, n.flag("ceil_mode") && !over.is_same(),
            n.flag("count_include_pad", n.node.type == "MaxPool")};
}

inline value global_pool(std::string_view function, const value& x) {
    const dims all = counting(x.rank());
    return reduce(function, x, {all.begin() + x.axis(2), all.end()}, true);
}

inline rules window_rules() {
    using call = const node_call&;
    return {
        {"AveragePool", [](call n) -> outcome { return avg_pool(n[0], pool_options(n), layout_id::nchw); }},
        {"Conv", read_convolution},
        {"ConvTranspose", read_transposed_convolution},
        {"GlobalAveragePool", [](call n) -> outcome { return global_pool("mean", n[0]); }},
        {"GlobalMaxPool", [](call n) -> outcome { return global_pool("max", n[0]); }},
        {"MaxPool", [](call n) -> outcome { return max_pool(n[0], pool_options(n), layout_id::nchw); }},
        {"Resize", read_resize},
    };
}

} // namespace ingrain::detail::importing::from_onnx
