/// Operations that move elements, and those that make shapes into constants.
#pragma once

#include <ingrain/io/models/import/elementwise.hpp>

namespace ingrain::detail::importing {

/// The product of the extents of these axes of x, which may count samples.
inline value size_along(const value& x, const dims& along) {
    importer& in = x.in();
    const dims extents = in_order(x.shape, along);
    value size = in.integers({}, {count_of(extents)});
    const auto note = [&](const other_batches& others) {
        in.by_batch.note(size.element, size.origins->front(), others);
    };
    const auto has = [&along](int axis) { return std::ranges::count(along, axis) > 0; };
    if (in.dynamic_batch && has(x.batch.axis)) note(other_batches::of_extent(count_of(extents), in.batch));
    if (!x.sized_by_batch) return size;
    if (std::ranges::count(x.shape, in.batch) == 1) {
        if (has(axis_for_batch(x))) note(other_batches::of_extent(count_of(extents), in.batch));
    } else if (in.could_hold_batch(count_of(extents))) {
        note({});
    }
    return size;
}

inline value shape_of(const value& x) {
    std::vector<std::uint32_t> origins;
    for (const std::int64_t axis : counting(x.rank())) origins.push_back(size_along(x, {axis}).origins->front());
    return {x.owner, {x.rank()}, dtype::integer, std::make_shared<places>(std::move(origins))};
}

/// y, which was given the shape that `list` holds. Only the extent of its batch may count samples.
inline value shaped_by(const value& list, value y) {
    const std::int64_t lead = y.rank() - list.size();
    for (std::int64_t index = 0; y.batch.axis >= 0 && index < list.size(); ++index)
        if (lead + index != y.batch.axis && y.in().by_batch.find(list.element, (*list.origins)[at(index)]) != nullptr)
            refuse_batch_size();
    return y;
}

inline value range(const value& start, const value& limit, const value& delta) {
    require(start.size() == 1 && limit.size() == 1, "its start and its limit must be one number each");
    const double first = start.numbers_at().front(), last = limit.numbers_at().front(), step = delta.number();
    require(step != 0, "its step is 0");
    const std::int64_t count = std::max(narrow(importer::cut(std::ceil((last - first) / step))), 0);
    start.in().spend(count);
    std::vector<double> numbers;
    for (const std::int64_t index : counting(count)) numbers.push_back(first + static_cast<double>(index) * step);
    value y = start.in().reals({count}, numbers, start.element);
    if (!start.counts_samples() && !limit.counts_samples()) return y;
    // The numbers of the samples, which are good only as indices into the batch.
    if (!y.in().could_hold_batch(count)) refuse_batch_size();
    ++y.in().batch_extents_read;
    for (const std::uint32_t origin : *y.origins) y.in().by_batch.note(y.element, origin, {});
    return y;
}

/// Without these axes, or without all of extent 1 but the batch if none is given.
inline value squeeze(const value& x, dims dropped) {
    for (std::int64_t& axis : dropped) axis = x.axis(axis);
    dims extents;
    for (int axis = 0; axis < x.rank(); ++axis)
        if (dropped.empty() ? x.extent(axis) != 1 || axis == x.batch.axis : std::ranges::count(dropped, axis) == 0)
            extents.push_back(x.extent(axis));
    return reshape(x, extents);
}

/// `added` are axes of the result.
inline value unsqueeze(const value& x, dims added) {
    const value wider{x.owner, dims(x.shape.size() + added.size(), 1)};
    count_of(wider.shape);
    for (std::int64_t& axis : added) axis = wider.axis(axis);
    std::ranges::sort(added);
    require(std::ranges::adjacent_find(added) == added.end(), "it adds an axis twice");
    dims extents = x.shape;
    for (const std::int64_t axis : added) extents.insert(extents.begin() + axis, 1);
    return reshape(x, extents);
}

inline value broadcast_to(const value& x, const dims& wanted) {
    require_batch_fits(x, wanted);
    const dims extents = broadcast_shape(x.shape, wanted);
    if (x.is_constant()) return spread(x, extents);
    const value part = with_rank(x, static_cast<int>(extents.size())), whole = outline({part}, extents);
    const frame axes(whole);
    return part.shape == extents ? part : axes.result(axes.whole_operand(part, sample_shape(whole)));
}

/// The same to the shape that a constant holds.
inline value expanded(const value& x, const value& list) { return shaped_by(list, broadcast_to(x, list.extents())); }

inline value joined_constants(const values& parts, int axis, const dims& extents) {
    parts.front().in().spend(count_of(extents));
    std::vector<std::uint32_t> origins;
    std::vector<std::vector<std::uint32_t>> lists;
    for (const value& part : parts) lists.push_back(part.origins->list());
    for (std::int64_t block = 0; std::ssize(origins) < count_of(extents); ++block) {
        for (std::size_t index = 0; index < parts.size(); ++index) {
            const std::int64_t length = product_from(parts[index].shape, axis);
            const auto from = lists[index].begin() + block * length;
            origins.insert(origins.end(), from, from + length);
        }
    }
    return {parts.front().owner, extents, parts.front().element, std::make_shared<places>(std::move(origins))};
}

inline value concat(values parts, std::int64_t along) {
    require(!parts.empty(), "it has no operands");
    const int axis = parts.front().axis(along);
    dims extents = parts.front().shape;
    std::int64_t total = 0;
    for (const value& part : parts) {
        extents[at(axis)] = part.extent(axis);
        require(part.shape == extents && part.element == parts.front().element, "it cannot join ",
                parts.front().element, " ", parts.front().shape, " and ", part.element, " ", part.shape, " along axis ",
                axis);
        total += part.extent(axis);
    }
    extents[at(axis)] = total;
    for (const value& part : parts)
        if (part.follows_batch(axis) && !part.in().could_hold_batch(total)) refuse_batch_size();
    if (count_of(extents) == 0) return joined_constants({parts.front()}, axis, extents);
    std::erase_if(parts, [](const value& part) { return part.size() == 0; });
    if (parts.size() == 1) return parts.front();
    if (std::ranges::all_of(parts, &value::is_constant)) return joined_constants(parts, axis, extents);

    const value whole = outline(parts, extents);
    require_own_sample(whole, axis);
    const frame axes(whole, {axis});
    const bool learnt = whole.in().model[whole.source].learnt;
    call made{{}, [along = axes.axis(axis)](bindings& known, const call& self) -> tensor_list {
                  std::vector<tensor> inputs;
                  for (const variable input : self.inputs) inputs.push_back(known[input]);
                  return ingrain::concat(inputs, along);
              }};
    for (const value& part : parts) {
        dims sample = sample_shape(whole);
        sample[at(axis)] = part.extent(axis);
        // Such as the class token of a vision transformer.
        const bool token = learnt && could_train(part) && compacted(part).size() > 1 &&
                           !whole.in().model.reals.all_are(*part.origins, 0);
        made.inputs.push_back(
            axes.whole_operand(part, sample, token ? usage{parameter_kind::weight, "token", "weight"} : usage{}));
    }
    made.code = "ig::concat({" + placeholders(parts.size()) + "}, " + spell(axes.axis(axis)) + ")";
    return axes.result(whole.in().emit(std::move(made)));
}

/// As in Python: negative ends count from the end, and both are cut to fit.
inline value slice(const value& x, std::int64_t along, std::int64_t start, std::int64_t stop, std::int64_t step = 1) {
    const int axis = x.axis(along);
    require(step != 0, "its step is 0");
    step = std::clamp(step, -most_elements, most_elements);
    const std::int64_t extent = x.extent(axis), lowest = step > 0 ? 0 : -1;
    const bool always_whole =
        step == 1 && (start == 0 || start <= -most_elements) && (stop == extent || stop >= most_elements);
    if (x.in().dynamic_batch && !always_whole) require_own_sample(x, axis);
    for (std::int64_t* end : {&start, &stop})
        *end = std::clamp(*end < 0 ? *end + extent : *end, lowest, extent + lowest);
    dims extents = x.shape, strides = strides_of(x.shape);
    const std::int64_t count = extents[at(axis)] =
        std::max<std::int64_t>(step > 0 ? divide_up(stop - start, step) : divide_up(start - stop, -step), 0);
    if (count == extent && (step > 0 || count == 1)) return x;
    if (count == 0) return x.in().reals(extents, {}, x.element);
    if (x.is_constant()) {
        const std::int64_t first = start * strides[at(axis)];
        strides[at(axis)] *= count > 1 ? step : 1;
        return strided(x, extents, strides, first);
    }
    require_own_sample(x, axis);
    const frame axes(x, {axis});
    slice_options options{.axis = axes.axis(axis), .start = narrow(start), .step = narrow(step)};
    if (stop >= 0) options.stop = narrow(stop);
    return axes.result(x.in().emit(INGRAIN_CALL(slice, axes.operand(x), options)));
}

/// For a slice with this bound. One that counts samples can only cut the batch, or a buffer of one number.
inline std::int64_t bound_for(const value& x, std::int64_t axis, const value& bound) {
    require(bound.size() == 1, "a bound is ", bound.shape, " where one number is expected");
    if (bound.counts_samples() && x.axis(axis) != x.batch.axis && x.extent(axis) != 1 && !is_uniform(x) &&
        !x.follows_batch(axis))
        refuse_batch_size();
    return bound.extents().front();
}

/// Entry `index` of a list that may be computed.
inline value entry_of(const value& list, std::int64_t index) { return reshape(slice(list, 0, index, index + 1), {}); }

inline values split(const value& x, std::int64_t axis, const dims& extents) {
    values parts;
    std::int64_t start = 0;
    for (const std::int64_t extent : extents) {
        require(0 <= extent && extent <= x.extent(axis) - start, "parts ", extents, " do not fit ", x.shape);
        parts.push_back(slice(x, axis, start, start + extent));
        start += extent;
    }
    require(start == x.extent(axis), "parts ", extents, " do not fill axis ", axis, " of ", x.shape);
    return parts;
}

} // namespace ingrain::detail::importing
