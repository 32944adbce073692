/// The rules for operators that move elements or make shapes.
#pragma once

#include <ingrain/io/models/lite/node.hpp>

namespace ingrain::detail::lite::rules {

inline value reshaped(const node& n) {
    const bool in_operand = n.optional(1) && n[1].rank() == 1 && n[1].element == dtype::integer;
    if (in_operand) return shaped_by(n[1], reshape(n[0], n[1].extents()));
    const dims extents = n.options.get(option::reshape::new_shape);
    return reshape(n[0], extents == dims{0} ? dims{} : extents);
}

inline value packed(const node& n) {
    const int axis = n.options.get(option::pack::axis);
    values parts;
    for (const value& part : n.inputs) parts.push_back(unsqueeze(part, {axis}));
    return concat(parts, axis);
}

inline values unpacked(const node& n) {
    const int axis = n[0].axis(n.options.get(option::pack::axis));
    values parts = split(n[0], axis, dims(n.outputs.size(), 1));
    for (value& part : parts) part = squeeze(part, {axis});
    return parts;
}

inline values split_evenly(const node& n) {
    const std::int64_t axis = integer_in(n[0]);
    return split(n[1], axis, dims(n.outputs.size(), n[1].extent(axis) / std::ssize(n.outputs)));
}

/// One extent may be -1, for what is left.
inline values split_unevenly(const node& n) {
    const std::int64_t axis = integer_in(n[2]);
    dims extents = integers_in(n[1], std::ssize(n.outputs));
    if (const auto open = std::ranges::find(extents, -1); open != extents.end())
        *open = n[0].extent(axis) - std::accumulate(extents.begin(), extents.end(), std::int64_t{1});
    return split(n[0], axis, extents);
}

/// One of the `count` entries of a list, as a bound for an axis of x.
inline std::int64_t bound_in(const value& list, std::int64_t count, std::int64_t entry, const value& x,
                             std::int64_t axis) {
    require(list.size() == count, "an operand is ", list.shape, " where ", count, " numbers are expected");
    return std::clamp<std::int64_t>(bound_for(x, axis, entry_of(reshape(list, {count}), entry)), -0x7fffffff,
                                    0x7fffffff);
}

inline value broadcast_extents(const node& n) {
    const dims extents = broadcast_shape(n[0].extents(), n[1].extents());
    const auto widened = [&](const value& list) {
        return pad(reshape(list, {-1}), {std::ssize(extents) - list.size()}, {0}, 1);
    };
    const value first = widened(n[0]), second = widened(n[1]);
    const value empty = binary("equal", first * second, 0.0);
    return elementwise("where", {empty, n.in.scalar(0, first.element), elementwise("maximum", {first, second})});
}

inline value zeros_like(const node& n) { return expanded(n.in.scalar(0, n[0].element), shape_of(n[0])); }

inline value sliced(const node& n) {
    value x = n[0];
    const dims starts = integers_in(n[1], x.rank());
    dims sizes;
    for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(bound_in(n[2], x.rank(), axis, x, axis));
    for (int axis = 0; axis < x.rank(); ++axis) {
        const std::int64_t start = starts[at(axis)], size = sizes[at(axis)];
        require(start >= 0 && size >= -1 && start + std::max<std::int64_t>(size, 0) <= x.extent(axis), "it takes ",
                sizes, " at ", starts, " from ", n[0].shape);
        x = slice(x, axis, start, size < 0 ? x.extent(axis) : start + size);
    }
    return x;
}

/// NumPy's indexing, with a bit in a mask for each entry that is open, an ellipsis, a new axis or a single index.
inline value strided_slice(const node& n) {
    using slots = option::strided_slice;
    const std::int64_t count = n[1].size();
    require(count <= std::int64_t{2} * max_rank, "it has ", count, " indices");
    const dims steps = integers_in(n[3], count);
    const auto has = [&n](option::integer mask, std::int64_t entry) { return (n.options.get(mask) >> entry & 1) != 0; };
    value x = n[0];
    for (std::int64_t entry = 0, axis = 0; entry < count; ++entry) {
        if (has(slots::ellipsis_mask, entry)) {
            axis = x.rank();
            for (std::int64_t later = entry + 1; later < count; ++later)
                axis -= has(slots::new_axis_mask, later) ? 0 : 1;
        } else if (has(slots::new_axis_mask, entry)) {
            x = unsqueeze(x, {axis++});
        } else if (has(slots::shrink_axis_mask, entry)) {
            x = gather(x, has(slots::begin_mask, entry) ? n.in.scalar(0, dtype::integer) : entry_of(n[1], entry), axis);
        } else {
            const std::int64_t step = steps[at(entry)], far = step > 0 ? most_elements : -most_elements - 1;
            const std::int64_t start =
                has(slots::begin_mask, entry) ? (step > 0 ? 0 : -1) : integer_in(entry_of(n[1], entry));
            const std::int64_t stop = has(slots::end_mask, entry) ? far
                                                                  : bound_in(n[2], count, entry, x, axis) +
                                                                        (n.options.get(slots::offset) ? start : 0);
            x = slice(x, axis++, start, stop, step);
        }
    }
    return x;
}

/// x with a block replaced. The block is moved to where it fits.
inline value updated(const node& n) {
    const value &x = n[0], &block = n[1];
    require(block.rank() == x.rank() && n[2].shape == dims{x.rank()}, "it cannot put ", block.shape, " into ", x.shape);
    dims partial;
    for (int axis = 0; axis < x.rank(); ++axis)
        if (block.extent(axis) != x.extent(axis)) partial.push_back(axis);
    if (partial.empty()) return block;
    if (partial.size() > 1) unsupported("a block that is smaller along several axes");
    const int axis = narrow(partial.front());
    const value last = n.in.integers({}, {x.extent(axis) - block.extent(axis)});
    return replaced(x, block, axis, elementwise("clip", {entry_of(n[2], axis), n.in.integers({}, {0}), last}));
}

/// LiteRT has no negative indices.
inline value gather_from_start(const value& x, const value& indices, std::int64_t axis) {
    return gather(x, indices.is_constant() ? within(indices, x.extent(axis)) : indices, axis);
}

/// With batch_dims, the leading axes of x and of the indices go together, and each entry is the sum of all along the
/// axis, with zeros in place of all but one.
inline value gathered(const node& n) {
    const value &x = n[0], &indices = n[1];
    const int along = n.options.get(option::gather::axis), batch_dims = n.options.get(option::gather::batch_dims);
    const std::int64_t shared = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
    if (shared == 0) return gather_from_start(x, indices, along);
    const int axis = x.axis(along);
    require(0 < shared && shared <= std::min(axis, indices.rank()) &&
                std::equal(x.shape.begin(), x.shape.begin() + shared, indices.shape.begin()),
            "its batch_dims of ", batch_dims, " do not fit indices ", indices.shape, " into axis ", axis, " of ",
            x.shape);
    require_own_sample(x, axis);
    const std::int64_t groups = count_of(dims(x.shape.begin(), x.shape.begin() + shared));
    const value entries = reshape(x, {groups, -1, 1, x.extent(axis), product_from(x.shape, axis + 1)});
    const value chosen = binary("equal", reshape(within(indices, x.extent(axis)), {groups, 1, -1, 1, 1}),
                                indices_along(entries, 3, x.extent(axis)));
    dims extents = x.shape;
    extents.insert(extents.erase(extents.begin() + axis), indices.shape.begin() + shared, indices.shape.end());
    return reshape(reduce("sum", elementwise("where", {chosen, entries, n.in.scalar(0, x.element)}), {3}, false),
                   extents);
}

inline value one_hot(const node& n) {
    const int axis = n.options.get(option::one_hot::axis);
    const value indices = unsqueeze(n[0], {axis});
    const value all = indices_along(indices, indices.axis(axis), integer_in(n[1]));
    return elementwise("where", {binary("equal", indices, all), n[2], n[3]});
}

inline value reversed(const node& n) {
    value x = n[0];
    for (const std::int64_t axis : n[1].integers()) x = slice(x, axis, -1, -most_elements - 1, -1);
    return x;
}

inline value padded(const node& n) {
    const auto [before, after] = margins_in(n[1], n[0].rank());
    if (n.function.empty()) return pad(n[0], before, after, n.optional(2) ? n[2].number() : 0);
    return mirror_pad(n[0], before, after,
                      n.options.get(option::mirror_pad::symmetric) ? border::symmetric : border::reflect);
}

/// Between square blocks of pixels and channels.
inline value blocks_moved(const node& n) {
    const std::int64_t block = n.options.get(option::blocks::block_size);
    require(n[0].rank() == 4 && block > 0 && block <= most_window, "it cannot cut ", n[0].shape, " into blocks of ",
            block);
    const std::int64_t samples = n[0].extent(0), height = n[0].extent(1), width = n[0].extent(2);
    const bool spreads = n.function == "to_space";
    const value cut = spreads ? reshape(n[0], {samples, height, width, block, block, -1})
                              : reshape(n[0], {samples, height / block, block, width / block, block, n[0].extent(3)});
    const value moved = transpose(cut, {0, 1, 3, 2, 4, 5});
    return reshape(moved, spreads ? dims{samples, height * block, width * block, -1}
                                  : dims{samples, height / block, width / block, -1});
}

/// The converter's form of a dilated convolution lies between these two. Each position within a block of pixels
/// becomes an image of its own.
struct block_layout {
    dims blocks, before, after;
    dims order; ///< From [samples, rows, block, columns, block, channels] to [block, block, samples, rows, ...].

