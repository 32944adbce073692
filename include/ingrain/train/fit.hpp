/// The training loop.
#pragma once

#include <ingrain/train/callbacks.hpp>
#include <ingrain/train/evaluate.hpp>
#include <ingrain/train/fingerprint.hpp>

#include <chrono>

namespace ingrain {

/// What may follow the options of `fit`, in any order. Callbacks are called in the order given.
template <class Extra, class Trainer>
concept metric_or_callback = metric_or_range<std::remove_cvref_t<Extra>> || callback_for<Extra, Trainer>;

namespace detail {

/// Stands for absent validation data, so that a fit without any compiles no evaluation kernels.
struct no_validation {};

inline status check_fit_options(const fit_options& chosen, std::size_t size, int max_batch) {
    constexpr failure invalid = failure::invalid_argument;
    if (size == 0) return status(invalid, "the training data has no samples");
    if (chosen.epochs < 1) return status(invalid, "epochs is ", chosen.epochs, "; it must be at least 1");
    if (chosen.batch_size < 0 || chosen.batch_size > max_batch)
        return status(invalid, "batch_size is ", chosen.batch_size, "; the trainer takes 1 to ", max_batch);
    if (const int each = chosen.batch_size > 0 ? chosen.batch_size : max_batch;
        chosen.drop_last && std::cmp_less(size, each))
        return status(invalid, "drop_last leaves nothing of ", size, " samples in batches of ", each);
    if (chosen.start.epoch < 0 || chosen.start.epoch > chosen.epochs || chosen.start.sample > size)
        return status(invalid, "start is sample ", chosen.start.sample, " after ", chosen.start.epoch,
                      " epochs; the fit has ", chosen.epochs, " epochs of ", size, " samples");
    return {};
}

/// Under MPI, the data set of which each rank fetches a share; for kept outputs, the one that they are made from.
template <dataset Data> auto& whole_of(Data& data) {
    if constexpr (requires {
                      data.ranks.size();
                      data.whole.size();
                  })
        return data.whole;
    else if constexpr (requires { data.origin().size(); })
        return data.origin();
    else
        return data;
}

/// One call of `fit`, whose options have been checked.
template <any_trainer Trainer, dataset Data, std::destructible Validation, std::destructible... Extras> class fit_loop {
public:
    fit_loop(Trainer& trainer, Data& data, Validation& validation, const fit_options& chosen, Extras&... extras)
        : trainer_(trainer), data_(data), validation_(validation), chosen_(chosen), extras_(extras...),
          batch_size_(static_cast<std::size_t>(chosen.batch_size > 0 ? chosen.batch_size : max_batch_of(trainer))),
          state_(chosen.start), run_{state_, chosen, data.size() - (chosen.drop_last ? data.size() % batch_size_ : 0)},
          measuring_(trainer) {}

    result<fit_state> run() {
        state_.best_weights.reset();
        if constexpr (requires { whole_of(data_).agree_on_split(state_.split); })
            if (status agreed = whole_of(data_).agree_on_split(state_.split); !agreed) return agreed;
        // One sample shows a wrong shape now, rather than after the first epoch.
        if (const result<readings> trial = validate(1); !trial) return status(trial);
        if (status began = notify(hook::before_fit); !began) return began;
        status& outcome = run_.outcome;
        while (outcome && !run_.stop_wanted && state_.epoch < chosen_.epochs) outcome = run_epoch();
        const status ended = notify(hook::after_fit, /*everyone=*/true);
        if (!outcome || !ended) return outcome ? ended : outcome;
        return std::move(state_);
    }

private:
    using clock = std::chrono::steady_clock;

    status run_epoch() {
        const std::vector<std::size_t> order =
            chosen_.shuffle ? shuffled_order(data_.size(), chosen_.seed, state_.epoch) : natural_order(data_.size());
        if (status same = recognise_data(order); !same) return same;
        counted_until_ = clock::now();
        while (state_.sample < run_.samples) {
            if (status heard = notify(hook::before_batch); !heard || run_.stop_wanted) return heard;
            const auto batch_from = [&](std::size_t first) {
                return std::span(order).subspan(first, std::min(batch_size_, run_.samples - first));
            };
            const std::size_t count = batch_from(state_.sample).size();
            if (const status trained = train_on(batch_from(state_.sample), batch_from(state_.sample + count));
                !trained) {
                state_.values_fingerprint = 0; // The run may go on once a sample has been mended.
                return within({"epoch ", state_.epoch + 1, ", batch ", state_.sample / batch_size_ + 1}, trained);
            }
            state_.sample += count;
            count_time();
            if (status heard = notify(hook::after_batch); !heard || run_.stop_wanted) return heard;
        }
        return finish_epoch();
    }

    /// Notes what this epoch is over or, if it has begun, refuses anything else.
    status recognise_data(std::span<const std::size_t> order) {
        const std::uint64_t in_order = order_fingerprint(order), values = values_fingerprint(whole_of(data_), order);
        const auto differs = [&](std::uint64_t earlier, std::uint64_t now) {
            return state_.sample > 0 && earlier != 0 && now != 0 && earlier != now;
        };
        // Data that is augmented at random differs even from itself.
        if (differs(state_.order_fingerprint, in_order) ||
            (differs(state_.values_fingerprint, values) && values == values_fingerprint(whole_of(data_), order)))
            return status(failure::invalid_argument, "the run stopped inside epoch ", state_.epoch + 1,
                          " over other data, or with another shuffle or seed; finish that epoch as it began");
        state_.order_fingerprint = in_order;
        state_.values_fingerprint = values;
        return {};
    }

    status train_on(std::span<const std::size_t> indices, std::span<const std::size_t> next) {
        if (status gathered = gather_batch(data_, indices, batch_, state_.epoch); !gathered) return gathered;
        expect_batch(data_, next, state_.epoch);
        auto loss = std::apply([&](const auto&... columns) { return trainer_.try_train(columns...); }, batch_);
        if (!loss) return status(loss);
        run_.loss = static_cast<double>(loss.value());
        return std::apply(
            [&](const Extras&... extras) { return measuring_.add(state_.running, indices.size(), batch_, extras...); },
            extras_);
    }

    status finish_epoch() {
        result<readings> held_out = validate(std::numeric_limits<std::size_t>::max());
        if (!held_out) return status(held_out);
        for (const reading& each : held_out.value()) state_.running.add("validation_" + each.name, each.total);
        count_time();
        state_.history.push_back({state_.epoch++, std::exchange(state_.running, {}), std::exchange(state_.seconds, 0)});
        state_.sample = 0;
        state_.order_fingerprint = state_.values_fingerprint = 0;
        return notify(hook::after_epoch);
    }

    result<readings> validate([[maybe_unused]] std::size_t most) {
        if constexpr (std::same_as<Validation, no_validation>) {
            return readings{};
        } else {
            const std::size_t samples = std::min<std::size_t>(most, validation_.size());
            result<readings> found = std::apply(
                [&](const Extras&... extras) { return evaluate_first(samples, trainer_, validation_, extras...); },
                extras_);
            if (!found) return within("validation", found);
            return found;
        }
    }

    /// Returns the first failure. The callbacks after it are skipped, unless `everyone` must hear.
    template <std::copy_constructible Hook> status notify(Hook when, bool everyone = false) {
        status first;
        [[maybe_unused]] const auto tell = [&](auto& extra) {
            if (!first && !everyone) return;
            if (const status heard = call_hook(when, extra, trainer_, run_); first) first = heard;
        };
        std::apply([&](Extras&... extras) { (tell(extras), ...); }, extras_);
        return first;
    }

    void count_time() {
        const clock::time_point now = clock::now();
        state_.seconds += std::chrono::duration<double>(now - std::exchange(counted_until_, now)).count();
    }

    Trainer& trainer_;
    Data& data_;
    Validation& validation_;
    const fit_options& chosen_;
    std::tuple<Extras&...> extras_;
    std::size_t batch_size_;
    fit_state state_;
    fit_run run_;
    measurer<Trainer> measuring_;
    batch_of<Data> batch_;
    clock::time_point counted_until_;
};

template <any_trainer Trainer, dataset Data, std::destructible Validation, std::destructible... Extras>
result<fit_state> run_fit(Trainer& trainer, Data& data, Validation& validation, const fit_options& chosen,
                          Extras&... extras) {
    constexpr bool complete = has_each_column<Trainer, Data> && has_each_column<Trainer, Validation>;
    static_assert(complete, "a data set must hold each of the model's inputs, then each target");
    if (status usable = check_fit_options(chosen, data.size(), max_batch_of(trainer)); !usable) return usable;
    if (status usable = measurer<Trainer>(trainer).check(extras...); !usable) return usable;
    if constexpr (complete)
        return fit_loop<Trainer, Data, Validation, Extras...>(trainer, data, validation, chosen, extras...).run();
    else
        return fit_state{};
}

} // namespace detail

/// Trains for some epochs, and returns where it ended and the history. Metrics are taken on the training data only if
/// the trainer has options.keep_outputs. After a failure the trainer keeps the steps that came before it.
template <any_trainer Trainer, dataset Data, metric_or_callback<Trainer>... Extras>
    requires(!detail::distributed<Trainer>)
result<fit_state> try_fit(Trainer& trainer, Data&& data, const fit_options& chosen = {}, Extras&&... extras) {
    detail::no_validation none;
    return detail::run_fit(trainer, data, none, chosen, extras...);
}

/// Also evaluates the losses and metrics on `validation` after each epoch.
template <any_trainer Trainer, dataset Data, dataset Validation, metric_or_callback<Trainer>... Extras>
    requires(!detail::distributed<Trainer>)
result<fit_state> try_fit(Trainer& trainer, Data&& data, Validation&& validation, const fit_options& chosen = {},
                          Extras&&... extras) {
    return detail::run_fit(trainer, data, validation, chosen, extras...);
}

template <any_trainer Trainer, dataset Data, metric_or_callback<Trainer>... Extras>
fit_state fit(Trainer& trainer, Data&& data, const fit_options& chosen = {}, Extras&&... extras) {
    return try_fit(trainer, data, chosen, extras...).value();
}

template <any_trainer Trainer, dataset Data, dataset Validation, metric_or_callback<Trainer>... Extras>
fit_state fit(Trainer& trainer, Data&& data, Validation&& validation, const fit_options& chosen = {},
              Extras&&... extras) {
    return try_fit(trainer, data, validation, chosen, extras...).value();
}

/// Explains the call that other libraries' users try first.
template <any_trainer Trainer, user_data Inputs, user_data Targets, std::destructible... Extras>
    requires(!dataset<Inputs>)
fit_state fit(Trainer& /*trainer*/, const Inputs& /*inputs*/, const Targets& /*targets*/,
              const fit_options& /*chosen*/ = {}, const Extras&... /*extras*/) {
    constexpr bool is_dataset = dataset<Inputs>; // Given the concept itself, g++ would add an error of its own.
    static_assert(is_dataset, "fit takes a data set, not arrays: pass ingrain::in_memory(inputs, targets)");
    return {};
}

} // namespace ingrain
