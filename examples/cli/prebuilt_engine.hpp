/// A job on the run-time executor, as the library has it.
#pragma once

#include "trainer/job.hpp"

namespace ingrain::cli {

/// With the weights of the job's model.
std::unique_ptr<training_engine> prebuilt_engine(const training_job& job);

/// Refuses a job that cannot be planned, as within its memory budget.
void require_plan(const training_job& job);

} // namespace ingrain::cli