    explicit block_layout(const node& n) {
        const int spatial = n[0].rank() - 2;
        require(spatial == 1 || spatial == 2, "its input ", n[0].shape, " is no image");
        blocks = integers_in(n[1], spatial);
        require(count_of(blocks) > 0, "its blocks are empty");
        std::tie(before, after) = margins_in(n[2], spatial);
        for (dims* margin : {&before, &after}) {
            margin->insert(margin->begin(), 0);
            margin->push_back(0);
        }
        order = spatial == 1 ? dims{2, 0, 1, 3} : dims{2, 4, 0, 1, 3, 5};
    }
};

inline value space_to_batch(const node& n) {
    const block_layout cut(n);
    const value x = pad(n[0], cut.before, cut.after, 0);
    dims apart{x.extent(0)}, result{-1};
    for (int axis = 1; const std::int64_t block : cut.blocks) {
        result.push_back(x.extent(axis++) / block);
        apart.insert(apart.end(), {result.back(), block});
    }
    for (dims* extents : {&apart, &result}) extents->push_back(x.extent(-1));
    return reshape(transpose(reshape(x, apart), cut.order), result);
}

inline value batch_to_space(const node& n) {
    block_layout cut(n);
    dims apart = cut.blocks, result{-1}, back;
    apart.push_back(-1);
    apart.insert(apart.end(), n[0].shape.begin() + 1, n[0].shape.end());
    for (int axis = 1; const std::int64_t block : cut.blocks) result.push_back(n[0].extent(axis++) * block);
    result.push_back(n[0].extent(-1));
    for (const std::int64_t axis : counting(std::ssize(cut.order))) back.push_back(position_of(cut.order, axis));
    for (dims* margin : {&cut.before, &cut.after}) std::ranges::transform(*margin, margin->begin(), std::negate{});
    return pad(reshape(transpose(reshape(n[0], apart), back), result), cut.before, cut.after, 0);
}

} // namespace ingrain::detail::lite::rules
