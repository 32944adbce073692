/// Losses for classification.
#pragma once

#include <ingrain/ops/activations.hpp>
#include <ingrain/ops/losses.hpp>
#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/softmax.hpp>

namespace ingrain {

struct cross_entropy_options {
    real_attribute label_smoothing{}; ///< The share of the target that is spread over all classes.
    int ignored = no_label;           ///< An integer label that adds nothing, and does not count in a mean.
    /// Makes the constant `output.class_weights` [classes], of ones, to be given its values with set_parameter.
    bool class_weights = false;
};

namespace ops {

/// -(t * log(sigmoid(x)) + (1 - t) * log(1 - sigmoid(x))), in a form that cannot overflow.
struct logistic_loss : differentiable_elementwise<keeps::inputs, 2> {
    static constexpr std::string_view name = "logistic_loss";
    static auto forward(auto x, auto t) {
        return simd::fma(-x, t, simd::max(x, simd::zero_like(x))) +
               simd::settled(simd::log1p(simd::exp(-simd::abs(x))));
    }
    static auto backward(auto x, auto t, auto dy) { return std::array{(simd::sigmoid(x) - t) * dy, -x * dy}; }
};

} // namespace ops

template <> struct registry<id_of<ops::logistic_loss>> : registered<ops::logistic_loss> {};

namespace detail {

/// The node that made x, or one with no operation.
constexpr node producer_of(tensor x) {
    const list<node>& nodes = internals::tables(x.graph()).nodes;
    for (int at = nodes.size() - 1; at >= 0; --at)
        if (nodes[at].tensor_of(role::output, 0) == x.id()) return nodes[at];
    return {};
}

constexpr int class_axis(tensor y) {
    return channel_axis(y.rank(), internals::tables(y.graph()).tensors[y.id()].layout);
}

struct class_scores {
    tensor log_probabilities;
    int axis = 0;
};

/// Classes lie along the channels of an image and the last axis of anything else. A final softmax is looked through:
/// its logarithm comes from its input, where nothing has underflowed.
constexpr class_scores scores_of(tensor y) {
    const node last = producer_of(y);
    const op_id op = last.operands.empty() ? 0 : last.op->id;
    if (op == id_of<ops::log_softmax>) return {y, last.options.as<int>()};
    if (op == id_of<ops::softmax>)
        return {log_softmax({y.graph(), last.tensor_of(role::input, 0)}, last.options.as<int>()),
                last.options.as<int>()};
    const int axis = class_axis(y);
    y.graph().require(y.extent(axis) > 1, "output ", y.shape(), " has one class; it needs a score for each");
    return {log_softmax(y, axis), axis};
}

/// Each class's weight, in a shape that broadcasts against the scores; absent unless the options ask for it.
constexpr tensor class_weights(const prediction& output, const class_scores& scores,
                               const cross_entropy_options& options) {
    graph& g = output.value.graph();
    g.require(0 <= options.label_smoothing && options.label_smoothing <= 1, "label_smoothing must be from 0 to 1");
    if (!options.class_weights) return {};
    const shape each{output.value.extent(scores.axis)};
    shape spread = each;
    while (spread.rank < output.value.rank() - scores.axis) spread.append(1);
    return reshape(g.parameter({output.name, ".class_weights"}, each, init::ones, parameter_kind::constant), spread);
}

constexpr tensor labelled_cross_entropy(const prediction& output, const cross_entropy_options& options) {
    graph& g = output.value.graph();
    const class_scores of_y = scores_of(output.value);
    const tensor weights = class_weights(output, of_y, options);
    const tensor scores = weights ? of_y.log_probabilities * weights : of_y.log_probabilities;
    const tensor labels = g.target(output.name, {without_axis(scores.shape(), of_y.axis), dtype::integer});
    const pick_options choice{of_y.axis, options.ignored};
    const tensor counted =
        options.ignored == no_label ? tensor{} : cast(not_equal(labels, options.ignored), dtype::real);

    tensor gain = pick(scores, labels, choice);
    if (const double smoothing = options.label_smoothing; smoothing != 0) {
        const tensor spread = mean(scores, {.axes = of_y.axis}) * smoothing;
        gain = gain * (1 - smoothing) + (counted ? where(counted, spread, 0.0) : spread);
    }
    if (output.reduction != reduction::mean || (!weights && !counted)) return output.reduce(-gain);
    const tensor total = sum(weights ? pick(broadcast_to(weights, scores.shape()), labels, choice) : counted);
    return sum(-gain) / where(equal(total, 0.0), 1.0, total);
}

} // namespace detail

/// -log(softmax(y)[label]). Targets are integer labels, in the output's shape without its class axis. A mean divides
/// by the sum of the labels' weights, and is 0 if all are ignored.
template <cross_entropy_options Options> struct cross_entropy_with {
    static constexpr tensor of(const prediction& output) { return detail::labelled_cross_entropy(output, Options); }
};

struct cross_entropy : cross_entropy_with<cross_entropy_options{}> {};

/// -sum(target * log(softmax(y))). Targets are one-hot or soft, in the output's shape.
template <cross_entropy_options Options> struct soft_cross_entropy_with {
    static constexpr tensor of(const prediction& output) {
        output.value.graph().require(Options.ignored == no_label, "only integer labels can be ignored");
        const detail::class_scores scores = detail::scores_of(output.value);
        tensor target = output.target();
        if (const double smoothing = Options.label_smoothing; smoothing != 0)
            target = target * (1 - smoothing) + smoothing / target.extent(scores.axis);
        if (const tensor weights = detail::class_weights(output, scores, Options)) target = target * weights;
        return output.reduce(-sum(target * scores.log_probabilities, {.axes = scores.axis}));
    }
};

struct soft_cross_entropy : soft_cross_entropy_with<cross_entropy_options{}> {};

/// -sum(target * log(max(y, 1e-20))), for an output that holds probabilities but is no softmax: onert's form.
struct probability_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        return output.reduce(
            -sum(output.target() * log(maximum(output.value, 1e-20)), {.axes = detail::class_axis(output.value)}));
    }
};

/// The output is logits, or a sigmoid that is looked through. Targets are from 0 to 1, in the output's shape.
struct binary_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const detail::node last = detail::producer_of(output.value);
        const bool squashed = !last.operands.empty() && last.op->id == id_of<ops::sigmoid>;
        const tensor logits = squashed ? tensor{output.value.graph(), last.tensor_of(role::input, 0)} : output.value;
        return output.reduce(map<ops::logistic_loss>({logits, output.target()}));
    }
};

} // namespace ingrain
