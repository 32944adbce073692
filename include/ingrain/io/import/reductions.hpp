/// Reductions and softmax.
#pragma once

#include <ingrain/io/import/movement.hpp>

namespace ingrain::detail::importing {

/// Along one axis, by halves.
inline value combined(std::string_view function, value x, int axis) {
    require(x.extent(axis) > 0, "it reduces an empty tensor");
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
        axes.batched = false;
        axes.batch = {};
    }
    return cast(axes.result(made, sample), x.element);
}

/// `function` is sum, mean, max, min or prod. No axes means none.
inline value reduce(std::string_view function, const value& x, dims along, bool keep) {
    for (std::int64_t& axis : along) axis = x.axis(axis);
    std::ranges::sort(along);
    along.erase(std::unique(along.begin(), along.end()), along.end());
    if (along.empty()) return x;
    if (!x.is_constant() && function != "prod") {
        const value y = reduced(function, x, along, keep);
        return keep ? y : squeeze(y, along);
    }
    const std::string_view pairwise = function == "prod"  ? "mul"
                                      : function == "max" ? "maximum"
                                      : function == "min" ? "minimum"
                                                          : "add";
    value y = x;
    for (const std::int64_t axis : along) y = combined(pairwise, y, static_cast<int>(axis));
    if (function == "mean") y = cast(y * static_cast<double>(y.size()) / static_cast<double>(x.size()), x.element);
    return keep ? y : squeeze(y, along);
}

/// The first index of the max or the min.
inline value arg_extreme(std::string_view function, const value& x, std::int64_t along, bool keep) {
    importer& in = x.in();
    const int axis = x.axis(along);
    require_own_sample(x, axis);
    const value count = in.integers({}, {x.extent(axis)}), indices = indices_along(x, axis, x.extent(axis));
    const value wins = binary("equal", x, reduce(function, x, {axis}, true));
    return reduce("min", elementwise("where", {wins, indices, count}), {axis}, keep);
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
