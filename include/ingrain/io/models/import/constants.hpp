/// Moving the elements of constants, and widening those that a file stores narrow. Loops over all the weights use plain
/// pointers, here and elsewhere, so that the importer is quick enough without optimisation, which triples its build.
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
    places origins(at(count_of(extents)));
    std::int64_t index[max_rank]{};
    const std::int64_t *const ends = extents.data(), *const steps = strides.data();
    const std::uint32_t* const from = x.origins->data();
    const int rank = static_cast<int>(extents.size());
    for (std::uint32_t *to = origins.data(), *const end = to + origins.size(); to != end; ++to) {
        *to = from[first];
        for (int axis = rank - 1; axis >= 0; --axis) {
            first += steps[axis];
            if (++index[axis] < ends[axis]) break;
            first -= ends[axis] * steps[axis];
            index[axis] = 0;
        }
    }
    return {x.owner, extents, x.element, std::make_shared<places>(std::move(origins))};
}

/// The constant x at these indices of an axis.
inline value taken(const value& x, int axis, const dims& indices) {
    value y = x;
    y.shape[at(axis)] = std::ssize(indices);
    x.in().spend(y.size());
    const std::int64_t inner = product_from(x.shape, axis + 1), block = inner * x.extent(axis);
    places origins;
    for (std::int64_t start = 0; std::ssize(origins) < y.size(); start += block) {
        for (const std::int64_t index : indices) {
            require(0 <= index && index < x.extent(axis), "axis ", axis, " of ", x.shape, " has no index ", index);
            const auto from = x.origins->begin() + start + index * inner;
            origins.insert(origins.end(), from, from + inner);
        }
    }
    y.origins = std::make_shared<places>(std::move(origins));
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
        const std::size_t inner = at(product_from(x.shape, axis + 1)), block = inner * at(x.extent(axis));
        const places& origins = *x.origins;
        bool repeats = x.extent(axis) > 1;
        for (std::size_t index = 0; repeats && index < origins.size(); ++index)
            repeats = index % block < inner || origins[index] == origins[index - inner];
        if (repeats) x = taken(x, axis, {0});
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
    return std::ranges::all_of(*x.origins, [&](std::uint32_t origin) {
        return origin == first || (x.element == dtype::real ? model.reals[origin] == model.reals[first]
                                                            : model.integers[origin] == model.integers[first]);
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
    for (std::size_t index = 0; index < x.origins->size(); ++index) {
        const auto [copy, original] = repetition{(*x.origins)[index], (*alike.origins)[index]};
        if (copy == original) continue;
        if (real ? model.reals[copy] != model.reals[original] : model.integers[copy] != model.integers[original])
            unsupported("a constant that differs between the samples of a batch");
        if (real) model.repetitions.push_back({copy, original});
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
