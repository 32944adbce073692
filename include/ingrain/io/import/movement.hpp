/// Operations that move elements, and those that make shapes into constants.
#pragma once

#include <ingrain/io/import/elementwise.hpp>

namespace ingrain::detail::importing {

inline value shape_of(const value& x) { return x.in().integers({x.rank()}, x.shape); }

inline value range(const value& start, const value& limit, const value& delta) {
    const double first = start.number(), step = delta.number();
    require(step != 0, "its step is 0");
    const std::int64_t count = std::max(narrow(importer::cut(std::ceil((limit.number() - first) / step))), 0);
    start.in().spend(count);
    std::vector<double> numbers;
    for (const std::int64_t index : counting(count)) numbers.push_back(first + static_cast<double>(index) * step);
    return start.in().reals({count}, numbers, start.element);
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
    const dims extents = broadcast_shape(x.shape, wanted);
    if (x.is_constant()) return spread(x, extents);
    const value part = with_rank(x, static_cast<int>(extents.size())), whole = outline({part}, extents);
    const frame axes(whole);
    return part.shape == extents ? part : axes.result(axes.whole_operand(part, sample_shape(whole)));
}

inline value joined_constants(const values& parts, int axis, const dims& extents) {
    parts.front().in().spend(count_of(extents));
    places origins;
    for (std::int64_t block = 0; std::ssize(origins) < count_of(extents); ++block) {
        for (const value& part : parts) {
            const std::int64_t length = product_from(part.shape, axis);
            const auto from = part.origins->begin() + block * length;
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
        const bool token =
            learnt && could_train(part) && compacted(part).size() > 1 &&
            std::ranges::any_of(*part.origins, [&](auto origin) { return whole.in().model.reals[origin] != 0; });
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

/// A table that is looked up by the samples' indices, which trains.
inline value looked_up(const value& table, const value& indices) {
    importer& in = table.in();
    const frame axes(indices, counting(indices.rank()), {});
    const variable rows = axes.operand(indices);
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

/// The result has the axes of `indices` in place of the axis. Constant indices may be negative.
inline value gather(const value& x, value indices, std::int64_t along) {
    const int axis = x.axis(along);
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

inline value tile(value x, const dims& repeats) {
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

/// x with `block` in place of its part from `start` on. If the block has one index of the axis, start may be computed.
inline value replaced(const value& x, const value& block, int axis, const value& start) {
    if (!start.is_constant() && block.extent(axis) == 1)
        return elementwise("where", {binary("equal", indices_along(x, axis, x.extent(axis)), start), block, x});
    const std::int64_t first = narrow(importer::cut(start.number()));
    return concat({slice(x, axis, 0, first), block, slice(x, axis, first + block.extent(axis), x.extent(axis))}, axis);
}

inline void require_amounts(const value& x, const dims& before, const dims& after) {
    require(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(), "its padding does not suit ", x.shape);
    for (int axis = 0; axis < x.rank(); ++axis)
        require(x.extent(axis) + narrow(before[at(axis)]) + narrow(after[at(axis)]) >= 0, "it crops too much");
}

/// Negative amounts crop.
inline value pad(value x, const dims& before, const dims& after, double fill) {
    require_amounts(x, before, after);
    dims busy;
    for (int axis = 0; axis < x.rank(); ++axis)
        if (before[at(axis)] != 0 || after[at(axis)] != 0) busy.push_back(axis);
    if (x.is_constant()) {
        for (const std::int64_t axis : busy) {
            const auto margin = [&](std::int64_t amount) {
                dims extents = x.shape;
                extents[at(axis)] = std::max<std::int64_t>(amount, 0);
                return spread(x.in().scalar(fill, x.element), extents);
            };
            const std::int64_t start = std::max<std::int64_t>(-before[at(axis)], 0);
            const std::int64_t stop = start + before[at(axis)] + x.extent(axis) + after[at(axis)];
            x = slice(concat({margin(before[at(axis)]), x, margin(after[at(axis)])}, axis), axis, start, stop);
        }
        return x;
    }
    if (busy.empty()) return x;
    const frame axes(x, busy);
    const variable input = axes.operand(x);
    pad_options options{.value = fill};
    for (const std::int64_t axis : busy) {
        require_own_sample(x, static_cast<int>(axis));
        options.before[axes.axis(axis)] = narrow(before[at(axis)]);
        options.after[axes.axis(axis)] = narrow(after[at(axis)]);
    }
    return axes.result(x.in().emit(INGRAIN_CALL(pad, input, options)));
}

/// What lies beyond the ends of a b c.
enum class border : std::uint8_t {
    reflect,   ///< c b | a b c | b a
    symmetric, ///< b a | a b c | c b
    edge,      ///< a a | a b c | c c
    wrap,      ///< b c | a b c | a b
};

inline value mirror_pad(value x, const dims& before, const dims& after, border rule) {
    require_amounts(x, before, after);
    for (int axis = 0; axis < x.rank() && x.size() > 0; ++axis) {
        const std::int64_t extent = x.extent(axis), lead = before[at(axis)];
        if (lead == 0 && after[at(axis)] == 0) continue;
        const std::int64_t turn = rule == border::reflect ? 2 * extent - 2 : 2 * extent - 1;
        const std::int64_t period = rule == border::wrap ? extent : rule == border::reflect ? turn : turn + 1;
        x = resampled(x, axis, lead + extent + after[at(axis)], [&](std::int64_t index) {
            if (rule == border::edge || extent == 1) return std::clamp<std::int64_t>(index - lead, 0, extent - 1);
            const std::int64_t phase = ((index - lead) % period + period) % period;
            return phase < extent ? phase : turn - phase;
        });
    }
    return x;
}

} // namespace ingrain::detail::importing
