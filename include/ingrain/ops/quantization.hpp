/// Fake quantisation: reals that take only the values which scaled integers can hold, for quantisation-aware training.
#pragma once

#include <ingrain/ops/producers.hpp>
#include <ingrain/ops/rounding.hpp>
#include <ingrain/ops/update.hpp>

#include <optional>

namespace ingrain {

struct quantize_options {
    int lowest = -128; ///< Of the integers.
    int highest = 127;
    /// Whether a clamped value still gets a gradient that would bring it back, as an output needs.
    bool recovers = false;
    std::optional<int> ties_away_from{}; ///< An integer. Without it, ties go to even.
};

/// For a scale and a zero point that follow from a range of reals.
struct range_options {
    int lowest = -128;
    int highest = 127;
    /// Whether the zero point stays 0: from -127 to 127 that is symmetric, and from 0 to 255 it cuts off as a ReLU
    /// does.
    bool fixed_zero = false;
    std::optional<int> ties_away_from{};
};

/// The shares of the way by which each step moves an end of a range towards the values: outwards, and inwards.
inline constexpr double range_growth = 0.5, range_decay = 0.01;

namespace ops {

/// y = clip(round(x / scale), low, high) * scale. The gradient passes unchanged where nothing is clipped.
struct fake_quantize : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "fake_quantize";
    static auto forward(auto x, auto scale, auto low, auto high) {
        return mul::forward(clip::forward(detail::nearest_whole(x / scale), low, high), scale);
    }
    static auto backward(auto x, auto scale, auto low, auto high, auto dy) {
        const auto steps = detail::nearest_whole(x / scale);
        return detail::only_if((low <= steps) && (steps <= high), dy);
    }
};

/// The gradient also passes where descent leads back into the range.
struct recovering_quantize : fake_quantize {
    static constexpr std::string_view name = "recovering_quantize";
    static auto backward(auto x, auto scale, auto low, auto high, auto dy) {
        const auto steps = detail::nearest_whole(x / scale), zero = simd::zero_like(dy);
        return detail::only_if(((low <= steps) || (dy < zero)) && ((steps <= high) || (zero < dy)), dy);
    }
};

} // namespace ops

template <> struct registry<id_of<ops::fake_quantize>> : registered<ops::fake_quantize> {};
template <> struct registry<id_of<ops::recovering_quantize>> : registered<ops::recovering_quantize> {};

namespace detail {

/// That of a range with nothing in it.
inline constexpr float least_scale = 0x1p-80F;

constexpr bool require_levels(tensor x, int lowest, int highest) {
    return require_real(x) && x.graph().require(lowest < highest, "its integers go from ", lowest, " to ", highest,
                                                "; expected two or more");
}

/// What x is a fake quantisation of, or else x.
constexpr tensor before_quantizing(tensor x) {
    const producer last(x);
    return last.is<ops::fake_quantize, ops::recovering_quantize>() ? before_quantizing(last.input()) : x;
}

/// The least and the greatest of x and 0, over the axes along which `to` broadcasts to x. No gradient passes.
struct extremes {
    tensor low, high;

    constexpr extremes(tensor x, const shape& to) {
        reduce_options over{.keep_dims = true};
        for (int axis = -x.rank(); axis < 0; ++axis)
            if (axis < -to.rank || (to[axis] == 1 && !(to.batched && axis == -to.rank))) over.axes.add(axis);
        const tensor values = stop_gradient(x);
        low = minimum(reshape(over.axes.empty() ? values : min(values, over), to), 0.0);
        high = maximum(reshape(over.axes.empty() ? values : max(values, over), to), 0.0);
    }
};

/// x, further from `steps` of `scale` by more than float32's errors, and less than what parts an average of 1,000
/// integers from a tie.
constexpr tensor pushed_from(tensor x, tensor steps, tensor scale) {
    return x + where(x > steps * scale, 0x1p-11, -0x1p-11) * scale;
}

/// Onto the integers that span [low, high], which takes in 0.
constexpr tensor quantize_within(tensor x, tensor low, tensor high, tensor enabled, const range_options& options) {
    graph& g = x.graph();
    const auto [lowest, highest, fixed_zero, pivot] = options;
    if (!require_levels(x, lowest, highest) ||
        !g.require(!fixed_zero || (lowest <= 0 && highest > 0), "its integers must take in 0 and 1"))
        return g.nothing();
    const double levels = static_cast<double>(highest) - lowest;
    const tensor wanted = !fixed_zero   ? (high - low) / levels
                          : lowest == 0 ? high / highest
                                        : maximum(high / highest, low / lowest);
    const tensor scale = maximum(wanted, static_cast<double>(least_scale));
    const tensor first = fixed_zero ? g.scalar(lowest) : floor(low / scale + 0.5);
    const tensor last = fixed_zero ? g.scalar(highest) : first + levels;
    if (pivot) x = pushed_from(x, first + (*pivot - lowest), scale);
    if (!enabled) return map<ops::fake_quantize>({x, scale, first, last});
    const tensor finer = where(enabled, 1.0, 0x1p16);
    return map<ops::fake_quantize>({x, scale / finer, first * finer, last * finer});
}

constexpr tensor if_enabled(tensor share, tensor enabled) { return enabled ? where(enabled, share, 0.0) : share; }

} // namespace detail

