/// The flags that `train`, `predict`, `build` and a standalone trainer share.
#pragma once

#include "request.hpp"

#include <CLI/CLI.hpp>

namespace ingrain::cli {

/// In a batch.
inline constexpr int most_samples = 1 << 20;

/// For CLI::App::parse: in reverse, and without the colons of onert's flags, which CLI11 does not allow in a name.
std::vector<std::string> arguments_of(int argc, const char* const* argv);

void add_input_flags(CLI::App& app, data_request& data);
void add_expected_flags(CLI::App& app, data_request& data);

void add_threads_flag(CLI::App& app, int& threads);

/// All but the model's path.
void add_training_flags(CLI::App& app, train_request& request);

} // namespace ingrain::cli
