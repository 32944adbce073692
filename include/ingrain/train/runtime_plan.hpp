/// Plans a model as the run-time executor would, without taking its memory.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/exec/runtime/executors.hpp>

namespace ingrain::runtime {

/// What a trainer with these settings would give as plan(use). A mistake in the model is the plan's error().
template <backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc, std::floating_point Scalar = float,
          detail::operation_list Operations = operations<>, model Model, optimizer Optimizer = any_optimizer>
plan plan_of(const Model& given, const settings<Optimizer>& chosen = {}, purpose use = purpose::train) {
    const auto kernels = detail::kernel_source<Backend, Scalar, Operations>::with(chosen.optimizer, Layout::id);
    options planned = chosen.options;
    planned.precision = std::same_as<Scalar, double> ? precision::float64 : precision::float32;
    const detail::job task{planned, use, kernels.optimizer.state_slots};
    const detail::any_model held = detail::any_model::of(given);
    detail::program built = detail::build_graph([&](graph& g) { held.build(g, {}); }, chosen.loss.insert, task);
    return plan(detail::runtime_executor<Scalar>(std::move(built), task, kernels).tables());
}

} // namespace ingrain::runtime
