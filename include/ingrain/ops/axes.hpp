/// Naming the axes that an operation works along.
#pragma once

#include <ingrain/base/list.hpp>
#include <ingrain/ir/derivation.hpp>

namespace ingrain {

/// One axis or several, such as {1, 2}; negative ones count from the end.
struct axes : detail::small_list<int, max_rank> {
    constexpr axes() = default;
    template <std::same_as<int>... Axes>
        requires(sizeof...(Axes) <= max_rank)
    constexpr axes(Axes... list) : small_list{{list...}, sizeof...(Axes)} {}
};

/// A tensor seen as [outer, extent, inner] around one axis.
struct axis_split {
    isize outer = 1;
    isize extent = 1;
    isize inner = 1;
};

constexpr axis_split split_at(const shape& extents, int axis) {
    return {extents.size(0, axis), extents[axis], extents.size(axis + 1)};
}

namespace detail {

/// The base of operations whose options start with one axis.
struct along_one_axis {
    static constexpr op_family family = op_family::axes;
    static constexpr void move_axes(attributes& options, int rank, layout_id from) {
        options.words[0] = moved_axis(options.words[0], rank, from);
    }
};

constexpr bool require_axis(tensor x, int axis) {
    return x.graph().require(x.shape().has_axis(axis), x.shape(), " has no axis ", axis);
}

/// For operations that need an extent at compile time.
constexpr bool require_fixed_axis(tensor x, int axis) {
    return require_axis(x, axis) && x.graph().require(!x.shape().batched || x.shape().axis(axis) > 0, "axis ", axis,
                                                      " of ", x.shape(), " is the batch, whose extent may vary");
}

constexpr bool require_real(tensor x) {
    return x.graph().require(x.element() == dtype::real, "its input holds ", x.element(), "s, not reals");
}

} // namespace detail
} // namespace ingrain
