#include "process.hpp"

#include "trainer/request.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <sstream>

namespace ingrain::cli {

finished_process run_process(std::vector<std::string> arguments) {
    int ends[2]{};
    if (::pipe2(ends, O_CLOEXEC) != 0) refuse("cannot start ", arguments[0], ": ", std::strerror(errno));
    const auto [reading, writing] = ends;
    const std::unique_ptr<const int, void (*)(const int*)> closer(ends, [](const int* end) { ::close(*end); });

    std::vector<char*> pointers;
    for (std::string& each : arguments) pointers.push_back(each.data());
    pointers.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&actions, writing, stream);
    pid_t child = 0;
    const int problem = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    ::close(writing);
    if (problem != 0) refuse("cannot start ", arguments[0], ": ", std::strerror(problem));

    finished_process finished;
    char piece[4096];
    for (ssize_t got = 0; (got = ::read(reading, piece, sizeof piece)) > 0;)
        finished.output.append(piece, static_cast<std::size_t>(got));
    int ending = 0;
    finished.succeeded = ::waitpid(child, &ending, 0) == child && ending == 0;
    if (WIFSIGNALED(ending))
        finished.output += "error: it was ended by signal " + std::to_string(WTERMSIG(ending)) + '\n';
    return finished;
}

std::string find_program(const std::string& name) {
    const auto runs = [](const std::string& path) {
        return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path);
    };
    if (name.find('/') != std::string::npos) return runs(name) ? name : "";
    const char* const folders = std::getenv("PATH");
    for (const std::string& folder : split_at(':', folders != nullptr ? folders : "/usr/bin:/bin"))
        if (runs(folder + '/' + name)) return folder + '/' + name;
    return "";
}

std::vector<std::string> split_at(char separator, const std::string& joined) {
    std::vector<std::string> parts;
    std::istringstream rest(joined);
    for (std::string part; std::getline(rest, part, separator);)
        if (!part.empty()) parts.push_back(part);
    return parts;
}

} // namespace ingrain::cli
