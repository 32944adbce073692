/// Operations that move or choose elements, as ONNX nodes.
#pragma once

#include <ingrain/io/models/onnx/export/exporter.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/strided.hpp>

#include <numeric>

namespace ingrain::detail::onnx {

inline attribute axis_of(const exported_node& n) { return integer_named("axis", n.options<int>()); }

inline void export_concat(const exported_node& n) {
    names parts;
    for (int at = 0; n.input_id(at) != 0; ++at) parts.push_back(n.input(at));
    n.give(n.out.add("Concat", parts, {axis_of(n)}));
}

inline void export_split(const exported_node& n) {
    integers extents;
    for (int at = 0; n.output_id(at) != 0; ++at) extents.push_back(n.output_shape(at)[n.options<int>()]);
    int at = 0;
    for (const std::string& part :
         n.out.add_many("Split", {n.input(), n.out.list(extents)}, extents.size(), {axis_of(n)}))
        n.give(part, at++);
}

/// Positive amounts pad, and negative ones then crop.
inline void export_pad(const exported_node& n) {
    const auto options = n.options<pad_options>();
    integers before, after, starts, stops, axes;
    for (int axis = 0; axis < n.rank(); ++axis) {
        before.push_back(std::max(options.before[axis], 0));
        after.push_back(std::max(options.after[axis], 0));
        if (options.before[axis] >= 0 && options.after[axis] >= 0) continue;
        axes.push_back(axis);
        starts.push_back(std::max(-options.before[axis], 0));
        stops.push_back(starts.back() + n.output_shape()[axis]);
    }
    before.insert(before.end(), after.begin(), after.end());
    std::string y = n.input();
    if (std::ranges::any_of(before, std::identity{}))
        y = n.out.add("Pad", {y, n.out.list(before), n.out.number(options.value, type_of(n.output_record().element))});
    n.give(axes.empty() ? y : n.out.add("Slice", {y, n.out.list(starts), n.out.list(stops), n.out.list(axes)}));
}

/// The sliced axis is the one whose stride has changed.
inline void export_slice(const exported_node& n) {
    const auto reading = n.options<striding>();
    const shape from = n.input_shape();
    int axis = 0;
    while (reading.strides[axis] == from.size(axis + 1)) ++axis;
    const std::int64_t start = reading.offset / from.size(axis + 1), step = reading.strides[axis] / from.size(axis + 1);
    const std::int64_t stop = start + step * n.output_shape()[axis];
    n.give(n.out.add("Slice", {n.input(), n.out.list({start}), n.out.list({stop < 0 ? -from[axis] - 1 : stop}),
                               n.out.list({axis}), n.out.list({step})}));
}

inline void export_transpose(const exported_node& n) {
    const auto reading = n.options<striding>();
    n.give(n.out.transposed(n.input(), {reading.source_axes, reading.source_axes + n.rank()}));
}

inline void export_permute(const exported_node& n) {
    const auto [from, to] = n.options<permutation>();
    const bool to_last = from != to && static_cast<layout_id>(to) == layout_id::nhwc;
    n.out.define(n.output_id(), from == to || to_last ? n.input() : n.out.twin(n.input_id(), n.rank()), to_last);
}

inline void export_pick(const exported_node& n) {
    exporter& out = n.out;
    const auto options = n.options<pick_options>();
    const std::string axis = out.list({options.axis});
    const auto picked = [&](const std::string& labels) {
        const names operands{n.input(), out.add("Unsqueeze", {labels, axis})};
        return out.add("Squeeze", {out.add("GatherElements", operands, {axis_of(n)}), axis});
    };
    if (options.ignored == no_label) return n.give(picked(n.input(1)));
    const std::string ignored = out.add("Equal", {n.input(1), out.number(options.ignored, data_type::int64)});
    const std::string safe = out.add("Where", {ignored, out.number(0, data_type::int64), n.input(1)});
    n.give(out.add("Where", {ignored, out.number(0), picked(safe)}));
}

inline void export_arange(const exported_node& n) {
    integers all(static_cast<std::size_t>(n.output_shape().size()));
    std::iota(all.begin(), all.end(), 0);
    n.give(n.out.cast(n.out.list(all), dtype::integer, n.output_record().element));
}

inline export_rules movement_exports() {
    return {
        {"arange", export_arange},
        {"concat", export_concat},
        {"gather", [](const exported_node& n) { n.give(n.out.add("Gather", {n.input(0), n.input(1)}, {axis_of(n)})); }},
        {"pad", export_pad},
        {"permute", export_permute},
        {"pick", export_pick},
        {"reshape", [](const exported_node& n) { n.give(n.out.reshaped(n.input(), n.output_shape())); }},
        {"slice", export_slice},
        {"split", export_split},
        {"transpose", export_transpose},
    };
}

} // namespace ingrain::detail::onnx
