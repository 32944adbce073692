/// Checkpoints: all that a run needs to go on as if it had never stopped. Needs nlohmann/json.
#pragma once

#include <ingrain/io/checkpoint/format.hpp>
#include <ingrain/train/early_stopping.hpp>

namespace ingrain {

/// Saves the parameters, the optimizer's settings and state, the step count and the seed; `fit`, whose `start` says how
/// far it has come; and the best weights of `stopping`. A schedule needs only the step count.
template <any_trainer Trainer>
status try_save_checkpoint(const Trainer& trainer, const std::string& path, const fit_options& fit = {},
                           const early_stopping* stopping = nullptr) {
    const auto& executors = detail::trainer_access::executors(trainer);
    if (executors.accumulating())
        return status(failure::wrong_order, "a checkpoint does not keep accumulated gradients; save after the update");
    return detail::write_checkpoint(path, executors.weights(), {detail::trainer_state_of(trainer), fit},
                                    stopping != nullptr ? stopping->best_weights : std::span<const std::byte>{});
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
    result<detail::run_record> run = detail::read_checkpoint(path, detail::trainer_access::executors(trainer).weights(),
                                                             detail::record_of(trainer.optimizer()),
                                                             stopping != nullptr ? &stopping->best_weights : nullptr);
    if (!run) return status(run);
    detail::restore_trainer_state(trainer, run.value());
    return std::move(run.value().fit);
}

template <any_trainer Trainer>
fit_options load_checkpoint(Trainer& trainer, const std::string& path, early_stopping* stopping = nullptr) {
    return try_load_checkpoint(trainer, path, stopping).value();
}

/// A callback that saves a checkpoint after each epoch, and where a fit ends inside one. Pass it after
/// `early_stopping`.
struct checkpoints {
    std::string path;
    std::int64_t every_steps = 0; ///< If positive, it also saves whenever the step count is a multiple of this.
    const early_stopping* stopping = nullptr;

    /// A folder that cannot be written shows now, and not after an epoch.
    status before_fit(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) const {
        return detail::output_file(path).state();
    }

    status after_batch(const any_trainer auto& trainer, const fit_run& run) const {
        return every_steps > 0 && trainer.steps() % every_steps == 0 ? save(trainer, run) : status{};
    }
    status after_epoch(const any_trainer auto& trainer, const fit_run& run) const { return save(trainer, run); }
    status after_fit(const any_trainer auto& trainer, const fit_run& run) const {
        return run.state.sample > 0 ? save(trainer, run) : status{};
    }

private:
    status save(const any_trainer auto& trainer, const fit_run& run) const {
        fit_options here = run.options;
        here.start = run.state;
        return try_save_checkpoint(trainer, path, here, stopping);
    }
};

} // namespace ingrain
