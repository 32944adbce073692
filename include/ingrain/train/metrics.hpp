/// Metrics: what `fit` and `evaluate` measure besides the loss.
#pragma once

#include <ingrain/exec/user_data.hpp>
#include <ingrain/train/readings.hpp>

#include <cmath>
#include <optional>
#include <span>

namespace ingrain {

/// One output on one batch, beside its target. Both are in row-major order.
struct comparison {
    std::span<const double> output;
    std::span<const double> target;
    ingrain::shape shape; ///< Of the output, for the samples of this batch.
    layout_id layout = layout_id::none;
    port_meaning meaning{}; ///< Of the output, with the target's ignored label.
};

/// `output` and `target` name what a metric compares. An empty `output` is the model's only one; an empty `target` is
/// the one named like the output, or else the only one. The tallies of all batches are added up.
template <class Metric>
concept metric = requires(const Metric& self, const comparison& compared) {
    std::string_view(self.output);
    std::string_view(self.target);
    std::string_view(self.name());
    { self.measure(compared) } -> std::convertible_to<result<tally>>;
};

/// A metric, or a range of them where their number is not a constant.
template <class Metrics>
concept metric_or_range = metric<Metrics> || metric<detail::item_of<Metrics>>;

namespace detail {

/// The values along the class axis at one place.
struct class_line {
    const double* first;
    isize stride;
    isize classes;

    double operator[](isize at) const { return first[at * stride]; }

    /// -1 if none is positive.
    isize highest() const {
        isize best = 0;
        for (isize at = 1; at < classes; ++at)
            if ((*this)[at] > (*this)[best]) best = at;
        return (*this)[best] > 0 ? best : -1;
    }
    /// How many classes come before `label`. A tie goes to the first, and a NaN never helps.
    isize rank_of(isize label) const {
        const double own = (*this)[label];
        if (std::isnan(own)) return std::numeric_limits<isize>::max();
        isize ahead = 0;
        for (isize at = 0; at < classes; ++at) ahead += (at < label ? (*this)[at] < own : (*this)[at] <= own) ? 0 : 1;
        return ahead;
    }
};

/// The mean of term(output, target) over elements.
template <std::invocable<double, double> Term>
result<tally> mean_over_elements(const comparison& compared, const Term& term) {
    if (compared.target.size() != compared.output.size())
        return status(failure::wrong_shape, "the output is ", compared.shape, " and the target has ",
                      compared.target.size(), " values; it needs one for each of the output's");
    tally total{0, static_cast<double>(compared.output.size())};
    for (std::size_t at = 0; at < compared.output.size(); ++at)
        total.sum += term(compared.output[at], compared.target[at]);
    return total;
}

} // namespace detail

/// How often the right class is among the `top` highest scores. Classes lie where a cross-entropy takes them to.
/// Targets are labels, one-hot or soft. Not counted are the loss's ignored label, any other that is no class, and a
/// row with no positive value.
struct accuracy {
    int top = 1;
    std::string_view output{};
    std::string_view target{};

    ingrain::name name() const {
        return top == 1 ? ingrain::name{"accuracy"} : ingrain::name{"top_", top, "_accuracy"};
    }

    result<tally> measure(const comparison& compared) const {
        const int axis = compared.meaning.class_axis >= 0 ? compared.meaning.class_axis
                                                          : detail::channel_axis(compared.shape.rank, compared.layout);
        const isize classes = compared.shape[axis], stride = compared.shape.size(axis + 1);
        const isize places = compared.shape.size() / classes;
        const bool labels = std::ssize(compared.target) == places;
        if (top < 1) return status(failure::invalid_argument, "top is ", top, "; it must be at least 1");
        if (compared.shape.rank < 2 || classes < 2)
            return status(failure::wrong_shape, "the output is ", compared.shape,
                          "; it needs a score for each class, or use binary_accuracy");
        if (!labels && compared.target.size() != compared.output.size())
            return status(failure::wrong_shape, "the output is ", compared.shape, " and the target has ",
                          compared.target.size(), " values; expected ", places, " labels or the output's shape");
        tally total;
        for (isize place = 0; place < places; ++place) {
            const isize start = place / stride * stride * classes + place % stride;
            const auto line = [&](std::span<const double> all) {
                return detail::class_line{all.data() + start, stride, classes};
            };
            const double label = labels ? compared.target[static_cast<std::size_t>(place)]
                                        : static_cast<double>(line(compared.target).highest());
            if (!(label >= 0) || label >= static_cast<double>(classes) || label == compared.meaning.ignored) continue;
            total.sum += line(compared.output).rank_of(static_cast<isize>(label)) < top ? 1 : 0;
            total.count += 1;
        }
        return total;
    }
};

/// How often output > threshold agrees with target > 0.5.
struct binary_accuracy {
    std::optional<double> threshold{}; ///< By default 0.5 for probabilities, and 0 for logits.
    std::string_view output{};
    std::string_view target{};

    static std::string_view name() { return "binary_accuracy"; }
    result<tally> measure(const comparison& compared) const {
        const double limit = threshold.value_or(compared.meaning.probabilities ? 0.5 : 0);
        return detail::mean_over_elements(
            compared, [&](double y, double wanted) { return (wanted > 0.5 ? y > limit : y <= limit) ? 1 : 0; });
    }
};

/// The mean of |output - target| over all elements.
struct mean_absolute_error {
    std::string_view output{};
    std::string_view target{};

    static std::string_view name() { return "mean_absolute_error"; }
    static result<tally> measure(const comparison& compared) {
        return detail::mean_over_elements(compared, [](double y, double wanted) { return std::abs(y - wanted); });
    }
};

} // namespace ingrain
