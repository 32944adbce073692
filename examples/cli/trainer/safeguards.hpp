/// What keeps a run from losing files: checks before it starts, and an orderly end after a signal.
#pragma once

#include <span>
#include <string>

namespace ingrain::cli {

/// Refuses a path that cannot be written, or that is one of `sources`.
void require_destination(const std::string& path, std::span<const std::string> sources);

/// From now on, Ctrl-C and SIGTERM only set stop_status().
void catch_stop_signals();

/// 0, or the exit status for the signal that has come.
int stop_status();

} // namespace ingrain::cli
