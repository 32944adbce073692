/// Padding and cropping.
#pragma once

#include <ingrain/io/models/import/indexing.hpp>

namespace ingrain::detail::importing {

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
