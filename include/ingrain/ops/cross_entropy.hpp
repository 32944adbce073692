/// Losses for classification.
#pragma once

#include <ingrain/ops/losses.hpp>
#include <ingrain/ops/output_content.hpp>

namespace ingrain {

/// The label that PyTorch and Hugging Face give to padding.
inline constexpr int padding_label = -100;

struct cross_entropy_options {
    real_attribute label_smoothing{}; ///< The share of the target that is spread over all classes.
    int ignored = padding_label;      ///< An integer label that adds nothing, and does not count in a mean.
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

/// -(t * log(p) + (1 - t) * log(1 - p)), with PyTorch's bounds on the logarithms and the slope.
struct bernoulli_loss : differentiable_elementwise<keeps::inputs> {
    static constexpr std::string_view name = "bernoulli_loss";
    static auto forward(auto p, auto t) {
        const auto one = simd::one_like(p);
        return -simd::fma(t, bounded_log(p), (one - t) * bounded_log(one - p));
    }
    static auto backward(auto p, auto t, auto dy) {
        return (p - t) / simd::max(p * (simd::one_like(p) - p), simd::like(p, 1e-12)) * dy;
    }

private:
    static auto bounded_log(auto p) {
        return simd::max(simd::log(simd::max(p, simd::zero_like(p))), simd::like(p, -100));
    }
};

/// 1 for a label that counts, and 0 for the ignored one.
struct counted : elementwise {
    static constexpr std::string_view name = "counted";
    static auto forward(auto label, auto ignored) { return detail::truth<decltype(label)>(label != ignored); }
};

} // namespace ops

template <> struct registry<id_of<ops::logistic_loss>> : registered<ops::logistic_loss> {};
template <> struct registry<id_of<ops::bernoulli_loss>> : registered<ops::bernoulli_loss> {};
template <> struct registry<id_of<ops::counted>> : registered<ops::counted> {};

struct class_scores {
    tensor log_probabilities;
    int axis = 0;
};

/// What a cross-entropy makes of an output. A final softmax is looked through, also a quantised one: its logarithm
/// comes from its input, where nothing has underflowed. Other probabilities, such as a mean of softmaxes, are scaled to
/// add up to 1. What may be either probabilities or logits is refused.
constexpr class_scores class_scores_of(tensor y) {
    const tensor exact = detail::before_quantizing(y);
    if (const detail::producer last(exact); detail::record_of(y).content != output_kind::logits) {
        if (last.is<ops::log_softmax>()) return {exact, last.options<int>()};
        if (last.is<ops::softmax>()) return {log_softmax(last.input(), last.options<int>()), last.options<int>()};
    }
    const detail::value_range range = detail::range_of(y);
    const int axis = detail::class_axis(y, range);
    y.graph().require(y.extent(axis) > 1, "output ", y.shape(), " has one class; it needs a score for each");
    return {
        log_softmax(detail::settled_content(y, range, true) == output_kind::logits ? y : log(maximum(y, 1e-30)), axis),
        axis};
}

namespace detail {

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
    const class_scores of_y = class_scores_of(output.value);
    const tensor weights = class_weights(output, of_y, options);
    const tensor scores = weights ? of_y.log_probabilities * weights : of_y.log_probabilities;
    const tensor labels = g.target(output.name, {without_axis(scores.shape(), of_y.axis), dtype::integer});
    const pick_options choice{of_y.axis, options.ignored};
    const tensor counted =
        options.ignored == no_label ? tensor{} : map<ops::counted>({labels, g.scalar(options.ignored, dtype::integer)});

    tensor gain = pick(scores, labels, choice);
    if (const double smoothing = options.label_smoothing; smoothing != 0) {
        const tensor spread = mean(scores, {.axes = of_y.axis}) * smoothing;
        gain = gain * (1 - smoothing) + (counted ? where(counted, spread, 0.0) : spread);
    }
    if (weights) return output.reduce(-gain, pick(broadcast_to(weights, scores.shape()), labels, choice));
    return counted ? output.reduce(-gain, counted) : output.reduce(-gain);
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
        output.value.graph().require(Options.ignored == no_label || Options.ignored == padding_label,
                                     "only integer labels can be ignored");
        const class_scores scores = class_scores_of(output.value);
        tensor target = output.probability_target();
        if (const double smoothing = Options.label_smoothing; smoothing != 0)
            target = target * (1 - smoothing) + smoothing / target.extent(scores.axis);
        if (const tensor weights = detail::class_weights(output, scores, Options)) target = target * weights;
        // A class that the target rules out may have a score of minus infinity.
        return output.reduce(-sum(target * where(target, scores.log_probabilities, 0.0), {.axes = scores.axis}));
    }
};

struct soft_cross_entropy : soft_cross_entropy_with<cross_entropy_options{}> {};

/// -sum(target * log(max(y, 1e-20))), for an output that holds probabilities but is no softmax: onert's form.
struct probability_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        return output.reduce(-sum(output.probability_target() * log(maximum(output.value, 1e-20)),
                                  {.axes = detail::class_axis(output.value)}));
    }
};

/// The output is logits, a sigmoid that is looked through, or other probabilities. Targets are from 0 to 1, in the
/// output's shape.
struct binary_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const tensor y = output.value, target = output.probability_target();
        const bool logits = detail::settled_content(y, detail::range_of(y), false) == output_kind::logits;
        if (const detail::producer last(detail::before_reshapes(detail::before_quantizing(y)));
            last.is<ops::sigmoid>() && !logits)
            return output.reduce(
                map<ops::logistic_loss>({detail::in_layout_of(y, reshape(last.input(), y.shape())), target}));
        return output.reduce(logits ? map<ops::logistic_loss>({y, target}) : map<ops::bernoulli_loss>({y, target}));
    }
};

} // namespace ingrain
