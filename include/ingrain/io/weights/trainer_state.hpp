/// The few numbers that a trainer keeps outside its memory regions.
#pragma once

#include <ingrain/io/weights/optimizer_record.hpp>
#include <ingrain/train/measure.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain::detail {

struct trainer_state {
    optimizer_record optimizer;
    std::int64_t step = 0;
    std::uint64_t seed = 0;
    /// The factors of `tune` that are not 1, by parameter. A version 1 checkpoint has neither these nor the next.
    std::optional<std::map<std::string, tuning, std::less<>>> tunings{};
    std::optional<double> max_gradient_norm{};
};

template <any_trainer Trainer> trainer_state trainer_state_of(const Trainer& trainer) {
    const auto& executors = trainer_access::executors(trainer);
    trainer_state state{record_of(trainer.optimizer()), trainer.steps(), executors.seed()};
    state.tunings.emplace();
    for (std::size_t at = 0; const tuning& factors : executors.tunings())
        if (const std::string_view label = executors.placed[at++].name; factors != tuning{})
            state.tunings->emplace(label, factors);
    state.max_gradient_norm = executors.max_gradient_norm();
    return state;
}

template <any_trainer Trainer> void restore_trainer_state(Trainer& trainer, const trainer_state& state) {
    apply_record(state.optimizer, trainer.optimizer());
    trainer_access::steps(trainer) = state.step;
    auto& executors = trainer_access::executors(trainer);
    executors.reseed(state.seed);
    executors.discard_gradients();
    if (state.max_gradient_norm) executors.set_max_gradient_norm(*state.max_gradient_norm);
    if (!state.tunings) return;
    for (std::size_t at = 0; tuning & factors : executors.tunings()) {
        const auto found = state.tunings->find(executors.placed[at++].name);
        factors = found == state.tunings->end() ? tuning{} : found->second;
    }
}

} // namespace ingrain::detail
