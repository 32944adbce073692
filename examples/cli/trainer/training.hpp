/// One run of `ingrain train` or of a standalone trainer.
#pragma once

#include "engine.hpp"
#include "job.hpp"

#include <functional>

namespace ingrain::cli {

/// Sets an engine's parameters to the file's.
void load_parameters(const model_file& model, const detail::weights<float>& target);

/// Checks the data and the paths, and only then asks for the engine, which may take a compiler's time. Trains and
/// exports. Returns the exit status: 0, or 128 plus the signal that stopped it.
int train(training_job& job, const std::function<std::unique_ptr<training_engine>()>& make_engine);

} // namespace ingrain::cli
