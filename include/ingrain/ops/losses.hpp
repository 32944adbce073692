/// Losses. Each is a type whose `of` declares the target for one output and builds a scalar from ordinary operations.
#pragma once

#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/reduce.hpp>
#include <ingrain/ops/softmax.hpp>

namespace ingrain {

/// How the losses of single elements or samples become one number.
enum class reduction : std::uint8_t {
    mean,
    sum,
    sum_of_sample_means, ///< The mean within each sample, summed over samples: what onert calls "sum".
};

/// What a loss is attached to.
struct prediction {
    tensor value;
    ingrain::name name;
    ingrain::reduction reduction = reduction::mean;

    /// Declares a target of the output's own shape.
    constexpr tensor target() const {
        const layout_id order = detail::internals::tables(value.graph()).tensors[value.id()].layout;
        return value.graph().target(name, {value.shape()}, order);
    }
    constexpr tensor reduce(tensor losses) const {
        if (reduction == reduction::sum) return sum(losses);
        if (reduction == reduction::mean || !losses.shape().batched) return mean(losses);
        return sum(losses) / static_cast<double>(losses.shape().size(1));
    }
};

template <class Loss>
concept output_loss = requires(const prediction& output) {
    { Loss::of(output) } -> std::same_as<tensor>;
};

/// (y - target)^2. Targets have the output's shape.
struct mse {
    static constexpr tensor of(const prediction& output) {
        return output.reduce(square(output.value - output.target()));
    }
};

namespace detail {

/// The node that made x, or one with no operation.
constexpr node producer_of(tensor x) {
    const list<node>& nodes = internals::tables(x.graph()).nodes;
    for (int at = nodes.size() - 1; at >= 0; --at)
        if (nodes[at].tensor_of(role::output, 0) == x.id()) return nodes[at];
    return {};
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
    const int axis = channel_axis(y.rank(), internals::tables(y.graph()).tensors[y.id()].layout);
    y.graph().require(y.extent(axis) > 1, "output ", y.shape(), " has one class; it needs a score for each");
    return {log_softmax(y, axis), axis};
}

} // namespace detail

/// -log(softmax(y)[label]). Targets are integer labels, in the output's shape without its class axis.
struct cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const auto [scores, axis] = detail::scores_of(output.value);
        const tensor labels =
            scores.graph().target(output.name, {detail::without_axis(scores.shape(), axis), dtype::integer});
        return output.reduce(-pick(scores, labels, {.axis = axis}));
    }
};

/// -sum(target * log(softmax(y))). Targets are one-hot or soft, in the output's shape.
struct soft_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const auto [scores, axis] = detail::scores_of(output.value);
        return output.reduce(-sum(output.target() * scores, {.axes = axis}));
    }
};

} // namespace ingrain
