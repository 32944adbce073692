/// The order in which a backend stores a weight.
#pragma once

#include <ingrain/base/sizes.hpp>

namespace ingrain {

/// PyTorch's order is [outputs, inputs, taps]. The packed order is [groups, panels, taps, inputs, panel width]: each
/// group's outputs are padded with zeros to a multiple of `lanes` and cut into panels, of which the last may be
/// narrower. A panel of 0 means PyTorch's order.
struct packing {
    int outputs = 0;
    int inputs = 0;
    int taps = 1;
    int groups = 1;
    int panel = 0;
    int lanes = 1;

    friend constexpr bool operator==(const packing&, const packing&) = default;

    constexpr bool plain() const { return panel == 0; }
    constexpr isize depth() const { return isize{inputs} * taps; }
    constexpr isize group_outputs() const { return outputs / groups; }
    constexpr isize padded_outputs() const { return detail::round_up(group_outputs(), lanes); }
    constexpr isize group_size() const { return padded_outputs() * depth(); }
    constexpr isize size() const { return groups * group_size(); }
    constexpr isize panels() const { return detail::divide_up(padded_outputs(), panel); }
    constexpr isize panel_width(isize index) const { return detail::lesser(panel, padded_outputs() - index * panel); }
    constexpr isize panel_start(isize group, isize index) const {
        return group * group_size() + index * panel * depth();
    }

    /// Where the element with this flat index in PyTorch's order is stored.
    constexpr isize position(isize flat) const {
        if (plain()) return flat;
        const isize output = flat / depth(), input = flat % depth() / taps, tap = flat % taps;
        const isize column = output % group_outputs(), index = column / panel;
        return panel_start(output / group_outputs(), index) + (tap * inputs + input) * panel_width(index) +
               column % panel;
    }

    /// Calls visit(flat, position(flat)) for each of `count` elements in turn, with no division for each.
    template <std::invocable<isize, isize> Visit> constexpr void for_each_place(isize count, const Visit& visit) const {
        if (plain()) {
            for (isize flat = 0; flat < count; ++flat) visit(flat, flat);
            return;
        }
        for (isize output = 0, flat = 0; output < outputs; ++output) {
            const isize first = position(flat), width = panel_width(output % group_outputs() / panel);
            for (isize input = 0; input < inputs; ++input)
                for (isize tap = 0; tap < taps; ++tap) visit(flat++, first + (tap * inputs + input) * width);
        }
    }
};

} // namespace ingrain
