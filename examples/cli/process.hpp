/// Runs another program, with no shell in between.
#pragma once

#include <string>
#include <vector>

namespace ingrain::cli {

struct finished_process {
    bool succeeded = false;
    std::string output; ///< Its standard output and standard error together.
};

/// The first argument is the program's path.
finished_process run_process(std::vector<std::string> arguments);

/// Looks along $PATH for a name without a slash. Empty if there is no such program.
std::string find_program(const std::string& name);

/// The parts that are not empty.
std::vector<std::string> split_at(char separator, const std::string& joined);

} // namespace ingrain::cli
