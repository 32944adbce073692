/// Whether a checkpoint without fingerprints can have come from a model's weights.
#pragma once

#include <ingrain/io/checkpoint.hpp>
#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/safetensors.hpp>

namespace ingrain::cli {

/// Sums over a model's weights, which are ours, and a checkpoint's.
struct weight_pairs {
    double count = 0;
    double product = 0;
    double our_squares = 0;
    double their_squares = 0;
    double furthest = 0;
    int tensors = 0;

    void add(std::span<const float> all_ours, const float* next) {
        ++tensors;
        for (const double ours : all_ours) {
            const double theirs = *next++;
            ++count;
            product += ours * theirs;
            our_squares += ours * ours;
            their_squares += theirs * theirs;
            furthest = std::max(furthest, std::abs(theirs - ours));
        }
    }
};

inline double setting_of(const run_record& run, const char* label) {
    const auto found = run.optimizer.settings.find(label);
    return found == run.optimizer.settings.end() ? 0 : found->second;
}

/// What a gradient moves a weight by, in all the steps that it lasts.
inline double effective_rate(const run_record& run) {
    return setting_of(run, "learning_rate") / std::max(1 - setting_of(run, "momentum"), 1e-3);
}

/// The share of the first weights that SGD's decay leaves.
inline double undecayed_share(const run_record& run) {
    return std::exp(-effective_rate(run) * setting_of(run, "weight_decay") * static_cast<double>(run.step));
}

/// The largest mean that any epoch has under this name, or 0.
inline double highest_reading(const fit_state& state, std::string_view label) {
    double highest = 0;
    const auto note = [&](const readings& epoch) {
        for (const reading& each : epoch)
            if (each.name == label) highest = std::max(highest, each.total.mean());
    };
    note(state.running);
    for (const epoch_record& each : state.history) note(each.readings);
    return highest;
}

/// No step's loss is above the sum of its epoch's.
inline double highest_loss(const run_record& run) {
    return highest_reading(run.fit.start, "loss") * static_cast<double>(run.step) / std::max(run.fit.start.epoch, 1);
}

/// Adam moves no weight by more than a few times its rate in a step. SGD moves them all by a distance whose square is
/// about steps * rate * the fall of the loss. The rate may have been higher earlier.
inline bool is_out_of_reach(const weight_pairs& all, const run_record& run) {
    const auto steps = static_cast<double>(run.step);
    if (run.optimizer.kind.find("adam") != std::string::npos)
        return all.furthest > 4 * std::max(setting_of(run, "learning_rate"), 1e-3) * steps;
    const double left = undecayed_share(run), fall = highest_loss(run);
    const double squared_distance = all.their_squares - 2 * left * all.product + left * left * all.our_squares;
    return run.optimizer.kind.starts_with("sgd") && (fall > 0 || steps == 0) &&
           squared_distance > 4 * steps * std::max(effective_rate(run), 0.01) * fall;
}

/// SGD adds to the first weights of a network of several layers, which stay in the sum however far it goes. Their
/// absence counts where they would stand six deviations above chance. They do vanish from a single layer, and where
/// large steps overshoot, which a classifier's bounded gradients prevent.
inline bool lacks_first_weights(const weight_pairs& matrices, const run_record& run) {
    const double left = undecayed_share(run);
    const bool may_overshoot = highest_reading(run.fit.start, "accuracy") == 0 &&
                               effective_rate(run) * highest_loss(run) > 0.03 * matrices.our_squares;
    return run.optimizer.kind.starts_with("sgd") && matrices.tensors > 1 && !may_overshoot &&
           matrices.product < 0.25 * left * matrices.our_squares &&
           left * left * matrices.our_squares * matrices.count > 36 * matrices.their_squares;
}

inline bool is_of_other_weights(const safetensors_file& checkpoint, const run_record& run, const model_file& model) {
    weight_pairs all, matrices;
    for (const model_parameter& each : model.parameters()) {
        if (each.kind != parameter_kind::weight || each.frozen || each.fresh || each.of_adapter) continue;
        const array<float> saved = checkpoint.read<float>(each.name);
        const std::vector<float> ours = model.values(each.name);
        all.add(ours, saved.data());
        if (each.shape.rank > 1) matrices.add(ours, saved.data());
    }
    // The scales of norms are alike in any two models.
    const weight_pairs& telling = matrices.tensors > 0 ? matrices : all;
    return telling.product < 0.5 * std::sqrt(telling.our_squares * telling.their_squares) &&
           (is_out_of_reach(all, run) || lacks_first_weights(matrices, run));
}

} // namespace ingrain::cli
