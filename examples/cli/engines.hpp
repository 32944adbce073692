/// Writes the source of a model's engine, and loads a compiled one into this process.
#pragma once

#include "toolchain.hpp"
#include "trainer/engine.hpp"
#include "trainer/job.hpp"

#include <CLI/CLI.hpp>

namespace ingrain::cli {

void add_compiler_flags(CLI::App& app, compiler_request& request);

void add_budget_flag(CLI::App& app, train_request& request);

/// C++ that defines the type `engine`. A memory budget that cannot be met is refused.
std::string training_source(const training_job& job, bool validates);

std::unique_ptr<training_engine> compile_trainer(const training_job& job, const compiler_request& compiler);
std::unique_ptr<predicting_engine> compile_predictor(const model_file& model, int batch_size, int threads,
                                                     const compiler_request& compiler);

} // namespace ingrain::cli
