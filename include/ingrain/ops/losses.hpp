/// Losses. Each is a type whose `of` declares the target for one output and builds a scalar from ordinary operations.
#pragma once

#include <ingrain/ops/functions.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain {

/// How the losses of single elements or samples become one number.
enum class reduction : std::uint8_t {
    mean,
    sum,
    sum_of_sample_means, ///< The mean within each sample, summed over samples: what onert calls "sum".
};

namespace ops {

/// y = sum / weight, or 0 if the weight is. The weight gets no gradient.
struct weighted_mean : elementwise {
    static constexpr std::string_view name = "weighted_mean";
    static auto forward(auto sum, auto weight) {
        return simd::select(weight == simd::zero_like(weight), weight, sum / weight);
    }
    static constexpr void derive(derivation& d) { d.set(0, map<weighted_mean>({d.output_gradient(), d.input(1)})); }
};

} // namespace ops

template <> struct registry<id_of<ops::weighted_mean>> : registered<ops::weighted_mean> {};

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
    /// The same, for values from 0 to 1. A call with any other fails.
    constexpr tensor probability_target() const {
        const tensor made = target();
        if (made) detail::internals::tables(value.graph()).ports.back().meaning.probabilities = true;
        return made;
    }

    /// For losses that have been multiplied by `weights`, as by 0 where a label is ignored: a mean divides by their
    /// sum.
    constexpr tensor reduce(tensor losses, tensor weights) const {
        if (reduction != reduction::mean) return reduce(losses);
        return map<ops::weighted_mean>({sum(losses), sum(cast(weights, dtype::real))});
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

/// |y - target|.
struct l1 {
    static constexpr tensor of(const prediction& output) { return output.reduce(abs(output.value - output.target())); }
};

/// With d = |y - target|: d^2 / 2 up to Delta, and Delta * (d - Delta / 2) beyond.
template <real_attribute Delta = 1.0> struct huber {
    static constexpr tensor of(const prediction& output) {
        output.value.graph().require(Delta > 0, "delta must be positive");
        const tensor distance = abs(output.value - output.target()),
                     near = minimum(distance, static_cast<double>(Delta));
        return output.reduce(near * (distance - near * 0.5));
    }
};

} // namespace ingrain
