/// One run of `ingrain train` or of a standalone trainer.
#pragma once

#include "data.hpp"
#include "job.hpp"

#include <functional>

namespace ingrain::cli {

/// Makes an engine with the weights of the job's model.
using engine_source = std::function<std::unique_ptr<training_engine>(const training_job&)>;

/// Checks the data and the paths, trains and exports. Returns the exit status: 0, or 128 plus the signal that stopped
/// it.
int train(training_job& job, const engine_source& make_engine);

/// The same, on samples that are open already.
int train(training_job& job, const training_samples& all, const engine_source& make_engine);

} // namespace ingrain::cli
