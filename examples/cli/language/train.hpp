/// `ingrain train` on a Hugging Face folder or a GGUF file.
#pragma once

#include "../trainer/request.hpp"

#include <CLI/CLI.hpp>

namespace ingrain::cli {

void add_language_flags(CLI::App& command, language_request& request);

/// Whether the command names a language model. It refuses the flags that are for the other kind.
bool is_for_language_model(const CLI::App& command, const std::string& model);

/// Returns the exit status.
int train_language_model(const train_request& asked);

} // namespace ingrain::cli
