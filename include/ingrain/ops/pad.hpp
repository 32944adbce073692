/// Padding with a constant, and cropping, which is padding by a negative amount.
#pragma once

#include <ingrain/ops/axes.hpp>

namespace ingrain {

/// Amounts by axis; those left out are 0.
struct pad_options {
    int before[max_rank]{};
    int after[max_rank]{};
    real_attribute value{};
};

namespace ops {

/// y[i] = x[i - before] where that exists, and `value` elsewhere.
struct pad {
    static constexpr std::string_view name = "pad";
    static constexpr op_family family = op_family::axes;
    static constexpr void move_axes(attributes& options, int rank, layout_id from) {
        const auto written = options.as<pad_options>();
        pad_options moved = written;
        for (int axis = 0; axis < rank; ++axis) {
            moved.before[detail::moved_axis(axis, rank, from)] = written.before[axis];
            moved.after[detail::moved_axis(axis, rank, from)] = written.after[axis];
        }
        options = moved;
    }
    static constexpr void derive(derivation& d);
};

} // namespace ops

template <> struct registry<id_of<ops::pad>> : registered<ops::pad> {};

/// pad(x, {.before = {0, 1, 1, 0}, .after = {0, 1, 1, 0}}) puts a border of zeros around an NHWC image.
constexpr tensor pad(tensor x, const pad_options& options, const name& label = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "pad", label);
    shape to = x.shape();
    for (int axis = 0; axis < max_rank; ++axis)
        if ((options.before[axis] != 0 || options.after[axis] != 0) && detail::require_fixed_axis(x, axis))
            to.extents[axis] += options.before[axis] + options.after[axis];
    return g.apply<ops::pad>({x}, {to, x.element()}, options);
}

constexpr void ops::pad::derive(derivation& d) {
    const auto forward = d.options<pad_options>();
    pad_options back;
    for (int axis = 0; axis < max_rank; ++axis) {
        back.before[axis] = -forward.before[axis];
        back.after[axis] = -forward.after[axis];
    }
    d.set(0, ingrain::pad(d.output_gradient(), back));
}

} // namespace ingrain
