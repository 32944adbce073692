/// The few numbers that a trainer keeps outside its memory regions.
#pragma once

#include <ingrain/io/checkpoint/optimizer_record.hpp>
#include <ingrain/train/measure.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain::detail {

struct trainer_state {
    optimizer_record optimizer;
    std::int64_t step = 0;
    std::uint64_t seed = 0;
};

template <any_trainer Trainer> trainer_state trainer_state_of(const Trainer& trainer) {
    return {record_of(trainer.optimizer()), trainer.steps(), trainer_access::executors(trainer).seed()};
}

template <any_trainer Trainer> void restore_trainer_state(Trainer& trainer, const trainer_state& state) {
    apply_record(state.optimizer, trainer.optimizer());
    trainer_access::steps(trainer) = state.step;
    trainer_access::executors(trainer).reseed(state.seed);
    trainer_access::executors(trainer).discard_gradients();
}

} // namespace ingrain::detail
