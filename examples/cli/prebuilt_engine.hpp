/// A job on the run-time executor, as the library has it.
#pragma once

#include "trainer/job.hpp"

namespace ingrain::cli {

/// With the weights of the job's model.
std::unique_ptr<training_engine> prebuilt_engine(const training_job& job);

/// Fills each output's values for the samples at these indices, in their order. `next` are those to come.
using prediction_source =
    std::function<void(const samples&, std::span<const std::size_t> indices, std::span<const std::size_t> next,
                       std::vector<std::vector<double>>& results)>;

/// For calls of up to `batch_size` samples. `by_length` is as in a training_job.
prediction_source prebuilt_predictions(const model_file& model, int batch_size, int threads, bool by_length);

/// Refuses a job that cannot be planned, as within its memory budget.
void require_plan(const training_job& job);

} // namespace ingrain::cli
