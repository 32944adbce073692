/// What is fixed at compile time, besides the model, the loss, the kind of optimizer and the backend.
#pragma once

#include <ingrain/base/pattern.hpp>
#include <ingrain/ops/losses.hpp>

namespace ingrain {

/// When weights change. Both schedules give the same bits.
enum class updates : std::uint8_t {
    eager,    ///< Each as soon as its gradient is complete: the fastest and the smallest.
    deferred, ///< After the backward pass, from gradients that are kept and can be summed over batches.
};

enum class precision : std::uint8_t { float32, float64 };

enum class kernel_calls : std::uint8_t {
    automatic, ///< Inlined in a plan of at most 48 steps, and otherwise shared.
    inlined,   ///< The step is straight-line code.
    shared,    ///< Each kernel is a direct call, and equal layers share one instantiation.
};

namespace detail {

inline constexpr int most_inlined_steps = 48;

} // namespace detail

struct options {
    int batch = 1; ///< The most samples in one call.
    ingrain::reduction reduction = reduction::mean;
    ingrain::updates updates = updates::eager;
    patterns frozen{};     ///< Parameters that do not change.
    patterns train_only{}; ///< If given, the only parameters that change.
    /// The layout of the caller's images, where it is not the one that the model is written in. Targets follow outputs.
    layout_id input_layout = layout_id::none;
    layout_id output_layout = layout_id::none;
    bool keep_outputs = false;    ///< Whether a training step also makes the model's outputs readable.
    bool input_gradients = false; ///< Whether the backward pass goes on to the real inputs.
    /// Unless it is 0, the most that `memory_bytes` may be. Results of the forward pass are then made twice, not kept.
    isize memory_budget = 0;
    int max_threads = 8; ///< Each has its own scratch memory.
    ingrain::precision precision = precision::float32;
    kernel_calls kernels = kernel_calls::automatic;
    bool profile = false; ///< Whether each step is timed, for `profile()`.
};

/// What a plan computes. One model is lowered once for each purpose that a program uses.
enum class purpose : std::uint8_t { predict, evaluate, train };

namespace detail {

/// One compilation.
struct job {
    const ingrain::options& options;
    ingrain::purpose purpose;
    int state_slots;
    isize workspace_limit = 0; ///< For the recomputer.
};

} // namespace detail
} // namespace ingrain
