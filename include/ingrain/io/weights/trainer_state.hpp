/// The few numbers that a trainer keeps outside its memory regions.
#pragma once

#include <ingrain/io/weights/optimizer_record.hpp>
#include <ingrain/train/measure.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain {

struct trainer_state {
    optimizer_record optimizer;
    std::int64_t step = 0;
    std::uint64_t seed = 0;
    /// The factors of `tune` that are not 1, by parameter. A version 1 checkpoint has neither these nor the next.
    std::optional<std::map<std::string, tuning, std::less<>>> tunings{};
    std::optional<double> max_gradient_norm{};
};

namespace detail {

template <any_trainer Trainer> status check_kind(const Trainer& trainer, const optimizer_record& given) {
    const optimizer_record own = optimizer_record::of(trainer.optimizer());
    if (own.same_kind(given)) return {};
    return status(failure::invalid_argument, "the state is of ", given.kind, ", and the trainer has ", own.kind);
}

} // namespace detail

template <any_trainer Trainer> trainer_state trainer_state_of(const Trainer& trainer) {
    const auto& executors = detail::trainer_access::executors(trainer);
    trainer_state state{optimizer_record::of(trainer.optimizer()), trainer.steps(), executors.seed()};
    state.tunings.emplace();
    for (std::size_t at = 0; const tuning& factors : executors.tunings())
        if (const std::string_view label = executors.placed[at++].name; factors != tuning{})
            state.tunings->emplace(label, factors);
    state.max_gradient_norm = executors.max_gradient_norm();
    return state;
}

/// Also discards accumulated gradients. What `state` leaves unset stays as it is, and a failure changes nothing.
template <any_trainer Trainer> status try_restore_state(Trainer& trainer, const trainer_state& state) {
    auto& executors = detail::trainer_access::executors(trainer);
    if (status fits = detail::check_kind(trainer, state.optimizer); !fits) return fits;
    if (state.max_gradient_norm > 0 && !executors.deferred)
        return status(failure::invalid_argument, "max_gradient_norm needs options{.updates = updates::deferred}");
    state.optimizer.apply_to(trainer.optimizer());
    detail::trainer_access::steps(trainer) = state.step;
    executors.reseed(state.seed);
    executors.discard_gradients();
    if (state.max_gradient_norm) executors.set_max_gradient_norm(*state.max_gradient_norm);
    if (!state.tunings) return {};
    for (std::size_t at = 0; tuning & factors : executors.tunings()) {
        const auto found = state.tunings->find(executors.placed[at++].name);
        factors = found == state.tunings->end() ? tuning{} : found->second;
    }
    return {};
}

template <any_trainer Trainer> void restore_state(Trainer& trainer, const trainer_state& state) {
    try_restore_state(trainer, state).check();
}

} // namespace ingrain
