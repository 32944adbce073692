/// Reductions and softmax.
#pragma once

#include <ingrain/io/models/import/padding.hpp>

namespace ingrain::detail::importing {

/// Along one axis, by halves.
inline value combined(std::string_view function, value x, int axis) {
    if (x.extent(axis) == 0) unsupported("an axis without elements");
    require_own_sample(x, axis);
    while (x.extent(axis) > 1) {
        const std::int64_t half = x.extent(axis) / 2;
        const values parts = split(x, axis, {half, half, x.extent(axis) % 2});
        x = concat({elementwise(function, {parts[0], parts[1]}), parts[2]}, axis);
    }
    return x;
}

/// The result has the rank of x. A reduction along the batch gives one result for all samples.
inline value reduced(std::string_view function, const value& x, const dims& along, bool keep) {
    importer& in = x.in();
    const value reals = cast(x, dtype::real);
    dims sample = sample_shape(x);
    const dims busy = significant(along, sample);
    frame axes(reals, busy);
    const variable input = axes.operand(reals);
    reduce_options options{.keep_dims = keep};
    const bool joins_samples = std::ranges::count(along, x.batch.axis) > 0;
    if (joins_samples) options.axes.add(0);
    for (const std::int64_t axis : busy) {
        options.axes.add(axes.axis(axis));
        sample[at(axis)] = 1;
    }
    if (options.axes.empty()) return x;
    const variable made = in.emit(function == "sum"    ? INGRAIN_CALL(sum, input, options)
                                  : function == "mean" ? INGRAIN_CALL(mean, input, options)
                                  : function == "max"  ? INGRAIN_CALL(max, input, options)
                                                       : INGRAIN_CALL(min, input, options));
    in.model.records[at(static_cast<int>(made))].learnt = true;
    if (joins_samples) {
        in.mix_samples();
        axes.batched = false;
        axes.batch = {};
    }
    return cast(axes.result(made, sample), x.element);
}

/// The sum, max or min of integers along the batch, which only reals can be reduced along. They go digit by digit.
inline value across_samples(std::string_view function, const value& x) {
    const auto by_reals = [&](const value& digits) { return reduced(function, digits, {x.batch.axis}, true); };
    constexpr double base = 256;
    if (function != "sum") {
        const value high = binary("integer_div", x, base), best = by_reals(high);
        const value loser = x.in().scalar(function == "max" ? -base : base, dtype::integer);
        return best * base +
               by_reals(elementwise("where", {binary("equal", high, best), binary("fmod", x, base), loser}));
    }
    value total = by_reals(binary("integer_div", x, 0x1p24));
    for (const double unit : {0x1p16, 0x1p8, 1.0})
        total = total * base + by_reals(binary("fmod", binary("integer_div", x, unit), base));
    return total;
}

/// `function` is sum, mean, max, min or prod. No axes means none.
inline value reduce(std::string_view function, const value& x, dims along, bool keep) {
    for (std::int64_t& axis : along) axis = x.axis(axis);
    std::ranges::sort(along);
    along.erase(std::unique(along.begin(), along.end()), along.end());
    if (along.empty()) return x;
    if (std::ranges::any_of(along, [&x](std::int64_t axis) { return x.follows_batch(axis); })) refuse_batch_size();
    if ((!x.is_constant() || is_recorded_parameter(x)) && x.element != dtype::integer && function != "prod") {
        const value y = reduced(function, x, along, keep);
        return keep ? y : squeeze(y, along);
    }
    const std::string_view pairwise = function == "prod"  ? "mul"
                                      : function == "max" ? "maximum"
                                      : function == "min" ? "minimum"
                                                          : "add";
    value y = x;
    const bool joins_samples = function != "prod" && std::ranges::count(along, x.batch.axis) > 0;
    for (const std::int64_t axis : along)
        if (!joins_samples || axis != x.batch.axis) y = combined(pairwise, y, static_cast<int>(axis));
    if (joins_samples) y = across_samples(function == "mean" ? "sum" : function, y);
    if (function == "mean") {
        const value terms = x.in().scalar(static_cast<double>(count_of(in_order(sample_shape(x), along))), x.element);
        y = y / (joins_samples ? terms * cast(sample_count(x.in()), x.element) : terms);
    }
    return keep ? y : squeeze(y, along);
}

/// x with a number that loses the search for its max or min in place of each NaN. A search that starts from the first
/// element keeps that if it is NaN, so with `first_wins` that one wins.
inline value without_nan(std::string_view function, const value& x, std::int64_t along, bool first_wins) {
    if (x.element != dtype::real) return x;
    importer& in = x.in();
    const double sign = function == "max" ? 1 : -1;
    const value number = binary("equal", x, x);
    value y = elementwise("where", {number, x, in.scalar(-sign * std::numeric_limits<double>::infinity())});
    if (!first_wins) return y;
    const value later = binary("greater", indices_along(x, x.axis(along), x.extent(along)), 0.0);
    return elementwise(
        "where", {binary("logical_or", number, later), y, in.scalar(sign * std::numeric_limits<double>::infinity())});
}

/// The first index of the max or the min. x has no NaN.
inline value arg_extreme(std::string_view function, const value& x, std::int64_t along, bool keep) {
    importer& in = x.in();
    const int axis = x.axis(along);
    require_own_sample(x, axis);
    const value count = in.integers({}, {x.extent(axis)}), indices = indices_along(x, axis, x.extent(axis));
    const value wins = binary("equal", x, reduce(function, x, {axis}, true));
    const value candidates = elementwise("where", {wins, indices, count});
    // Reals reduce faster, and hold all but the largest indices.
    const dtype element = x.extent(axis) <= 1 << 24 ? dtype::real : dtype::integer;
    return cast(reduce("min", cast(candidates, element), {axis}, keep), dtype::integer);
}

inline call activation(final_activation kind, variable x, int axis) {
    if (kind == final_activation::sigmoid) return INGRAIN_CALL(sigmoid, x);
    if (kind == final_activation::softmax)
        return axis == -1 ? INGRAIN_CALL(softmax, x) : INGRAIN_CALL(softmax, x, axis);
    return axis == -1 ? INGRAIN_CALL(log_softmax, x) : INGRAIN_CALL(log_softmax, x, axis);
}

inline value normalised(final_activation kind, const value& x, int axis) {
    importer& in = x.in();
    require_own_sample(x, axis);
    const frame axes(x, {axis});
    const variable input = axes.operand(x);
    const shape held = in.model[input].type.shape;
    const variable made = in.emit(activation(kind, input, axes.axis(axis) == held.rank - 1 ? -1 : axes.axis(axis)));
    in.activation_calls[made] = {kind, input, x.extent(axis), held.size(axes.axis(axis) + 1)};
    return axes.result(made);
}

inline value softmax(const value& x, std::int64_t axis) {
    return normalised(final_activation::softmax, x, x.axis(axis));
}
inline value log_softmax(const value& x, std::int64_t axis) {
    return normalised(final_activation::log_softmax, x, x.axis(axis));
}

} // namespace ingrain::detail::importing
