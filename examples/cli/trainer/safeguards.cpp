#include "safeguards.hpp"

#include "request.hpp"

#include <ingrain/io/output_file.hpp>

#include <csignal>

namespace ingrain::cli {
namespace {

std::atomic<int> caught_signal{0};

} // namespace

void require_destination(const std::string& path, std::span<const std::string> sources) {
    // Past a limit on the size of files, a write should fail with a message and not end the process.
    std::signal(SIGXFSZ, SIG_IGN);
    std::error_code unknown;
    const auto resolved = [&](const std::string& each) {
        return std::filesystem::weakly_canonical(std::filesystem::absolute(each), unknown);
    };
    for (const std::string& source : sources)
        if (!source.empty() && resolved(source) == resolved(path))
            refuse(path, ": it is given for two purposes, and one would destroy the other");
    // Opening a pipe would be noticed at its other end.
    if (!std::filesystem::is_fifo(path, unknown)) detail::output_file(path).state().check();
}

void catch_stop_signals() {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int caught) { caught_signal = caught; });
}

int stop_status() { return caught_signal == 0 ? 0 : 128 + caught_signal; }

} // namespace ingrain::cli
