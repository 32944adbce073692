/// Checkpoints: all that a run needs to go on as if it had never stopped. Needs nlohmann/json.
#pragma once

#include <ingrain/io/weights/checkpoint_format.hpp>
#include <ingrain/train/early_stopping.hpp>

namespace ingrain {
namespace detail {

template <any_trainer Trainer> census census_of_trainer([[maybe_unused]] const Trainer& trainer) {
    if constexpr (compiled_owner<Trainer>) {
        constexpr census counted = census_of([](graph& g) { Trainer::executors_type::recipe::model_type::build(g); });
        return counted;
    } else {
        return trainer_access::executors(trainer).census();
    }
}

template <any_trainer Trainer>
status save_run(const Trainer& trainer, const std::string& path, fit_options fit,
                std::span<const std::byte> best_weights) {
    const auto& executors = trainer_access::executors(trainer);
    if (executors.accumulating())
        return status(failure::wrong_order, "a checkpoint does not keep accumulated gradients; save after the update");
    const run_record run{trainer_state_of(trainer), std::move(fit), census_of_trainer(trainer)};
    return write_checkpoint(path, executors.weights(), run, best_weights);
}

} // namespace detail

/// Saves the parameters; the optimizer's settings, factors and state; the step count and the seed; `fit`, whose `start`
/// says how far it has come; and the best weights of `stopping`. A schedule needs only the step count.
template <any_trainer Trainer>
status try_save_checkpoint(const Trainer& trainer, const std::string& path, const fit_options& fit = {},
                           const early_stopping* stopping = nullptr) {
    const std::vector<std::byte>* const best = stopping ? &stopping->best_weights : fit.start.best_weights.get();
    return detail::save_run(trainer, path, fit, best != nullptr ? *best : std::span<const std::byte>{});
}

template <any_trainer Trainer>
void save_checkpoint(const Trainer& trainer, const std::string& path, const fit_options& fit = {},
                     const early_stopping* stopping = nullptr) {
    try_save_checkpoint(trainer, path, fit, stopping).check();
}

/// Restores all of that or, if it fails, nothing, and returns the options with which `fit` goes on. The model, the kind
/// of optimizer and what is frozen must be the same; the backend, layout, threads and largest batch may differ.
template <any_trainer Trainer>
result<fit_options> try_load_checkpoint(Trainer& trainer, const std::string& path, early_stopping* stopping = nullptr) {
    const detail::trainer_traits traits{detail::record_of(trainer.optimizer()), detail::census_of_trainer(trainer),
                                        detail::trainer_access::executors(trainer).deferred};
    result<detail::run_record> run =
        detail::read_checkpoint(path, detail::trainer_access::executors(trainer).weights(), traits);
    if (!run) return status(run);
    detail::restore_trainer_state(trainer, run.value());
    if (const auto& best = run.value().fit.start.best_weights; stopping != nullptr)
        stopping->best_weights = best ? *best : std::vector<std::byte>{};
    return std::move(run.value().fit);
}

template <any_trainer Trainer>
fit_options load_checkpoint(Trainer& trainer, const std::string& path, early_stopping* stopping = nullptr) {
    return try_load_checkpoint(trainer, path, stopping).value();
}

/// A callback that saves a checkpoint after each epoch, and where a fit ends inside one.
struct checkpoints {
    std::string path;
    std::int64_t every_steps = 0; ///< If positive, it also saves whenever the step count is a multiple of this.
    const early_stopping* stopping = nullptr; ///< By default the one that the fit has.

    /// A folder that cannot be written shows now, and not after an epoch.
    status before_fit(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) const {
        return detail::output_file(path).state();
    }

    status after_batch(const any_trainer auto& trainer, const fit_run& run) const {
        return every_steps > 0 && trainer.steps() % every_steps == 0 ? save(trainer, run, path) : status{};
    }
    status after_epoch(const any_trainer auto& trainer, const fit_run& run) const {
        const bool last = run.stop_wanted || run.state.epoch == run.options.epochs;
        return last || detail::checkpoint_due(run.state.history) ? save(trainer, run, path) : status{};
    }
    status after_fit(const any_trainer auto& trainer, const fit_run& run) const {
        const fit_state &now = run.state, &start = run.options.start;
        const bool saved = now.sample == 0 && (now.epoch == run.options.epochs || detail::checkpoint_due(now.history));
        if (saved || run.restored_best || (!run.outcome && now.epoch == start.epoch && now.sample == start.sample))
            return {};
        // Weights that have led to a NaN may be worse than those in the file.
        std::error_code unknown;
        const bool doubtful = run.outcome.kind() == failure::not_finite && std::filesystem::exists(path, unknown);
        return save(trainer, run, doubtful ? path + ".failed" : path);
    }

private:
    status save(const any_trainer auto& trainer, const fit_run& run, const std::string& target) const {
        fit_options here = run.options;
        here.start = run.state;
        return detail::save_run(trainer, target, std::move(here), stopping ? stopping->best_weights : run.best_weights);
    }
};

} // namespace ingrain
