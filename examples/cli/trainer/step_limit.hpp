/// What the program does when no rate is given. The default rate suits a head and untrained layers, but in a trained
/// body a few such steps can undo all that it knows. So the body's steps are limited, by as much as a trial shows.
#pragma once

#include "engine.hpp"
#include "job.hpp"

namespace ingrain::cli {

using rate_factors = std::map<std::string, tuning, std::less<>>;

/// The first limit is this many times less than the best for one step on one batch: steps add up, and a new head sends
/// back noise until it has learnt something.
inline constexpr double limit_margin = 16;

/// The limit at a step, over the first one. It does not depend on the run's length, so a run can be made longer.
inline double limit_growth(std::int64_t step) { return std::min(1 + static_cast<double>(step) / 32, limit_margin); }

/// The factors on the first step's rate that are below 1. `start` is the engine's state, which is as before afterwards.
rate_factors limit_steps(const training_job& job, training_engine& engine, const trainer_state& start,
                         const samples& training);

} // namespace ingrain::cli
