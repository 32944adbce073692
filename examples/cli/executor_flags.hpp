/// The flags about how a model is run, which a standalone trainer lacks.
#pragma once

#include "trainer/request.hpp"

#include <CLI/CLI.hpp>

namespace ingrain::cli {

inline void add_budget_flag(CLI::App& command, std::uint64_t& bytes) {
    command.add_option("--memory-budget", bytes, "The most memory for training, such as 180MiB; it costs time")
        ->transform(CLI::AsSizeValue(true));
}

/// For a command that took these in an earlier release.
inline void refuse_compiler_flags(CLI::App& command) {
    for (const char* flag : {"--cxx", "--cxxflags"})
        command.add_option(flag)->group("")->each([flag, verb = command.get_name()](const std::string& /*given*/) {
            refuse(flag, ": `ingrain ", verb, "` needs no compiler, so leave it out; it is for `ingrain build`");
        });
}

} // namespace ingrain::cli
