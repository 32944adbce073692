/// Losses and metrics over a whole data set.
#pragma once

#include <ingrain/train/measure.hpp>

namespace ingrain {
namespace detail {

/// Over the first `samples` of the data, in batches as large as the trainer takes.
template <any_trainer Trainer, dataset Data, std::destructible... Extras>
result<readings> evaluate_first(std::size_t samples, Trainer& trainer, Data& data, const Extras&... extras) {
    if (samples == 0) return status(failure::invalid_argument, "the data has no samples");
    measurer<Trainer> measuring(trainer);
    batch_of<Data> filled;
    readings totals;
    std::vector<std::size_t> indices, next;
    const auto choose_next = [&](std::size_t first) {
        next.resize(std::min(samples - first, static_cast<std::size_t>(max_batch_of(trainer))));
        std::iota(next.begin(), next.end(), first);
    };
    choose_next(0);
    for (std::size_t first = 0; first < samples; first += indices.size()) {
        indices = next;
        if (status gathered = data.gather(indices, filled); !gathered) return gathered;
        choose_next(first + indices.size());
        expect_batch(data, next, std::nullopt);
        auto loss = std::apply([&](const auto&... columns) { return trainer.try_evaluate(columns...); }, filled);
        if (!loss) return within({"the batch from sample ", first}, loss);
        if (status added = measuring.add(totals, indices.size(), filled, extras...); !added) return added;
    }
    return totals;
}

} // namespace detail

/// "loss", which for a mean is what one batch of all the data would give; "NAME.loss" for each loss, if there are
/// several; and each metric. Changes nothing in the trainer that lasts.
template <any_trainer Trainer, dataset Data, metric_or_range... Metrics>
    requires(!detail::distributed<Trainer>)
result<readings> try_evaluate(Trainer& trainer, Data&& data, const Metrics&... metrics) {
    constexpr bool complete = detail::has_each_column<Trainer, Data>;
    static_assert(complete, "a data set must hold each of the model's inputs, then each target");
    if (status usable = detail::measurer<Trainer>(trainer).check(metrics...); !usable) return usable;
    if constexpr (complete)
        return detail::evaluate_first(data.size(), trainer, data, metrics...);
    else
        return readings{};
}

template <any_trainer Trainer, dataset Data, metric_or_range... Metrics>
readings evaluate(Trainer& trainer, Data&& data, const Metrics&... metrics) {
    return try_evaluate(trainer, data, metrics...).value();
}

} // namespace ingrain
