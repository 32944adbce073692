/// Times a training step of a model that is not a workload, on the run-time executor. benchmarks/sweep runs it.
#include "runtime_training.hpp"
#include "timing.hpp"

#include <dscnn.hpp>
#include <resnet18.hpp>
#include <resnet8.hpp>
#include <transformer.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <iostream>

namespace {

void odd_dense(ig::graph& g) {
    auto x = g.input("features", {ig::batch, 301});
    for (const int units : {173, 67}) x = ig::relu(ig::dense(x, {"hidden", units}, {.units = units}));
    g.output("logits", ig::dense(x, "head", {.units = 10}));
}

/// comparison/torch_models.py has the same.
const std::map<std::string, void (*)(ig::graph&)> models{
    {"odd-dense", odd_dense},
    {"odd-dscnn", workloads::dscnn_of<49, 53, 4>::build},
    {"odd-resnet8", workloads::resnet8_of<32, 19, 3>::build},
    {"odd-transformer", workloads::transformer_of<251, 50, 116, 2>::build},
    {"resnet18", workloads::resnet18::build}};

} // namespace

int main(int argc, char** argv) {
    std::string name, path;
    int batch = 1, threads = 1;
    double seconds = 1;

    CLI::App app("Prints a line of JSON with the median time of a training step on random data.");
    CLI::App* const source = app.add_option_group("What to train")->require_option(1);
    source->add_option("--model", name, "One that is built in")->check(CLI::IsMember(&models));
    source->add_option("--file", path, "A model file, which trains with a squared error")->check(CLI::ExistingPath);
    app.add_option("--batch", batch, "Samples in a step")->check(CLI::Range(1, 1 << 20))->capture_default_str();
    app.add_option("--threads", threads, "Threads to offer it")->check(CLI::Range(1, 1024))->capture_default_str();
    app.add_option("--seconds", seconds, "Least time to measure")->check(CLI::Range(0.0, 1e5))->capture_default_str();
    CLI11_PARSE(app, argc, argv);

    try {
        using trainer = benchmarks::runtime_trainer;
        trainer::settings_type settings{
            .loss = ig::cross_entropy{}, .options = {.batch = batch}, .seed = 1, .threads = threads};
        if (!path.empty()) settings.loss = ig::mse{};
        const auto model = path.empty() ? std::make_shared<trainer>(models.at(name), settings)
                                        : std::make_shared<trainer>(ig::prebuilt::read_model(path), settings);
        ig::isize flops = 0;
        for (const ig::plan::step& step : model->plan().steps()) flops += step.repeats ? 0 : step.flops;

        // A file does not say how many tokens it knows, but it knows two.
        const benchmarks::training training = benchmarks::on_random_batch(model, path.empty() ? 0 : 2);
        benchmarks::time_steps(training, 3, seconds / 5);
        std::cout << nlohmann::ordered_json{{"ms", benchmarks::time_steps(training, 5, seconds).median()},
                                            {"params", training.parameters},
                                            {"mflop", static_cast<double>(flops) / 1e6}}
                  << '\n';
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
