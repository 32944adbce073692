/// What keeps a run from losing files: checks before it starts, and an orderly end after a signal.
#pragma once

#include "request.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

std::vector<std::string> files_of(const train_request& request);

/// Refuses an output that is another output or an input.
void check_distinct(std::span<const std::string> outputs, std::span<const std::string> inputs);

/// Also one that cannot be written.
void check_outputs(std::span<const std::string> outputs, std::span<const std::string> inputs);

/// The model's files are inputs too.
void check_outputs(std::span<const std::string> outputs, const model_file& model,
                   std::span<const std::string> inputs = {});

/// The same for all that a training run writes, where an export may replace the model. Calls keep_private().
void check_destinations(const train_request& request, const model_file& model);

/// The same for the history and the curve.
void check_reports(const train_request& request, std::vector<std::string> inputs);

/// From now on, new files are closed to those who cannot read the model, whose copies have these rights.
void keep_private(const file_rights& rights);

/// The standard output, unless the model is exported there.
std::FILE* progress_stream(const train_request& request);

/// Calls `save` until it succeeds: with the run's checkpoint, then with unused names beside its export, in the current
/// folder and in the temporary one. Returns that path.
result<std::string> save_somewhere(const train_request& request, const std::function<status(const std::string&)>& save);

/// Call it first. From then on, a write to a closed pipe or past a limit on the size of files fails and does not end
/// the process, and no file can take the place of a standard stream that is closed.
void guard_streams();

/// Whether all that was printed has been written, or has no reader any more.
bool output_is_whole();

/// From now on, Ctrl-C and the other signals that ask a process to end only set stop_status().
void catch_stop_signals();

/// 0, or the exit status for the signal that has come.
int stop_status();

} // namespace ingrain::cli
