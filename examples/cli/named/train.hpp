/// `ingrain train` on photos, texts, tables and labels in words.
#pragma once

#include "../trainer/resume.hpp"

#include <CLI/CLI.hpp>

namespace ingrain::cli {

/// `--augment` is only for training.
void add_named_flags(CLI::App& command, named_request& request, bool trains);

/// `model` is the file as it is, and absent for a table that is to get its own. Returns the exit status.
int train_on_named_data(train_request request, std::optional<earlier_run> earlier, std::optional<model_file> model);

} // namespace ingrain::cli
