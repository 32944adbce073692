/// ONNX's operators that move or choose elements, and those that work on shapes.
#pragma once

#include <ingrain/io/models/onnx/import/node_call.hpp>

namespace ingrain::detail::importing::from_onnx {

/// 0, 1, ..., count - 1 along an axis that has `after` others behind it.
inline value positions_along(importer& in, std::int64_t count, int after = 0) {
    return indices_along({&in, dims(at(after + 1))}, 0, count);
}

/// Indices that count from the end where they are negative, as indices that do not.
inline value from_start(const value& indices, std::int64_t extent) {
    return elementwise("where", {binary("less", indices, 0.0), indices + static_cast<double>(extent), indices});
}

/// The order that moves one axis to another place.
inline dims moving(const value& x, std::int64_t from, std::int64_t to) {
    dims order = counting(x.rank());
    order.erase(order.begin() + x.axis(from));
    order.insert(order.begin() + x.axis(to), x.axis(from));
    return order;
}

inline outcome read_reshape(const node_call& n) {
    dims extents = n[1].extents();
    for (std::size_t axis = 0; axis < extents.size() && !n.flag("allowzero"); ++axis)
        if (extents[axis] == 0) extents[axis] = n[0].extent(static_cast<std::int64_t>(axis));
    return shaped_by(n[1], reshape(n[0], extents));
}

/// x as a matrix whose rows begin at an axis, which may be one past the last.
inline value as_matrix(const value& x, std::int64_t axis) {
    const int first = axis == x.rank() ? x.rank() : x.axis(axis);
    return reshape(x, {count_of({x.shape.begin(), x.shape.begin() + first}), product_from(x.shape, first)});
}

inline outcome read_transpose(const node_call& n) {
    const dims straight = counting(n[0].rank());
    return transpose(n[0], n.list("perm", {straight.rbegin(), straight.rend()}));
}

inline outcome read_slice(const node_call& n) {
    const dims starts = n[1].integers();
    const value stops = reshape(n[2], {-1});
    const dims along = n.optional(3) ? n[3].integers() : counting(std::ssize(starts));
    const dims steps = n.optional(4) ? n[4].integers() : dims(starts.size(), 1);
    require(stops.size() == std::ssize(starts) && along.size() == starts.size() && steps.size() == starts.size(),
            "its lists differ in length");
    value y = n[0];
    for (std::size_t index = 0; index < starts.size(); ++index) {
        // Unlike Python, ONNX starts a backward slice from before the first element at the first.
        const std::int64_t start = steps[index] < 0 ? std::max(starts[index], -y.extent(along[index])) : starts[index];
        const std::int64_t stop = bound_for(y, along[index], entry_of(stops, static_cast<std::int64_t>(index)));
        y = slice(y, along[index], start, stop, steps[index]);
    }
    return y;
}

/// Without a list, the parts are equal but for the last, which may be smaller.
inline outcome read_split(const node_call& n) {
    const std::int64_t axis = n.integer("axis", 0), extent = n[0].extent(axis), count = std::ssize(n.node.outputs);
    dims extents = n.list("split", 1);
    if (extents.empty()) {
        extents.assign(at(count), divide_up(extent, count));
        extents.back() = extent - (count - 1) * extents.front();
    }
    return split(n[0], axis, extents);
}

inline outcome read_pad(const node_call& n) {
    value x = n[0];
    const dims amounts = n[1].integers(), along = n.optional(3) ? n[3].integers() : counting(x.rank());
    require(amounts.size() == 2 * along.size(), "it has ", amounts.size(), " amounts for ", along.size(), " axes");
    dims before(x.shape.size()), after(x.shape.size());
    for (std::size_t index = 0; index < along.size(); ++index) {
        before[at(x.axis(along[index]))] = amounts[index];
        after[at(x.axis(along[index]))] = amounts[along.size() + index];
    }
    const std::string mode = n.text("mode", "constant");
    if (mode == "constant") return pad(x, before, after, n.optional(2) && n[2].size() > 0 ? n[2].number() : 0);
    require(mode == "reflect" || mode == "edge" || mode == "wrap", "it has no mode ", in_quotes(mode));
    require_amounts(x, before, after);
    for (int axis = 0; axis < x.rank(); ++axis) {
        const auto cropped = [axis](dims& side) {
            return -std::min<std::int64_t>(std::exchange(side[at(axis)], std::max<std::int64_t>(side[at(axis)], 0)), 0);
        };
        x = slice(x, axis, cropped(before), x.extent(axis) - cropped(after));
    }
    return mirror_pad(x, before, after,
                      mode == "reflect" ? border::reflect
                      : mode == "edge"  ? border::edge
                                        : border::wrap);
}

/// Each element is the sum of all along the axis, with zeros in place of all but one.
inline outcome read_gather_elements(const node_call& n) {
    value x = n[0];
    const int axis = x.axis(n.integer("axis", 0));
    require(n[1].rank() == x.rank(), "its indices are ", n[1].shape, " and its input ", x.shape);
    require_own_sample(x, axis);
    for (int other = 0; other < x.rank(); ++other)
        if (other != axis) x = slice(x, other, 0, n[1].extent(other));
    const value chosen =
        binary("equal", unsqueeze(within(from_start(n[1], x.extent(axis)), x.extent(axis)), {axis + 1}),
               positions_along(n.in, x.extent(axis), x.rank() - axis - 1));
    return reduce("sum", elementwise("where", {chosen, unsqueeze(x, {axis}), n.in.scalar(0, x.element)}), {axis + 1},
                  false);
}

/// The last axis of the indices holds a position along the first axes of x. This joins those axes, and the positions.
inline std::pair<value, value> with_flat_indices(const value& x, const value& indices) {
    const std::int64_t depth = indices.extent(-1);
    require(1 <= depth && depth <= x.rank(), "its indices are ", indices.shape, " and its input ", x.shape);
    value flat;
    for (const std::int64_t axis : counting(depth)) {
        value index = from_start(gather(indices, x.in().integers({}, {axis}), -1), x.extent(axis));
        if (axis > 0) index = within(index, x.extent(axis));
        flat = flat ? flat * static_cast<double>(x.extent(axis)) + index : index;
    }
    dims extents(x.shape.begin() + depth - 1, x.shape.end());
    extents.front() = -1;
    return {reshape(x, extents), flat};
}

inline outcome read_gather_nd(const node_call& n) {
    if (n.integer("batch_dims", 0) != 0) unsupported("batch_dims");
    const auto [rows, indices] = with_flat_indices(n[0], n[1]);
    return gather(rows, indices, 0);
}

/// At constant indices, it gathers from the input and the updates together. Where the indices run through the batch,
/// as for PyTorch's x[:, 1:3] = y, they must be the same for each sample.
inline outcome read_scatter_nd(const node_call& n) {
    if (n.text("reduction", "none") != "none") unsupported("a reduction");
    const auto [rows, flat] = with_flat_indices(n[0], n[1]);
    const dims indices = flat.extents();
    const bool through_batch = n[1].extent(-1) > 1 || (n[2].batch.axis == 0 && flat.size() == rows.extent(0));
    const std::int64_t samples =
        (n[0].batched || n[2].batched) && n[0].batch.axis <= 0 && through_batch ? n.in.batch : 1;
    if (samples == 1 && flat.counts_samples()) refuse_batch_size();
    const std::int64_t kept = rows.extent(0) / samples, written = std::ssize(indices) / samples;
    n.in.spend(kept);
    dims sources = counting(kept);
    for (std::int64_t index = 0; index < std::ssize(indices); ++index) {
        require(written > 0 && 0 <= indices[at(index)] && indices[at(index)] < kept * samples, "an index is outside ",
                n[0].shape);
        if (indices[at(index)] != indices[at(index % written)] + index / written * kept)
            unsupported("indices that differ between samples");
        sources[at(indices[at(index % written)] % kept)] = kept + index % written;
    }
    const value both = concat({reshape(rows, {samples, kept, -1}), reshape(n[2], {samples, written, -1})}, 1);
    return reshape(gather(both, n.in.integers({kept}, sources), 1), n[0].shape);
}

inline outcome read_one_hot(const node_call& n) {
    const value indices = unsqueeze(cast(n[0], dtype::integer), {n.integer("axis", -1)});
    const std::int64_t depth = importer::cut(n[1].number());
    const int after = indices.rank() - 1 - indices.axis(n.integer("axis", -1));
    const values levels = split(n[2], 0, {1, 1});
    const value hot = binary("equal", from_start(indices, depth), positions_along(n.in, depth, after));
    return elementwise("where", {hot, levels[1], levels[0]});
}

inline outcome read_triangle(const node_call& n) {
    const value diagonal = positions_along(n.in, n[0].extent(-1)) - positions_along(n.in, n[0].extent(-2), 1);
    const value kept =
        binary(n.flag("upper", true) ? "greater_equal" : "less_equal", diagonal, n.optional(1) ? n[1].number() : 0);
    return elementwise("where", {kept, n[0], n.in.scalar(0, n[0].element)});
}

inline dims block_image(const node_call& n) {
    require(n[0].rank() == 4 && narrow(n.integer("blocksize")) > 0, "it needs an image and a positive block size");
    return n[0].shape;
}

inline outcome read_depth_to_space(const node_call& n) {
    const dims from = block_image(n);
    const std::int64_t block = n.integer("blocksize"), depth = from[1] / block / block;
    const value spread =
        n.text("mode", "DCR") == "DCR"
            ? transpose(reshape(n[0], {from[0], block, block, depth, from[2], from[3]}), {0, 3, 4, 1, 5, 2})
            : transpose(reshape(n[0], {from[0], depth, block, block, from[2], from[3]}), {0, 1, 4, 2, 5, 3});
    return reshape(spread, {from[0], depth, from[2] * block, from[3] * block});
}

inline outcome read_space_to_depth(const node_call& n) {
    const dims from = block_image(n);
    const std::int64_t block = n.integer("blocksize"), height = from[2] / block, width = from[3] / block;
    const value blocks = reshape(n[0], {from[0], from[1], height, block, width, block});
    const dims order = n.text("mode", "DCR") == "DCR" ? dims{0, 3, 5, 1, 2, 4} : dims{0, 1, 3, 5, 2, 4};
    return reshape(transpose(blocks, order), {from[0], -1, height, width});
}

inline outcome read_constant_of_shape(const node_call& n) {
    const attribute* const given = n.find("value");
    const value fill = given == nullptr || !given->tensor
                           ? n.in.scalar(0)
                           : n.in.reals({}, given->tensor->values<double>(), element_of(given->tensor->type));
    return expanded(fill, n[0]);
}

inline rules movement_rules() {
    using call = const node_call&;
    return {
        {"Concat", [](call n) -> outcome { return concat(n.inputs, n.integer("axis")); }},
        {"ConstantOfShape", read_constant_of_shape},
        {"DepthToSpace", read_depth_to_space},
        {"Expand", [](call n) -> outcome { return expanded(n[0], n[1]); }},
        {"Flatten", [](call n) -> outcome { return as_matrix(n[0], n.integer("axis", 1)); }},
        {"Gather", [](call n) -> outcome { return gather(n[0], n[1], n.integer("axis", 0)); }},
        {"GatherElements", read_gather_elements},
        {"GatherND", read_gather_nd},
        {"OneHot", read_one_hot},
        {"Pad", read_pad},
        {"Range", [](call n) -> outcome { return range(n[0], n[1], n[2]); }},
        {"Reshape", read_reshape},
        {"ScatterND", read_scatter_nd},
        {"Shape",
         [](call n) -> outcome { return slice(shape_of(n[0]), 0, n.integer("start", 0), n.integer("end", max_rank)); }},
        {"Size", [](call n) -> outcome { return size_along(n[0], counting(n[0].rank())); }},
        {"Slice", read_slice},
        {"SpaceToDepth", read_space_to_depth},
        {"Split", read_split},
        {"Squeeze", [](call n) -> outcome { return squeeze(n[0], n.list("axes", 1)); }},
        {"Tile", [](call n) -> outcome { return tile(n[0], n[1]); }},
        {"Transpose", read_transpose},
        {"Trilu", read_triangle},
        {"Unsqueeze", [](call n) -> outcome { return unsqueeze(n[0], n.list("axes", 1)); }},
    };
}

} // namespace ingrain::detail::importing::from_onnx
