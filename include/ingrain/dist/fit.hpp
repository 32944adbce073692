/// `fit` on every rank of an MPI job.
#pragma once

#include <ingrain/dist/measure.hpp>
#include <ingrain/train/fit.hpp>
#include <ingrain/train/progress.hpp>

namespace ingrain {

struct checkpoints;

namespace detail {

/// Calls a callback on every rank or on the first alone. If it fails or stops the fit on one, it does so on all.
/// `Held` is a reference, or the callback itself where that was a temporary.
template <std::destructible Held> struct agreed_callback {
    using callback_type = std::remove_reference_t<Held>;

    Held callback;
    bool root_only =
        std::same_as<std::remove_cvref_t<Held>, checkpoints> || std::same_as<std::remove_cvref_t<Held>, progress>;

    status before_fit(any_trainer auto& trainer, fit_run& run) { return call(hook::before_fit, trainer, run); }
    status before_batch(any_trainer auto& trainer, fit_run& run) { return call(hook::before_batch, trainer, run); }
    status after_batch(any_trainer auto& trainer, fit_run& run) { return call(hook::after_batch, trainer, run); }
    status after_epoch(any_trainer auto& trainer, fit_run& run) { return call(hook::after_epoch, trainer, run); }
    status after_fit(any_trainer auto& trainer, fit_run& run) { return call(hook::after_fit, trainer, run); }

private:
    template <std::copy_constructible Hook, mpi::any_trainer Trainer>
    status call([[maybe_unused]] Hook when, Trainer& trainer, [[maybe_unused]] fit_run& run) {
        if constexpr (has_hook<callback_type, Trainer, Hook>) {
            const bool here = !root_only || trainer.ranks().is_root();
            const status own = here ? call_hook(when, callback, trainer, run) : status{};
            double stops = run.stop_wanted ? 1 : 0;
            if (status agreed = trainer.ranks().agree(own, {&stops, 1}); !agreed) return agreed;
            run.stop_wanted = stops > 0;
        }
        return {};
    }
};

template <class Extra> inline constexpr bool is_agreed = false;
template <std::destructible Callback> inline constexpr bool is_agreed<agreed_callback<Callback>> = true;

template <mpi::any_trainer Trainer, std::destructible Extra> decltype(auto) agreed(Trainer& /*trainer*/, Extra& extra) {
    static_assert(!(metric<Extra> && callback_for<Extra, Trainer>), "under MPI, a metric cannot be a callback too");
    if constexpr (metric<Extra> || is_agreed<std::remove_const_t<Extra>>)
        return extra;
    else
        return agreed_callback<Extra&>{extra};
}

template <mpi::any_trainer Trainer, dataset Data, std::destructible Validation, std::destructible... Extras>
result<fit_state> run_shared_fit(Trainer& trainer, Data& data, Validation validation, fit_options chosen,
                                 Extras&&... extras) {
    const mpi::communicator& ranks = trainer.ranks();
    const int largest = max_batch_of(trainer) * ranks.size();
    if (chosen.batch_size == 0) chosen.batch_size = largest;
    std::size_t held_out = 0;
    if constexpr (dataset<Validation>) held_out = validation.size();
    if (!ranks.all_same(data.size(), held_out, chosen.epochs, chosen.batch_size, chosen.shuffle, chosen.seed,
                        chosen.drop_last, chosen.start.epoch, chosen.start.sample))
        return status(failure::invalid_argument, "every rank must pass the whole data set and the same fit_options; ",
                      "to resume, each loads the checkpoint");
    if (status usable = check_fit_options(chosen, data.size(), largest); !usable) return usable;
    if (status usable = measurer<Trainer>(trainer).check(extras...); !usable) return usable;
    trainer.broadcast();
    sharded<Data> shares{data, ranks};
    return fit_loop<Trainer, sharded<Data>, Validation, std::remove_reference_t<Extras>...>(trainer, shares, validation,
                                                                                            chosen, extras...)
        .run();
}

} // namespace detail

namespace mpi {

/// In the arguments of `fit`: a callback that only rank 0 calls, as `checkpoints` and `progress` always are.
template <std::destructible Callback> auto on_root(Callback&& callback) {
    return detail::agreed_callback<Callback>{std::forward<Callback>(callback), true};
}

} // namespace mpi

/// Every rank passes the whole data set, and fetches only its share of each batch. `batch_size` counts the samples of
/// all ranks. The fit begins with `trainer.broadcast()`.
template <mpi::any_trainer Trainer, dataset Data, metric_or_callback<Trainer>... Extras>
result<fit_state> try_fit(Trainer& trainer, Data&& data, const fit_options& chosen = {}, Extras&&... extras) {
    return detail::run_shared_fit(trainer, data, detail::no_validation{}, chosen, detail::agreed(trainer, extras)...);
}

template <mpi::any_trainer Trainer, dataset Data, dataset Validation, metric_or_callback<Trainer>... Extras>
result<fit_state> try_fit(Trainer& trainer, Data&& data, Validation&& validation, const fit_options& chosen = {},
                          Extras&&... extras) {
    return detail::run_shared_fit(trainer, data, detail::sharded<Validation>{validation, trainer.ranks()}, chosen,
                                  detail::agreed(trainer, extras)...);
}

} // namespace ingrain
