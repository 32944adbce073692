/// A trainer's weights and optimizer state where they lie, for work on each value that a copy would slow down.
#pragma once

#include <ingrain/train/measure.hpp>

namespace ingrain {

/// A parameter that is not frozen, in the backend's order and with zeros for padding, which must stay zeros. The span
/// lasts as long as the trainer's memory.
template <any_trainer Trainer>
result<std::span<typename Trainer::scalar>> try_stored_values(Trainer& trainer, std::string_view label) {
    const detail::placed_parameter* const found = detail::find_placed(detail::table_of(trainer), label);
    if (found == nullptr) return status(trainer.try_parameter(label));
    if (found->frozen) return status(failure::invalid_argument, "'", label, "' is frozen; use set_parameter");
    return detail::trainer_access::executors(trainer).weights().stored(*found);
}

template <any_trainer Trainer>
std::span<typename Trainer::scalar> stored_values(Trainer& trainer, std::string_view label) {
    return try_stored_values(trainer, label).value();
}

/// Sets the optimizer's state, such as Adam's moments, to zero as in a new trainer. The step count stays.
template <any_trainer Trainer> void clear_optimizer_state(Trainer& trainer) {
    auto& executors = detail::trainer_access::executors(trainer);
    const auto all = executors.weights();
    for (const detail::placed_parameter& each : all.table())
        for (int slot = 0; each.has_gradient && slot < executors.state_slots; ++slot)
            std::ranges::fill(all.stored(each, slot), typename Trainer::scalar{});
}

} // namespace ingrain
