#include "toolchain.hpp"

#include "configuration.hpp"
#include "process.hpp"
#include "trainer/whole_files.hpp"

#include <fstream>
#include <iostream>
#include <set>

namespace ingrain::cli {
namespace {

namespace fs = std::filesystem;

#if defined(__x86_64__) || defined(__i386__)
constexpr const char* native_flag = "-march=native";
#else
constexpr const char* native_flag = "-mcpu=native";
#endif

std::string variable(const char* label) {
    const char* const value = std::getenv(label);
    return value != nullptr ? value : "";
}

std::string digest(std::string_view content) { return std::to_string(std::hash<std::string_view>{}(content)); }

struct sources {
    fs::path library; ///< Holds ingrain/.
    fs::path program; ///< Holds trainer/.
};

/// Those that were installed with this program, wherever its prefix has moved to, or else those it was built from.
sources find_sources() {
    std::error_code unknown;
    const fs::path here = fs::read_symlink("/proc/self/exe", unknown).parent_path();
    const auto beside = [&](const fs::path& installed) {
        return (here / installed.lexically_relative(INGRAIN_BIN_FOLDER)).lexically_normal();
    };
    const sources installed{beside(INGRAIN_INCLUDE_FOLDER), beside(INGRAIN_DATA_FOLDER)};
    for (const sources& each :
         {installed, sources{fs::path(INGRAIN_CHECKOUT) / "include", fs::path(INGRAIN_CHECKOUT) / "examples/cli"}})
        if (fs::exists(each.library / "ingrain/ingrain.hpp", unknown) && fs::exists(each.program / "trainer", unknown))
            return each;
    refuse("ingrain's headers are not in ", installed.library.string(), " and ", installed.program.string(),
           "; install it again");
}

std::string digest_of_folder(const fs::path& folder) {
    std::string digests;
    for (const fs::path& each : std::set<fs::path>(fs::recursive_directory_iterator(folder), {}))
        if (fs::is_regular_file(each)) digests += digest(content_of(each));
    return digest(digests);
}

/// A home folder may be shared by machines with different instructions.
std::string describe_processor() {
    std::ifstream about("/proc/cpuinfo");
    std::string described;
    for (std::string line; std::getline(about, line) && !line.empty();)
        for (const std::string_view key : {"model name", "flags", "Features", "CPU part", "isa"})
            if (line.starts_with(key)) described += line;
    return described;
}

fs::path make_cache_folder() {
    fs::path folder = variable("INGRAIN_CACHE");
    if (const fs::path caches = variable("XDG_CACHE_HOME"); folder.empty() && caches.is_absolute())
        folder = caches / "ingrain";
    if (const fs::path home = variable("HOME"); folder.empty() && !home.empty()) folder = home / ".cache/ingrain";
    if (folder.empty()) refuse("there is no home folder; set INGRAIN_CACHE to a folder for compiled models");
    std::error_code problem;
    if (fs::create_directories(folder, problem)) fs::permissions(folder, fs::perms::owner_all, problem);
    if (problem)
        refuse(folder.string(), ": cannot make it: ", problem.message(),
               "; set INGRAIN_CACHE to a folder for compiled models");
    return fs::absolute(folder);
}

/// The first lines that matter of a compiler's output.
std::string gist_of(const std::string& output) {
    std::string gist;
    for (const std::string& line : split_at('\n', output))
        if (gist.size() < 400 && (line.find("error") != std::string::npos || line.find("ld:") != std::string::npos))
            gist += "\n  " + line.substr(0, 400);
    return gist;
}

} // namespace

toolchain::toolchain(const compiler_request& request) : flags_{"-std=c++20", "-O2", "-pthread"} {
    const std::string named = !request.compiler.empty()  ? request.compiler
                              : !variable("CXX").empty() ? variable("CXX")
                                                         : "c++";
    // A path may have spaces in it, and so may a command such as "ccache g++".
    compiler_ = find_program(named).empty() ? split_at(' ', named) : std::vector{named};
    if (compiler_.empty() || (compiler_[0] = find_program(compiler_[0])).empty())
        refuse("there is no compiler '", named, "'; install g++ or clang++, or name one with --cxx or CXX");
    if (request.for_this_cpu) flags_.emplace_back(native_flag);
    std::ranges::copy(split_at(' ', request.flags), std::back_inserter(flags_));

    const sources found = find_sources();
    // After the compiler's own folders, which for a cross-compiler hold another C library than /usr/include does.
    const bool among_the_systems = found.library == "/usr/include";
    include_flags_ = {among_the_systems ? "-idirafter" : "-I", found.library, "-I", found.program};
    for (const std::string& folder : split_at(':', INGRAIN_LIBRARY_FOLDERS))
        include_flags_.insert(include_flags_.end(), {"-idirafter", folder});

    identity_ = digest_of_folder(found.library / "ingrain") + digest_of_folder(found.program / "trainer") +
                digest(content_of(found.program / "import_flags.hpp")) + describe_processor();
    for (const std::string& word : compiler_) {
        identity_ += '\n' + word;
        if (const std::string path = find_program(word); !path.empty())
            identity_ += ' ' + std::to_string(fs::file_size(path)) + ' ' +
                         std::to_string(fs::last_write_time(path).time_since_epoch().count());
    }
    for (const std::string& flag : flags_) identity_ += '\n' + flag;
    cache_ = make_cache_folder();
}

fs::path toolchain::compile(const std::string& source, const std::vector<std::string>& flags,
                            std::string_view what) const {
    std::string key = identity_;
    for (const std::string& flag : flags) key += '\n' + flag;
    const fs::path stem = cache_ / digest(key + source);
    const fs::path code = fs::path(stem) += ".cpp", log = fs::path(stem) += ".log";
    const fs::path fresh = fs::path(stem) += "." + std::to_string(::getpid());
    fs::path product = fs::path(stem) += ".out";
    if (fs::exists(product) && fs::exists(code) && content_of(code) == source) return product;

    std::cerr << "ingrain: compiling " + std::string(what) + " with " + compiler_[0] + "; it is kept for next time\n";
    fs::remove(product);
    replace_file(code, source).check();
    std::vector<std::string> arguments = command(code, flags, fresh);
    arguments.push_back(higher_limit());
    const finished_process run = run_process(arguments);
    // Another run may be making the same, so it appears under its name only when it is whole.
    const status stored =
        run.succeeded ? replace_file(product, content_of(fresh), {.mode = 0777}) : replace_file(log, run.output);
    fs::remove(fresh);
    stored.check();
    if (!run.succeeded)
        refuse(compiler_[0], " could not compile ", what, "; all that it said is in ", log.string(),
               gist_of(run.output));
    return product;
}

bool toolchain::links(const std::vector<std::string>& flags) const {
    const fs::path code = cache_ / "empty.cpp", product = cache_ / ("empty." + std::to_string(::getpid()));
    replace_file(code, "int main() {}\n").check();
    const bool linked = run_process(command(code, flags, product)).succeeded;
    fs::remove(product);
    return linked;
}

fs::path toolchain::keep(std::string_view content) const {
    fs::path path = cache_ / (digest(content) + ".model");
    replace_file(path, content).check();
    return path;
}

std::vector<std::string> toolchain::command(const fs::path& source, const std::vector<std::string>& flags,
                                            const fs::path& product) const {
    std::vector<std::string> all = compiler_;
    for (const std::vector<std::string>& part : {include_flags_, {source, "-o", product}, flags_, flags})
        all.insert(all.end(), part.begin(), part.end());
    return all;
}

/// A file may hold a larger model than a compiler plans for by default.
std::string toolchain::higher_limit() const {
    std::vector<std::string> question = compiler_;
    question.emplace_back("--version");
    return run_process(question).output.find("clang") != std::string::npos ? "-fconstexpr-steps=1000000000"
                                                                           : "-fconstexpr-ops-limit=4000000000";
}

} // namespace ingrain::cli
