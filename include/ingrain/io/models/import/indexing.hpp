/// Operations that choose elements by their indices.
#pragma once

#include <ingrain/io/models/import/movement.hpp>

namespace ingrain::detail::importing {

/// A table that is looked up by the samples' indices, which trains.
inline value looked_up(const value& table, const value& indices) {
    importer& in = table.in();
    const frame axes(indices, counting(indices.rank()), {});
    const variable rows = axes.operand(if_taken(indices, 0));
    const bool trains = table.is_constant() && table.rank() > 1;
    const variable entries = weight_of(table, trains ? usage{parameter_kind::weight, "embedding", "weight"} : usage{});
    value y = axes.result(in.emit(INGRAIN_CALL(gather, entries, rows)), sample_shape(indices));
    y.shape.insert(y.shape.end(), table.shape.begin() + 1, table.shape.end());
    y.order = counting(y.rank());
    if (table.rank() == 2) {
        const embedding_options options{narrow(table.extent(0)), narrow(table.extent(1))};
        (in.layer_calls[y.source] = INGRAIN_CALL(embedding, rows, own_label{}, options)).makes = {entries};
    }
    count_of(y.shape);
    return y;
}

inline value gather(const value& x, value indices, std::int64_t along);

/// PyTorch writes x[samples, positions] as constant indices into the rows of all samples together.
inline value gather_in_samples(const value& x, const value& indices) {
    const std::int64_t samples = x.in().batch, rows = x.batch.step, each = indices.size() / samples;
    dims own = indices.extents(), extents = x.shape;
    for (std::int64_t index = 0; index < std::ssize(own); ++index) own[at(index)] -= index / each * rows;
    const value shared = squeeze(one_sample(x.in().integers(indices.shape, own), {0, 1}), {0});
    extents.front() = rows;
    extents.insert(extents.begin(), samples);
    return gather(reshape(x, extents), shared, 1);
}

/// The result has the axes of `indices` in place of the axis. Constant indices may be negative.
inline value gather(const value& x, value indices, std::int64_t along) {
    const int axis = x.axis(along);
    if (const std::int64_t samples = x.in().batch; samples > 1 && axis == 0 && x.batch.axis == 0 &&
                                                   x.extent(0) == samples * x.batch.step && indices.is_constant() &&
                                                   indices.rank() > 0 && indices.extent(0) == samples &&
                                                   (!x.in().dynamic_batch || indices.sized_by_batch))
        return gather_in_samples(x, indices);
    if (x.batched && indices.sized_by_batch) refuse_batch_size();
    dims extents = x.shape;
    extents.insert(extents.erase(extents.begin() + axis), indices.shape.begin(), indices.shape.end());
    if (indices.is_constant()) {
        dims chosen = indices.integers();
        for (std::int64_t& index : chosen) {
            require(-x.extent(axis) <= index && index < x.extent(axis), "axis ", axis, " of ", x.shape,
                    " has no index ", index);
            if (index < 0) index += x.extent(axis);
        }
        if (x.is_constant()) return reshape(taken(x, axis, chosen), extents);
        if (chosen.size() == 1) return reshape(slice(x, axis, chosen[0], chosen[0] + 1), extents);
        indices = x.in().integers(indices.shape, chosen);
    }
    if (!x.batched && axis == 0 && !indices.is_constant()) return looked_up(x, indices);
    if (indices.batched) unsupported("indices for each sample, into anything but a table of weights");
    require_own_sample(x, axis);
    const frame axes(x, {axis});
    const variable made = x.in().emit(
        INGRAIN_CALL(gather, axes.operand(x), weight_of(reshape(indices, {indices.size()}), {}), axes.axis(axis)));
    return reshape(axes.result(made), extents);
}

/// x at index pick(i) of an axis, for i from 0 to count - 1.
template <std::invocable<std::int64_t> Pick>
value resampled(const value& x, int axis, std::int64_t count, const Pick& pick) {
    x.in().spend(narrow(count));
    dims indices = counting(count);
    for (std::int64_t& index : indices) index = pick(index);
    return gather(x, x.in().integers({count}, indices), axis);
}

inline value tile(value x, const value& counts) {
    const dims repeats = x.batched ? counts.integers() : counts.extents();
    require(std::ssize(repeats) == x.rank(), "it has ", repeats.size(), " counts for ", x.shape);
    for (int axis = 0; axis < x.rank(); ++axis) {
        const std::int64_t times = repeats[at(axis)], extent = x.extent(axis);
        dims extents = x.shape;
        extents[at(axis)] = count_of({extent, times});
        if (extent == 1)
            x = broadcast_to(x, extents);
        else if (times != 1)
            x = resampled(x, axis, extent * times, [extent](std::int64_t index) { return index % extent; });
    }
    return x;
}

/// 0, 1, ..., count - 1, in a shape that broadcasts along an axis of x.
inline value indices_along(const value& x, int axis, std::int64_t count) {
    importer& in = x.in();
    dims extents(at(x.rank() - axis), 1);
    extents[0] = count;
    return reshape(range(in.integers({}, {0}), in.integers({}, {count}), in.integers({}, {1})), extents);
}

/// The same indices. One outside 0 to extent - 1 is an error, at run time if they are computed.
inline value within(const value& indices, std::int64_t extent) {
    importer& in = indices.in();
    if (!indices.is_constant()) return looked_up(in.integers({extent}, counting(extent)), indices);
    for (const double index : indices.numbers_at())
        require(0 <= index && index < static_cast<double>(extent), "an axis of ", extent, " has no index ",
                importer::cut(index));
    return indices;
}

/// x with `block` in place of its part from `start` on. If the block has one index of the axis, start may be computed.
inline value replaced(const value& x, const value& block, int axis, const value& start) {
    if (!start.is_constant() && block.extent(axis) == 1)
        return elementwise("where", {binary("equal", indices_along(x, axis, x.extent(axis)), start), block, x});
    const std::int64_t first = narrow(importer::cut(start.number()));
    return concat({slice(x, axis, 0, first), block, slice(x, axis, first + block.extent(axis), x.extent(axis))}, axis);
}

} // namespace ingrain::detail::importing
