/// Panels: the columns of a weight that one micro-kernel multiplies at a time.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/base/simd_memory.hpp>

namespace ingrain::detail::cpu {

/// Panels for a weight with these extents: as wide as the registers allow, and all of one width where they can be.
constexpr packing choose_packing(int outputs, int inputs, int taps, int groups, const machine& m) {
    const isize vectors = divide_up(outputs / groups, m.lanes), widest = m.registers == 32 ? 4 : 2;
    isize panel = divide_up(vectors, divide_up(vectors, widest));
    if (vectors % panel != 0 && vectors % 3 == 0)
        panel = 3;
    else if (vectors % panel != 0 && vectors % 2 == 0)
        panel = 2;
    return {outputs, inputs, taps, groups, static_cast<int>(panel) * m.lanes, m.lanes};
}

/// A packing, with all that a driver asks of it worked out.
struct panel_layout {
    isize inputs = 1; ///< Of a group.
    isize taps = 1;
    isize outputs = 1; ///< Of all groups.
    isize group_outputs = 1;
    isize width = 1;      ///< Of a full panel.
    isize last_width = 1; ///< Of a group's last panel, with its padding.
    isize count = 1;      ///< In a group.
    isize total = 1;      ///< In all groups.
    isize floats = 1;     ///< Of a full panel.
    isize group_floats = 1;
    isize size = 1;

    constexpr panel_layout() = default;
    constexpr explicit panel_layout(const packing& order)
        : inputs(order.inputs), taps(order.taps), outputs(order.outputs), group_outputs(order.group_outputs()),
          width(order.panel), last_width(order.panel_width(order.panels() - 1)), count(order.panels()),
          total(order.groups * count), floats(order.depth() * order.panel), group_floats(order.group_size()),
          size(order.size()) {}

    INGRAIN_INLINE constexpr isize start(isize group, isize index) const {
        return group * group_floats + index * floats;
    }
    INGRAIN_INLINE constexpr isize padded_width(isize index) const { return index + 1 < count ? width : last_width; }
    INGRAIN_INLINE constexpr isize first_column(isize group, isize index) const {
        return group * group_outputs + index * width;
    }
    /// The group of a panel that is numbered through all groups.
    INGRAIN_INLINE constexpr isize group_of(isize panel) const { return total == count ? 0 : panel / count; }
};

/// Calls body(columns) with the number of real outputs in a panel: a constant, if the layout is.
template <handle_of<panel_layout> Panels, generic_lambda Body>
INGRAIN_INLINE void with_panel_columns(Panels panels, isize index, const Body& body) {
    if constexpr (constant_handle<Panels>) {
        constexpr isize width = Panels::source::value.width, outputs = Panels::source::value.group_outputs;
        if constexpr (outputs % width == 0)
            body(std::integral_constant<isize, width>{});
        else if constexpr (outputs < width)
            body(std::integral_constant<isize, outputs>{});
        else if (index < outputs / width)
            body(std::integral_constant<isize, width>{});
        else
            body(std::integral_constant<isize, outputs % width>{});
    } else {
        body(lesser(panels->width, panels->group_outputs - index * panels->width));
    }
}

/// The same, for a body that does little for each vector: even at run time, it gets whole vectors as a constant.
template <simd::value Value, handle_of<panel_layout> Panels, generic_lambda Body>
INGRAIN_INLINE void with_panel_vectors(Panels panels, isize index, const Body& body) {
    with_panel_columns(panels, index, [&]<extent Columns>(Columns columns) INGRAIN_INLINE_LAMBDA {
        constexpr isize lanes = simd::lanes<Value>, widest = machine_of<Value>.registers == 32 ? 4 : 3;
        if constexpr (std::is_class_v<Columns>)
            body(columns);
        else if (columns == lanes || columns == 2 * lanes || columns == widest * lanes)
            with_constant<lanes, 2 * lanes, widest * lanes>(
                columns, [&]<isize Whole>() INGRAIN_INLINE_LAMBDA { body(std::integral_constant<isize, Whole>{}); });
        else
            body(columns);
    });
}

/// Calls body(first, count) for each vector of a panel's columns. A constant number of them is unrolled.
template <simd::value Value, extent Columns, callable<isize, isize> Body>
INGRAIN_INLINE void for_each_panel_vector(Columns columns, const Body& body) {
    if constexpr (std::is_class_v<Columns>) {
        INGRAIN_UNROLL
        for (isize at = 0; at < Columns::value; at += simd::lanes<Value>)
            body(at, lesser(simd::lanes<Value>, Columns::value - at));
    } else {
        simd::for_each_vector<Value>(columns, body);
    }
}

/// The columns with their padding.
template <simd::value Value, extent Columns> INGRAIN_INLINE constexpr auto padded([[maybe_unused]] Columns columns) {
    if constexpr (std::is_class_v<Columns>)
        return std::integral_constant<isize, round_up(Columns::value, simd::lanes<Value>)>{};
    else
        return round_up(columns, simd::lanes<Value>);
}

} // namespace ingrain::detail::cpu
