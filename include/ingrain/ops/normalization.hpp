/// Normalisation layers. Each makes `label.weight`, of ones, and all but rms_norm `label.bias`, of zeros.
#pragma once

#include <ingrain/ops/channels.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/functions.hpp>
#include <ingrain/ops/standardize.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain {

struct batch_norm_options {
    double momentum = 0.1; ///< The share of each batch in the running statistics.
    double epsilon = 1e-5;
    bool affine = true; ///< Whether it has a weight and a bias.
    /// Trains on the running statistics and leaves them alone, as it also does when the options freeze them.
    bool keep_statistics = false;
    /// Normalises by the batch's statistics in prediction too, and where the running ones are kept or frozen.
    bool always_by_batch = false;
};

struct layer_norm_options {
    int axes = 1; ///< How many of the last axes are normalised together.
    double epsilon = 1e-5;
    bool affine = true;
    bool bias = true;
};

struct rms_norm_options {
    int axes = 1;
    double epsilon = 0x1p-23; ///< The spacing of floats at 1, as in PyTorch.
    bool affine = true;
};

struct group_norm_options {
    int groups = 0;
    double epsilon = 1e-5;
    bool affine = true;
};

namespace detail {

/// What a layer lacks is the number that changes nothing.
constexpr affine_terms make_affine(graph& g, const name& label, const shape& extents, bool weight, bool bias) {
    if (weight) require_name(g, label);
    return {weight ? g.parameter({label, ".weight"}, extents, init::ones) : g.scalar(1),
            weight && bias ? g.parameter({label, ".bias"}, extents, init::zeros) : g.scalar(0)};
}

constexpr bool require_epsilon(graph& g, double epsilon) {
    return g.require(epsilon >= 0, "epsilon cannot be negative");
}

/// The mean, the scale and the unbiased variance of x, each in the shape `to`.
constexpr tensor_list moments_of(tensor x, const shape& to, double epsilon) {
    require_epsilon(x.graph(), epsilon);
    return x.graph().apply_many<ops::moments>({x}, {{to}, {to}, {to}}, real_attribute{epsilon});
}

constexpr tensor standardized(tensor x, const shape& to, double epsilon, const affine_terms& affine) {
    const tensor_list own = moments_of(x, to, epsilon);
    return map<ops::standardize>({x, own[0], own[1], affine.weight, affine.bias});
}

/// The last `axes` extents of x, and its shape once they are reduced.
struct trailing_axes {
    shape extents;
    shape reduced;

    constexpr trailing_axes(tensor x, int axes) : reduced(x.shape()) {
        if (!require_real(x) || !x.graph().require(axes > 0, "axes is ", axes, "; it must be positive") ||
            !require_fixed_axis(x, -axes))
            return;
        for (int axis = -axes; axis < 0; ++axis) {
            extents.append(x.extent(axis));
            reduced = reduced.with(axis, 1);
        }
    }
};

} // namespace detail

/// (x - mean) / sqrt(variance + epsilon) * weight + bias for each channel, over all other axes. Training uses the
/// batch's statistics, and moves `label.running_mean` and `label.running_var`, the latter unbiased, towards them.
/// Prediction uses those.
constexpr tensor batch_norm(tensor x, const name& label, const batch_norm_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "batch_norm", label);
    if (!detail::require_name(g, label) || !detail::require_channels(x) ||
        !detail::require_epsilon(g, options.epsilon) ||
        !g.require(0 <= options.momentum && options.momentum <= 1, "momentum must be from 0 to 1"))
        return g.nothing();
    const shape each{detail::channels_of(x)};
    const auto spread = [x](tensor values) { return values.rank() == 0 ? values : detail::along_channels(values, x); };
    const auto [weight, bias] = detail::make_affine(g, label, each, options.affine, true);
    const tensor mean = g.parameter({label, ".running_mean"}, each, init::zeros, parameter_kind::statistic);
    const tensor variance = g.parameter({label, ".running_var"}, each, init::ones, parameter_kind::statistic);
    const bool tracks = g.training() && !options.keep_statistics && !g.is_frozen(mean) && !g.is_frozen(variance);
    if (!tracks && !options.always_by_batch)
        return map<ops::rescale>(
            {x, spread(mean), spread(1.0 / sqrt(variance + options.epsilon)), spread(weight), spread(bias)});

    shape to;
    for (int axis = 0, channels = detail::channel_axis(x), rank = x.rank(); axis < rank; ++axis)
        to.append(axis == channels ? each[0] : 1);
    const tensor_list own = detail::moments_of(x, to, options.epsilon);
    if (tracks) track(mean, own[0], options.momentum);
    // One value says nothing about a variance.
    if (tracks && x.shape().for_samples(1).size() > each[0])
        track(variance, own[2], options.momentum);
    else if (tracks && x.shape().batched)
        track(variance, own[2], where(g.sample_count() > 1, options.momentum, 0.0));
    return g.apply<ops::standardize>({x, own[0], own[1], spread(weight), spread(bias)}, x.type());
}

/// (x - mean) / sqrt(variance + epsilon) * weight + bias over the last axes, whose shape the parameters have.
constexpr tensor layer_norm(tensor x, const name& label, const layer_norm_options& options = {}) {
    const graph::layer scope(x.graph(), "layer_norm", label);
    const detail::trailing_axes over(x, options.axes);
    return detail::standardized(x, over.reduced, options.epsilon,
                                detail::make_affine(x.graph(), label, over.extents, options.affine, options.bias));
}

/// x / sqrt(mean(x^2) + epsilon) * weight over the last axes.
constexpr tensor rms_norm(tensor x, const name& label, const rms_norm_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "rms_norm", label);
    const detail::trailing_axes over(x, options.axes);
    detail::require_epsilon(g, options.epsilon);
    const auto [weight, zero] = detail::make_affine(g, label, over.extents, options.affine, false);
    const tensor scale = g.apply<ops::inverse_rms>({x}, {over.reduced}, real_attribute{options.epsilon});
    return map<ops::standardize>({x, zero, scale, weight, zero});
}

/// Normalises each sample over each group of its channels and all their pixels. Parameters are [channels].
constexpr tensor group_norm(tensor x, const name& label, const group_norm_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, "group_norm", label);
    if (!detail::require_channels(x)) return g.nothing();
    const int channels = detail::channels_of(x), groups = options.groups;
    if (!g.require(groups > 0 && channels % groups == 0, groups, " groups do not divide ", channels, " channels"))
        return g.nothing();

    const int samples = x.shape().batched ? batch : x.extent(0), members = channels / groups;
    const bool first = x.layout() == layout_id::nchw;
    const tensor grouped =
        reshape(x, first ? shape{samples, groups, members, -1} : shape{samples, -1, groups, members});
    detail::affine_terms affine = detail::make_affine(g, label, {channels}, options.affine, true);
    if (options.affine) {
        const shape spread = first ? shape{groups, members, 1} : shape{groups, members};
        affine = {reshape(affine.weight, spread), reshape(affine.bias, spread)};
    }
    const shape to = grouped.shape().with(first ? 2 : 1, 1).with(3, 1);
    return detail::in_layout_of(x, reshape(detail::standardized(grouped, to, options.epsilon, affine), x.shape()));
}

} // namespace ingrain
