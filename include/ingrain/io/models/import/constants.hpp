/// Moving the elements of constants, and widening those that a file stores narrow.
#pragma once

#include <ingrain/io/models/import/importer.hpp>

namespace ingrain::detail::importing {

/// The distance between neighbours along each axis, in row-major order.
inline dims strides_of(const dims& extents) {
    dims strides;
    for (std::int64_t axis = 1; axis <= std::ssize(extents); ++axis) strides.push_back(product_from(extents, axis));
    return strides;
}

/// y[i, j, ...] = x[first + i * strides[0] + j * strides[1] + ...], counting the elements of x in row-major order.
inline value strided(const value& x, const dims& extents, const dims& strides, std::int64_t first = 0) {
    x.in().spend(count_of(extents));
    std::vector<places::axis> indices;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) indices.push_back({extents[axis], strides[axis]});
    return {x.owner, extents, x.element, std::make_shared<places>(x.origins->picked({first, indices}))};
}

/// The constant x at these indices of an axis.
inline value taken(const value& x, int axis, const dims& indices) {
    value y = x;
    y.shape[at(axis)] = std::ssize(indices);
    x.in().spend(y.size());
    const std::int64_t inner = product_from(x.shape, axis + 1), block = inner * x.extent(axis);
    if (y.size() == 0) {
        y.origins = std::make_shared<places>();
        return y;
    }
    const std::int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 0;
    bool even = true;
    for (std::int64_t count = 0; const std::int64_t index : indices) {
        require(0 <= index && index < x.extent(axis), "axis ", axis, " of ", x.shape, " has no index ", index);
        even = even && index == indices[0] + count++ * step;
    }
    places chosen(indices[0] * inner, {{x.size() / block, block}, {std::ssize(indices), step * inner}, {inner, 1}});
    if (!even) {
        std::vector<std::uint32_t> listed;
        listed.reserve(at(y.size()));
        for (std::int64_t start = 0, end = x.size(); start < end; start += block)
            for (const std::int64_t index : indices)
                for (std::int64_t within = 0; within < inner; ++within)
                    listed.push_back(static_cast<std::uint32_t>(start + index * inner + within));
        chosen = places(std::move(listed));
    }
    y.origins = std::make_shared<places>(x.origins->picked(chosen));
    return y;
}

/// By NumPy's rule.
inline dims broadcast_shape(dims a, dims b) {
    if (a.size() < b.size()) a.swap(b);
    for (std::size_t axis = 0, lead = a.size() - b.size(); axis < b.size(); ++axis) {
        std::int64_t& extent = a[lead + axis];
        require(extent == b[axis] || extent == 1 || b[axis] == 1, "shapes ", a, " and ", b, " do not broadcast");
        if (extent == 1) extent = b[axis];
    }
    return a;
}

/// The constant x, broadcast to a shape that takes it in.
inline value spread(const value& x, const dims& extents) {
    if (x.shape == extents) return x;
    dims strides = strides_of(x.shape);
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
        if (x.shape[axis] == 1) strides[axis] = 0;
    strides.insert(strides.begin(), extents.size() - strides.size(), 0);
    return strided(x, extents, strides);
}

/// Undoes `spread`: each axis along which the constant x repeats itself gets extent 1.
inline value compacted(value x) {
    for (int axis = 0; axis < x.rank() && x.size() > 0; ++axis) {
        const std::int64_t inner = product_from(x.shape, axis + 1), extent = x.extent(axis), block = inner * extent;
        if (extent == 1 || (*x.origins)[at(inner)] != x.origins->front()) continue;
        if (x.origins->picked({0, {{x.size() / block, block}, {extent, 0}, {inner, 1}}}) == *x.origins)
            x = taken(x, axis, {0});
    }
    return x;
}

/// Keeps x from training, if it is a constant.
inline void pin(const value& x) {
    if (x.is_constant()) static_cast<void>(x.numbers_at());
}

/// Whether x is a constant of one repeated number.
inline bool is_uniform(const value& x) {
    if (!x.is_constant() || x.size() == 0) return false;
    const description& model = x.in().model;
    const std::uint32_t first = x.origins->front();
    x.in().spend(x.size());
    const std::vector<place_range> all = x.origins->ranges();
    if (all.size() == 1 && all[0].end - all[0].first == 1) return true;
    if (x.element == dtype::real) return model.reals.all_are(*x.origins, model.reals[first]);
    return std::ranges::all_of(all, [&](place_range each) {
        const std::span part = std::span(model.integers).subspan(each.first, each.end - each.first);
        return std::ranges::count(part, model.integers[first]) == std::ssize(part);
    });
}

/// One sample's share of a constant that holds the same for each sample of the file's batch.
inline value one_sample(const value& x, batch_place batch) {
    const std::int64_t samples = x.in().batch;
    if (samples == 1 || batch.axis < 0 || x.extent(batch.axis) == 1) return x;
    dims kept, copies;
    for (const std::int64_t index : counting(x.extent(batch.axis))) {
        const std::int64_t first = index - index / batch.step % samples * batch.step;
        if (first == index) kept.push_back(index);
        copies.push_back(first);
    }
    const value alike = taken(x, batch.axis, copies);
    if (x.counts_samples()) refuse_batch_size();
    description& model = x.in().model;
    const bool real = x.element == dtype::real;
    if (*x.origins == *alike.origins) return taken(x, batch.axis, kept);
    const std::vector<std::uint32_t> own = x.origins->list(), originals = alike.origins->list();
    for (std::size_t index = 0; index < own.size(); ++index) {
        const auto [copy, original] = repetition{own[index], originals[index]};
        if (copy == original) continue;
        if (real ? model.reals[copy] != model.reals[original] : model.integers[copy] != model.integers[original])
            unsupported("a constant that differs between the samples of a batch");
        if (real) model.repeated.push_back({copy, original});
    }
    return taken(x, batch.axis, kept);
}

/// (number - zero) * scale. There is one scale, or one for each index of `axis`; likewise zeros, or there are none.
inline std::vector<float> dequantized(const dims& numbers, const dims& extents, const std::vector<float>& scales,
                                      const dims& zeros, std::int64_t axis) {
    const bool per_index = scales.size() != 1;
    require(std::ssize(numbers) == count_of(extents), "a tensor is ", extents, " but has ", numbers.size(), " values");
    require((!per_index || (0 <= axis && axis < std::ssize(extents) && extents[at(axis)] == std::ssize(scales))) &&
                (zeros.size() <= 1 || zeros.size() == scales.size()),
            "a tensor of ", extents, " has ", scales.size(), " scales and ", zeros.size(), " zero points");
    const std::size_t inner = per_index ? at(product_from(extents, axis + 1)) : 1;
    std::vector<float> wide(numbers.size());
    for (std::size_t index = 0; index < wide.size(); ++index) {
        const std::size_t which = index / inner % scales.size();
        const double zero = zeros.empty() ? 0 : static_cast<double>(zeros[which % zeros.size()]);
        wide[index] = static_cast<float>(static_cast<double>(numbers[index]) - zero) * scales[which];
    }
    return wide;
}

} // namespace ingrain::detail::importing
