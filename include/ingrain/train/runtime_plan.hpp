/// Plans a model as the run-time executor would, without taking its memory.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/exec/runtime/executors.hpp>

namespace ingrain::runtime {

/// What a trainer with these settings would give as plan(use). A mistake in the model is the plan's error().
template <backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc, std::floating_point Scalar = float,
          detail::operation_list Operations = operations<>, model Model, optimizer Optimizer = any_optimizer>
plan plan_of(const Model& given, const settings<Optimizer>& chosen = {}, purpose use = purpose::train) {
    return plan(detail::plan_cache<Scalar>::one_plan(
        detail::any_model::of(given), chosen.loss, chosen.options,
        detail::kernel_source<Backend, Scalar, Operations>::with(chosen.optimizer, Layout::id), use));
}

} // namespace ingrain::runtime