/// (clip(round(x / scale) + zero_point, lowest, highest) - zero_point) * scale. The scale and the
/// zero point are numbers, or tensors that broadcast against x; they get no gradient. That of x passes straight through
/// the rounding, and is 0 where x is clipped.
template <term Scale, term Zero>
constexpr tensor fake_quantize(tensor x, Scale scale, Zero zero_point, const quantize_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "fake_quantize");
    if (!detail::require_levels(x, options.lowest, options.highest)) return g.nothing();
    if constexpr (!std::same_as<Scale, tensor>) g.require(scale > 0, "its scale must be positive");
    const auto steps_to = [&](double end) {
        if constexpr (std::same_as<Zero, tensor>)
            return end - zero_point;
        else
            return g.scalar(end - zero_point);
    };
    const tensor step = detail::as_tensor(scale, x);
    if (options.ties_away_from) x = detail::pushed_from(x, steps_to(*options.ties_away_from), step);
    const tensor_list inputs{x, step, steps_to(options.lowest), steps_to(options.highest)};
    return options.recovers ? map<ops::recovering_quantize>(inputs) : map<ops::fake_quantize>(inputs);
}

/// Quantises within the range that two scalar statistics hold. Each training step moves them towards the least and the
/// greatest of x, by range_growth or range_decay. While the optional scalar `enabled` is 0, x is only clipped, and the
/// range stays.
constexpr tensor fake_quantize_activation(tensor x, tensor low, tensor high, tensor enabled = {},
                                          const range_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "fake_quantize_activation");
    if (!g.require(low.rank() == 0 && high.rank() == 0, "the ends of its range must be scalars")) return g.nothing();
    const tensor y = detail::quantize_within(x, low, high, enabled, options);
    if (!y || !g.training() || g.is_frozen(high)) return y;
    const detail::extremes seen(x, {});
    const bool rectifies = options.fixed_zero && options.lowest == 0;
    // What is all but zero would give scales that overflow an integer kernel, and an infinite mask is no part of a
    // range.
    const tensor width = rectifies ? seen.high : seen.high - seen.low, tells = logical_and(width > 1e-5, width < 1e30);
    const auto follow = [&](tensor end, tensor value, tensor outside) {
        track(end, where(tells, value, end), detail::if_enabled(where(outside, range_growth, range_decay), enabled));
    };
    follow(high, seen.high, seen.high > high);
    if (!rectifies) follow(low, seen.low, seen.low < low);
    return y;
}

/// The same on the statistics `label_min` and `label_max`, which it makes. They start at -6 and 6.
constexpr tensor fake_quantize_activation(tensor x, const name& label, const range_options& options = {}) {
    graph& g = x.graph();
    const tensor low = g.parameter({label, "_min"}, {}, init::constant(-6), parameter_kind::statistic);
    const tensor high = g.parameter({label, "_max"}, {}, init::constant(6), parameter_kind::statistic);
    return fake_quantize_activation(x, low, high, {}, options);
}

/// Quantises within a range that takes in all of the weight, so nothing is clipped, and also the statistics `low` and
/// `high`, which approach the weight's own range by range_decay. They broadcast against it: [filters, 1, 1, 1] gives
/// each filter a scale.
constexpr tensor fake_quantize_weight(tensor weight, tensor low, tensor high, tensor enabled = {},
                                      const range_options& options = {}) {
    graph& g = weight.graph();
    const graph::layer scope(g, "fake_quantize_weight");
    shape whole = weight.shape();
    if (!g.require(low.shape() == high.shape() && detail::broadcast_into(whole, low.shape()) && whole == weight.shape(),
                   "its range of ", low.shape(), " and ", high.shape(), " does not suit ", weight.shape()))
        return g.nothing();
    const detail::extremes seen(weight, low.shape());
    const tensor y =
        detail::quantize_within(weight, minimum(low, seen.low), maximum(high, seen.high), enabled, options);
    if (!y || !g.training()) return y;
    const tensor share = detail::if_enabled(g.scalar(range_decay), enabled);
    track(low, seen.low, share);
    track(high, seen.high, share);
    return y;
}

/// Quantises each index of the first axis, such as a sample or a filter, within its own present range.
constexpr tensor fake_quantize_dynamic(tensor x, const range_options& options = {}) {
    const graph::layer scope(x.graph(), "fake_quantize_dynamic");
    shape each = x.shape();
    for (int axis = 1; axis < each.rank; ++axis) each = each.with(axis, 1);
    const detail::extremes seen(x, each);
    return detail::quantize_within(x, seen.low, seen.high, {}, options);
}

} // namespace ingrain
