#include "safeguards.hpp"

#include "destination.hpp"
#include "formats.hpp"

#include <poll.h>

#include <csignal>
#include <iostream>

namespace ingrain::cli {
namespace {

std::atomic<int> caught_signal{0};

/// The files that a command has a use for.
class files_in_use {
public:
    void keep(std::span<const std::string> paths) { paths_.insert(paths_.end(), paths.begin(), paths.end()); }

    /// Refuses a path that is in use. Any number may go to a terminal or to /dev/null.
    void require_free(const std::string& path) const {
        if (std::error_code unread; std::filesystem::is_character_file(path, unread)) return;
        for (const std::string& each : paths_)
            if (same_file(path, each))
                refuse(path, ": it is given for two purposes, and one would destroy the other",
                       each == path ? "" : "; it is also " + each);
        if (!is_stream(path) && (same_file(path, "/dev/stdout") || same_file(path, "/dev/stderr")))
            refuse(path, ": what is printed goes there too, and would be lost; give /dev/stdout to add to it");
    }

private:
    std::vector<std::string> paths_;
};

void require_writable(const std::string& path) {
    // Opening a pipe would be noticed at its other end.
    if (std::error_code unread; !std::filesystem::is_fifo(path, unread)) output_file(path).state().check();
}

std::vector<std::string> exports_of(const train_request& request) {
    std::vector<std::string> paths{request.target, request.onert.export_circle, request.onert.export_circleplus};
    std::erase(paths, "");
    return paths;
}

bool joins_output(const std::string& path) {
    std::error_code unread;
    return same_file(path, "/dev/stdout") && !std::filesystem::is_character_file(path, unread);
}

/// A name after `stem` that nothing has, and that the run has no other use for.
std::string unused_checkpoint(const std::string& stem, const train_request& request) {
    std::vector<std::string> outputs = exports_of(request);
    outputs.insert(outputs.end(), {request.history, request.curve});
    for (int count = 1;; ++count) {
        std::string path = stem + (count == 1 ? "" : "." + std::to_string(count)) + ".checkpoint";
        if (std::error_code unread; !std::filesystem::exists(std::filesystem::symlink_status(path, unread)) &&
                                    std::ranges::none_of(outputs, std::bind_front(same_file, path)))
            return path;
    }
}

/// Checks an export, and returns the files that are its own.
std::vector<std::string> check_export(const std::string& path, const train_request& request, const model_file& model) {
    const std::string extension = std::filesystem::path(lower_case(path)).extension();
    if ((extension == ".tflite" || extension == ".circle" || extension == ".onnx") &&
        extension.substr(1) != model.format())
        refuse(path, ": the model is a .", model.format(), " file, and is exported as one");
    if (request.json && joins_output(path)) refuse(path, ": --json prints there too, and would spoil the model");
    const destination place(request.model, path);
    if (place.will_hold(request.saved_checkpoint()))
        refuse(request.saved_checkpoint(), ": ", path,
               " must be empty to become an nnpackage; put the checkpoint elsewhere");
    for (const std::string& each : place.check(model)) require_writable(each);
    return place.files(model);
}

void handle(int number, void (*handler)(int), int flags = 0) {
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART | flags;
    ::sigaction(number, &action, nullptr);
}

bool is_default(int number) {
    struct sigaction action = {};
    return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

} // namespace

std::vector<std::string> files_of(const train_request& request) {
    const data_request& data = request.data;
    std::vector<std::string> paths{data.raw_inputs, data.raw_expected, request.named.tokenizer};
    for (const auto* more : {&data.inputs, &data.expected}) paths.insert(paths.end(), more->begin(), more->end());
    return paths;
}

void check_distinct(std::span<const std::string> outputs, std::span<const std::string> inputs) {
    files_in_use used;
    used.keep(inputs);
    for (const std::string& path : outputs) {
        used.require_free(path);
        used.keep({&path, 1});
    }
}

void check_outputs(std::span<const std::string> outputs, std::span<const std::string> inputs) {
    check_distinct(outputs, inputs);
    std::ranges::for_each(outputs, require_writable);
}

void check_outputs(std::span<const std::string> outputs, const model_file& model, std::span<const std::string> inputs) {
    std::vector<std::string> all = model.files();
    all.insert(all.begin(), inputs.begin(), inputs.end());
    check_outputs(outputs, all);
}

void check_destinations(const train_request& request, const model_file& model) {
    keep_private(rights_of_copies(model));
    std::vector<std::string> kept = files_of(request);
    if (const std::string& saved = request.saved_checkpoint(); !saved.empty()) check_outputs({&saved, 1}, model, kept);
    kept.insert(kept.end(), {request.checkpoint, request.saved_checkpoint()});

    // An export may replace the model, and two exports may be one.
    std::vector<std::string> exported;
    for (const std::string& path : exports_of(request)) {
        const std::vector<std::string> files = check_export(path, request, model);
        if (std::ranges::any_of(exported, std::bind_front(same_file, files.front()))) continue;
        files_in_use used;
        used.keep(kept);
        for (const std::string& each : files) used.require_free(each);
        kept.insert(kept.end(), files.begin(), files.end());
        exported.push_back(files.front());
    }

    std::ranges::copy(model.files(), std::back_inserter(kept));
    check_reports(request, std::move(kept));
}

void check_reports(const train_request& request, std::vector<std::string> inputs) {
    // These are text, so they may follow each other in a stream.
    for (const std::string& path : {request.history, request.curve}) {
        if (path.empty()) continue;
        check_outputs({&path, 1}, inputs);
        if (!is_stream(path)) inputs.push_back(path);
    }
    require_named_as(request.history, "--history", ".csv");
    require_named_as(request.curve, "--curve", ".svg");
}

void keep_private(const file_rights& rights) {
    const mode_t allowed = rights.mode_in(".");
    const mode_t closed = ((allowed & S_IRGRP) == 0 ? 070U : 0U) | ((allowed & S_IROTH) == 0 ? 07U : 0U);
    ::umask(::umask(077) | closed);
}

std::FILE* progress_stream(const train_request& request) {
    return std::ranges::any_of(exports_of(request), joins_output) ? stderr : stdout;
}

result<std::string> save_somewhere(const train_request& request,
                                   const std::function<status(const std::string&)>& save) {
    std::vector<std::string> paths;
    if (!request.saved_checkpoint().empty()) paths.push_back(request.saved_checkpoint());
    for (const std::string& each : exports_of(request))
        if (!is_stream(each))
            paths.push_back(unused_checkpoint(each.substr(0, each.find_last_not_of('/') + 1), request));
    std::error_code unread;
    paths.push_back(unused_checkpoint("ingrain", request));
    paths.push_back(unused_checkpoint(std::filesystem::temp_directory_path(unread) / "ingrain", request));
    status first;
    for (const std::string& path : paths) {
        // Others can look into the temporary folder.
        const mode_t mask = ::umask(077);
        if (&path != &paths.back()) ::umask(mask);
        const status saved = save(path);
        ::umask(mask);
        if (saved) return path;
        if (first) first = saved;
    }
    return first;
}

void guard_streams() {
    // Unlike SIG_IGN, a handler is not handed down to the compiler.
    for (const int number : {SIGPIPE, SIGXFSZ}) handle(number, [](int /*caught*/) {});
    // Each gets the lowest free number. Writing to it fails, as it did.
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
}

bool output_is_whole() {
    if (std::cout.flush()) return true;
    pollfd output{STDOUT_FILENO, POLLOUT, 0};
    return ::poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

void catch_stop_signals() {
    const auto note = [](int caught) { caught_signal = caught; };
    for (const int number : {SIGINT, SIGTERM}) handle(number, note);
    // Under nohup these may be ignored, and stay so. Schedulers send the last four as a warning.
    for (const int number : {SIGHUP, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2})
        if (is_default(number)) handle(number, note);
    // A second one ends a run that is stuck.
    if (is_default(SIGQUIT)) handle(SIGQUIT, note, static_cast<int>(SA_RESETHAND));
}

int stop_status() { return caught_signal == 0 ? 0 : 128 + caught_signal; }

} // namespace ingrain::cli
