/// Reads the losses and metrics of a trainer's last call.
#pragma once

#include <ingrain/exec/mistakes.hpp>
#include <ingrain/train/dataset.hpp>
#include <ingrain/train/metrics.hpp>
#include <ingrain/train/weight_front.hpp>

namespace ingrain {

/// An ingrain::trainer.
template <class Trainer>
concept any_trainer = requires(Trainer& trainer) {
    typename Trainer::executors_type;
    { trainer.steps() } -> std::convertible_to<std::int64_t>;
};

namespace detail {

/// One that works together with other processes. dist/ has its `fit` and `evaluate`.
template <class Trainer>
concept distributed = requires { typename Trainer::local_type; };

inline status within(const message& place, const status& problem) {
    return status(problem.kind(), place, ": ", problem.message());
}

/// Whether a data set has a column for each input and target. A wrong model has had its error, so it takes anything,
/// and the run-time executor counts them in each call.
template <any_trainer Trainer, std::destructible Data> inline constexpr bool has_each_column = true;
template <any_trainer Trainer, std::destructible Data>
    requires dataset<Data> && training_recipe<typename Trainer::executors_type::recipe>
inline constexpr bool has_each_column<Trainer, Data> =
    !mistake_in<typename Trainer::executors_type::recipe>::error.empty() ||
    std::tuple_size_v<batch_of<Data>> == Trainer::executors_type::input_count + Trainer::executors_type::target_count;

/// "accuracy", or "digit.accuracy" for a metric that names its output.
template <metric Metric> name reading_name(const Metric& measured) {
    const std::string_view output = measured.output;
    return {output, output.empty() ? "" : ".", measured.name()};
}

/// The port called `wanted` or, if that is empty, the one called `likely` or else the only one.
template <std::invocable<std::size_t> Info>
result<std::size_t> find_port(std::string_view kind, const Info& info, std::size_t count, std::string_view wanted,
                              std::string_view likely = {}) {
    for (std::size_t at = 0; at < count; ++at)
        if (info(at).name == (wanted.empty() ? likely : wanted)) return at;
    if (wanted.empty() && count == 1) return std::size_t{0};
    message known;
    for (std::size_t at = 0; at < count; ++at) known.append(at > 0 ? ", " : "", info(at).name);
    return status(failure::unknown_name, "set .", kind, " to one of the model's: ", count == 0 ? "it has none" : "",
                  known);
}

/// Of the extras that its calls take, it heeds the metrics and passes over the rest.
template <any_trainer Trainer> class measurer {
public:
    explicit measurer(const Trainer& trainer) : trainer_(trainer), model_(trainer_access::executors(trainer)) {}

    /// Whether each metric finds its output and target, and has a name of its own.
    template <std::destructible... Extras> status check(const Extras&... extras) const {
        [[maybe_unused]] readings seen;
        status outcome;
        static_cast<void>(((outcome = check_one(seen, extras)).ok() && ...));
        return outcome;
    }

    /// Adds the last call, which was on this batch.
    template <user_data... Columns, std::destructible... Extras>
    status add(readings& totals, std::size_t samples, const std::tuple<Columns...>& data, const Extras&... extras) {
        add_losses(totals, samples);
        return add_metrics(totals, samples, data, extras...);
    }

    /// Each loss counts by what it was a mean over, so the readings do not depend on how the data is cut into batches.
    void add_losses(readings& totals, std::size_t samples) const {
        const auto part = [&](std::size_t at, double weight) {
            return tally{weight * static_cast<double>(model_.loss(at)) * model_.divisor(at), model_.divisor(at)};
        };
        if (model_.loss_count == 1) {
            totals.add("loss", part(0, model_.loss_weight(0)));
        } else {
            totals.add("loss", {0, static_cast<double>(samples)});
            double total = 0;
            for (std::size_t at = 0; at < model_.loss_count; ++at) {
                const name label{model_.loss_info(at).name, ".loss"};
                if (const tally so_far = totals.add(label, part(at, 1)); so_far.count > 0)
                    total += model_.loss_weight(at) * so_far.mean();
            }
            totals.set_mean("loss", total);
        }
    }

    /// They are left out if the call kept no outputs.
    template <user_data... Columns, std::destructible... Extras>
    status add_metrics([[maybe_unused]] readings& totals, [[maybe_unused]] std::size_t samples,
                       [[maybe_unused]] const std::tuple<Columns...>& data, const Extras&... extras) {
        status outcome;
        static_cast<void>(((outcome = add_one(totals, static_cast<int>(samples), data, extras)).ok() && ...));
        return outcome;
    }

private:
    struct ports {
        std::size_t output;
        std::size_t target;
    };

    result<ports> find(std::string_view output_name, std::string_view target_name) const {
        const auto outputs = [this](std::size_t at) { return model_.output_info(at); };
        const auto targets = [this](std::size_t at) { return model_.target_info(at); };
        result<std::size_t> output = find_port("output", outputs, model_.output_count, output_name);
        if (!output) return status(output);
        result<std::size_t> target =
            find_port("target", targets, model_.target_count, target_name, model_.output_info(output.value()).name);
        if (!target) return status(target);
        return ports{output.value(), target.value()};
    }

    template <std::destructible Extra> status check_one(readings& seen, const Extra& extra) const {
        if constexpr (metric<Extra>) {
            const name label = reading_name(extra);
            if (seen.contains(label)) return status(failure::invalid_argument, "two metrics are named '", label, "'");
            seen.add(label, {});
            if (const result<ports> found = find(extra.output, extra.target); !found) return within(label, found);
        } else if constexpr (metric_or_range<Extra>) {
            for (const auto& each : extra)
                if (status usable = check_one(seen, each); !usable) return usable;
        }
        return {};
    }

    template <user_data... Columns, std::destructible Extra>
    status add_one(readings& totals, int samples, const std::tuple<Columns...>& data, const Extra& extra) {
        if constexpr (metric<Extra>) {
            const ports found = find(extra.output, extra.target).value();
            if (!trainer_access::read_output(trainer_, found.output, output_)) return {};
            for_each_tensor(data, [&](std::size_t at, const auto& column) {
                if (at == model_.input_count + found.target) copy_as_doubles(column, target_);
            });
            const port_info port = model_.output_info(found.output);
            const port_meaning meaning{port.meaning.probabilities, port.meaning.class_axis,
                                       model_.target_info(found.target).meaning.ignored};
            result<tally> part =
                extra.measure({output_, target_, port.shape.for_samples(samples), port.layout, meaning});
            if (!part) return within(reading_name(extra), part);
            totals.add(reading_name(extra), part.value());
        } else if constexpr (metric_or_range<Extra>) {
            for (const auto& each : extra)
                if (status added = add_one(totals, samples, data, each); !added) return added;
        }
        return {};
    }

    const Trainer& trainer_;
    const typename Trainer::executors_type& model_;
    std::vector<double> output_;
    std::vector<double> target_;
};

} // namespace detail
} // namespace ingrain
