/// Times one workload's training step: taking the batch, forward, loss, backward and update.
#include "timing.hpp"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <fstream>
#include <iostream>
#include <stdexcept>

namespace {

using benchmarks::time_steps, benchmarks::timing;

benchmarks::training start_training(const benchmarks::builds& builds, int budget_mib, int threads) {
    if (builds.contains(budget_mib)) return builds.at(budget_mib)(threads);
    if (builds.empty()) throw std::invalid_argument("this workload runs only with --executor runtime");
    std::string known = "0 (none)";
    for (const auto& build : builds)
        if (build.first != 0) known += ", " + std::to_string(build.first);
    throw std::invalid_argument("a memory budget is fixed at compile time, and this workload has " + known +
                                "; or use --executor runtime");
}

/// getrusage would give at least the peak of the process that started this one.
long peak_rss_bytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    long kibibytes = 0;
    status >> kibibytes;
    return kibibytes * 1024;
}

void print_names() {
    for (const auto& entry : benchmarks::registry()) std::cout << entry.first << '\n';
    throw CLI::Success();
}

} // namespace

int main(int argc, char** argv) {
    std::string name, executor, weights, arithmetic;
    int threads = 1, steps = 5, budget_mib = 0;
    double seconds = 2;
    bool json = false, profile = false;

    CLI::App app("Prints the median, the 99.9th percentile and the worst time of a training step on random data.");
    app.add_flag_callback("--list", print_names, "Name the workloads and exit");
    app.add_option("--workload", name, "The model to train")->required()->check(CLI::IsMember(&benchmarks::registry()));
    app.add_option("--executor", executor,
                   "Which one runs it; by default compiled, where that has the workload and budget")
        ->check(CLI::IsMember({"compiled", "runtime"}));
    app.add_option("--threads", threads, "Threads to offer it")->check(CLI::Range(1, 1024))->capture_default_str();
    app.add_option("--seconds", seconds, "Least time to measure")->check(CLI::Range(0.0, 1e5))->capture_default_str();
    app.add_option("--steps", steps, "Fewest steps to measure")->check(CLI::Range(1, 1 << 30))->capture_default_str();
    app.add_option("--memory-budget-mib", budget_mib, "Any with runtime; compiled has only 100 for mobilenetv2");
    app.add_option("--weights", weights, "Quantises those of smollm2")->check(CLI::IsMember({"int8", "int4"}));
    app.add_option("--arithmetic", arithmetic, "For products with those")->check(CLI::IsMember({"float32", "integer"}));
    app.add_flag("--profile", profile, "Print each kernel's time; compiled needs a build with -Dprofile=true");
    app.add_flag("--json", json, "Print one line of JSON")->excludes("--profile");
    CLI11_PARSE(app, argc, argv);
    if (executor.empty()) executor = benchmarks::registry().at(name).contains(budget_mib) ? "compiled" : "runtime";

    try {
        const bool language = name == "smollm2" && executor == "runtime";
        if (!language && !(weights + arithmetic).empty())
            throw std::invalid_argument("--weights and --arithmetic are only for smollm2");
        const benchmarks::training training =
            language ? benchmarks::start_smollm2(budget_mib, threads, profile, weights, arithmetic == "integer")
            : executor == "runtime" ? benchmarks::start_at_run_time(name, budget_mib, threads, profile)
                                    : start_training(benchmarks::registry().at(name), budget_mib, threads);
        if (profile && !training.profile) throw std::invalid_argument("--profile needs a build with -Dprofile=true");
        const double first_loss = training.step();
        time_steps(training, 2, seconds / 5); // Warms the caches and lets the clock speed settle.
        const timing measured = time_steps(training, static_cast<std::size_t>(steps), seconds);

        if (json)
            std::cout << nlohmann::ordered_json{{"workload", name},
                                                {"executor", executor},
                                                {"threads", threads},
                                                {"ms", measured.median()},
                                                {"ms_99_9", measured.tail()},
                                                {"ms_worst", measured.worst()},
                                                {"params", training.parameters},
                                                {"memory_bytes", training.memory_bytes},
                                                {"peak_rss_bytes", peak_rss_bytes()},
                                                {"first_loss", first_loss},
                                                {"last_loss", measured.last_loss}}
                      << '\n';
        else
            std::cout << name << ": " << measured.median() << " ms a step, the median of "
                      << measured.milliseconds.size() << ", on " << training.threads << " of " << threads
                      << " threads\n"
                      << "99.9th percentile " << measured.tail() << " ms, worst " << measured.worst() << " ms\n"
                      << training.parameters << " parameters, " << training.memory_bytes << " bytes ("
                      << peak_rss_bytes() << " resident at the peak), loss " << first_loss << " to "
                      << measured.last_loss << '\n';
        if (profile) std::cout << training.profile();
    } catch (const std::exception& error) {
        std::cerr << name << ": " << error.what() << '\n';
        return 1;
    }
}
