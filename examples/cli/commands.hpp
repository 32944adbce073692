/// The subcommands of the `ingrain` program. Each has a file of its own, and a callback that throws if it fails.
#pragma once

#include <CLI/CLI.hpp>

namespace ingrain::cli {

void add_inspect(CLI::App& program);
void add_import(CLI::App& program);
void add_train(CLI::App& program);
void add_predict(CLI::App& program);
void add_tokenize(CLI::App& program);
void add_evaluate(CLI::App& program);
void add_generate(CLI::App& program);
void add_build(CLI::App& program);

} // namespace ingrain::cli
