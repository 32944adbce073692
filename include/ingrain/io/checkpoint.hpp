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
status write_run(const Trainer& trainer, const std::string& path, run_record run,
                 std::span<const std::byte> best_weights) {
    const auto& executors = trainer_access::executors(trainer);
    if (executors.accumulating())
        return status(failure::wrong_order, "a checkpoint does not keep accumulated gradients; save after the update");
    run.census = census_of_trainer(trainer);
    return write_checkpoint(path, executors.weights(), run, best_weights);
}

template <any_trainer Trainer>
result<run_record> load_tensors(Trainer& trainer, const std::string& path, bool can_clip) {
    const trainer_traits traits{optimizer_record::of(trainer.optimizer()), census_of_trainer(trainer), can_clip};
    return read_checkpoint(path, trainer_access::executors(trainer).weights(), traits);
}

} // namespace detail

/// Saves the parameters; the optimizer's settings, factors and state; the step count and the seed; `fit`, whose `start`
/// says how far it has come; and the best weights of `stopping`. A schedule needs only the step count.
template <any_trainer Trainer>
status try_save_checkpoint(const Trainer& trainer, const std::string& path, const fit_options& fit = {},
                           const early_stopping* stopping = nullptr) {
    const std::vector<std::byte>* const best = stopping ? &stopping->best_weights : fit.start.best_weights.get();
    return detail::write_run(trainer, path, {trainer_state_of(trainer), fit},
                             best != nullptr ? *best : std::span<const std::byte>{});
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
    result<run_record> run = detail::load_tensors(trainer, path, detail::trainer_access::executors(trainer).deferred);
    if (!run) return status(run);
    if (status restored = try_restore_state(trainer, run.value()); !restored) return restored;
    if (const auto& best = run.value().fit.start.best_weights; stopping != nullptr)
        stopping->best_weights = best ? *best : std::vector<std::byte>{};
    return std::move(run.value().fit);
}

template <any_trainer Trainer>
fit_options load_checkpoint(Trainer& trainer, const std::string& path, early_stopping* stopping = nullptr) {
    return try_load_checkpoint(trainer, path, stopping).value();
}

/// For a program that keeps a run's settings itself: saves the trainer's parameters and its optimizer's state beside
/// any record of that kind of optimizer.
template <any_trainer Trainer>
status try_save_run(const Trainer& trainer, const std::string& path, const run_record& run) {
    if (status fits = detail::check_kind(trainer, run.optimizer); !fits) return fits;
    const auto& best = run.fit.start.best_weights;
    return detail::write_run(trainer, path, run, best ? *best : std::span<const std::byte>{});
}

template <any_trainer Trainer> void save_run(const Trainer& trainer, const std::string& path, const run_record& run) {
    try_save_run(trainer, path, run).check();
}

/// Sets the parameters and the optimizer's state, all or none, and leaves the record for restore_state.
template <any_trainer Trainer> result<run_record> try_load_run(Trainer& trainer, const std::string& path) {
    return detail::load_tensors(trainer, path, true);
}

template <any_trainer Trainer> run_record load_run(Trainer& trainer, const std::string& path) {
    return try_load_run(trainer, path).value();
}

/// The record alone, which needs no trainer.
inline result<run_record> try_read_run(const std::string& path) {
    result<safetensors_file> opened = safetensors_file::try_open(path);
    if (!opened) return status(opened);
    return detail::read_run_record(opened.value());
}

inline run_record read_run(const std::string& path) { return try_read_run(path).value(); }

/// A checkpoint holds the whole history, so saving it after each of N short epochs would take time in N squared. From
/// the 64th on, a save waits for a 32nd of the epochs so far or for enough training to pay for it, whichever is sooner.
inline bool checkpoint_due(std::span<const epoch_record> history) {
    if (history.size() < 64) return true;
    const auto epochs = static_cast<double>(history.size());
    const double worthwhile = (1 + epochs / 1000) / std::max(history.back().seconds, 1e-9);
    return history.size() % std::bit_floor(static_cast<std::size_t>(std::clamp(worthwhile, 1.0, epochs / 32))) == 0;
}

/// A callback that saves a checkpoint after each epoch, and where a fit ends inside one.
struct checkpoints {
    std::string path;
    std::int64_t every_steps = 0; ///< If positive, it also saves whenever the step count is a multiple of this.
    const early_stopping* stopping = nullptr; ///< By default the one that the fit has.

    /// A folder that cannot be written shows now, and not after an epoch.
    status before_fit(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) const {
        return output_file(path).state();
    }

    status after_batch(const any_trainer auto& trainer, const fit_run& run) const {
        return every_steps > 0 && trainer.steps() % every_steps == 0 ? save(trainer, run, path) : status{};
    }
    status after_epoch(const any_trainer auto& trainer, const fit_run& run) const {
        const bool last = run.stop_wanted || run.state.epoch == run.options.epochs;
        return last || checkpoint_due(run.state.history) ? save(trainer, run, path) : status{};
    }
    status after_fit(const any_trainer auto& trainer, const fit_run& run) const {
        const fit_state &now = run.state, &start = run.options.start;
        const bool saved = now.sample == 0 && (now.epoch == run.options.epochs || checkpoint_due(now.history));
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
        return detail::write_run(trainer, target, {trainer_state_of(trainer), std::move(here)},
                                 stopping ? stopping->best_weights : run.best_weights);
    }
};

} // namespace ingrain
