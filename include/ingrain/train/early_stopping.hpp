/// Ends a fit that has stopped improving.
#pragma once

#include <ingrain/train/callbacks.hpp>

#include <cstring>

namespace ingrain {

enum class goal : std::uint8_t {
    automatic, ///< Higher for a reading whose name ends in "accuracy", and otherwise lower.
    lower,
    higher,
};

/// A callback. Its decisions come from the history alone, so `best_weights` is all that a checkpoint adds for it.
struct early_stopping {
    std::string_view monitor = "validation_loss";
    int patience = 3;     ///< The fit ends after this many epochs in a row without an improvement.
    double min_delta = 0; ///< An improvement beats the best by more than this.
    ingrain::goal goal = goal::automatic;
    /// Puts back the best epoch's parameters, though not the optimizer's state, when patience or the epochs run out.
    /// A fit that something else ends keeps its last ones, so that it can be resumed.
    bool restore_best = true;
    std::vector<std::byte> best_weights{}; ///< The parameters that are not frozen, one after another.

    /// The position in the history of the last improvement. A NaN is never one.
    std::optional<std::size_t> best(std::span<const epoch_record> history) const {
        const bool higher = goal == goal::higher || (goal == goal::automatic && monitor.ends_with("accuracy"));
        std::optional<std::size_t> found;
        double lowest = std::numeric_limits<double>::infinity();
        for (std::size_t at = 0; at < history.size(); ++at) {
            if (!history[at].readings.contains(monitor)) continue;
            if (const double value = higher ? -history[at][monitor] : history[at][monitor];
                value < lowest - min_delta) {
                lowest = value;
                found = at;
            }
        }
        return found;
    }

    template <any_trainer Trainer> status before_fit(Trainer& trainer, fit_run& run) {
        if (patience < 1 || !(min_delta >= 0))
            return status(failure::invalid_argument,
                          "early_stopping: patience must be at least 1, and min_delta not negative");
        const std::vector<epoch_record>& history = run.state.history;
        // A checkpoint that was saved before this callback heard of the last epoch lacks that epoch's improvement.
        if (!best(history))
            best_weights.clear();
        else if (restore_best && best(history) == history.size() - 1 && run.state.sample == 0)
            remember(trainer);
        else if (run.options.start.best_weights)
            best_weights = *run.options.start.best_weights;
        if (best(history) && restore_best && best_weights.size() != weight_bytes(trainer))
            return status(failure::invalid_argument, "early_stopping: best_weights has ", best_weights.size(),
                          " bytes; to resume it needs the ", weight_bytes(trainer), " that the earlier fit left");
        run.best_weights = best_weights;
        if (exhausted(history)) run.stop();
        return {};
    }

    template <any_trainer Trainer> status after_epoch(Trainer& trainer, fit_run& run) {
        const std::vector<epoch_record>& history = run.state.history;
        if (const result<double> known = history.back().readings.try_mean(monitor); !known)
            return detail::within("early_stopping", known);
        if (restore_best && best(history) == history.size() - 1) remember(trainer);
        run.best_weights = best_weights;
        if (exhausted(history)) run.stop();
        return {};
    }

    template <any_trainer Trainer> void after_fit(Trainer& trainer, fit_run& run) const {
        const bool over = run.state.epoch == run.options.epochs || exhausted(run.state.history);
        if (!over || !restore_best || best_weights.empty()) return;
        restore(trainer);
        run.restored_best = true;
    }

private:
    bool exhausted(std::span<const epoch_record> history) const {
        const std::optional<std::size_t> found = best(history);
        return std::cmp_greater_equal(history.size() - (found ? *found + 1 : 0), patience);
    }

    template <any_trainer Trainer> static std::size_t weight_bytes(const Trainer& trainer) {
        std::size_t total = 0;
        for (const parameter_info& each : trainer.parameters())
            if (!each.frozen) total += static_cast<std::size_t>(each.shape.size()) * sizeof(typename Trainer::scalar);
        return total;
    }

    template <any_trainer Trainer> void remember(const Trainer& trainer) {
        best_weights.resize(weight_bytes(trainer));
        std::byte* next = best_weights.data();
        for (const parameter_info& each : trainer.parameters()) {
            if (each.frozen) continue;
            const auto values = trainer.parameter(each.name);
            const std::size_t bytes = values.size() * sizeof(typename Trainer::scalar);
            std::memcpy(std::exchange(next, next + bytes), values.data(), bytes);
        }
    }

    template <any_trainer Trainer> void restore(Trainer& trainer) const {
        const std::byte* next = best_weights.data();
        for (const parameter_info& each : trainer.parameters()) {
            if (each.frozen) continue;
            std::vector<typename Trainer::scalar> values(static_cast<std::size_t>(each.shape.size()));
            const std::size_t bytes = values.size() * sizeof(typename Trainer::scalar);
            std::memcpy(values.data(), std::exchange(next, next + bytes), bytes);
            trainer.set_parameter(each.name, values);
        }
    }
};

} // namespace ingrain
