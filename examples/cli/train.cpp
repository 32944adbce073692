#include "commands.hpp"
#include "executor_flags.hpp"
#include "prebuilt_engine.hpp"
#include "trainer/flags.hpp"
#include "trainer/training.hpp"

#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {

void add_train(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    CLI::App& command = *program.add_subcommand("train", "Train a model file, and write it back with its new weights");
    command.add_option("model", request->model, "A .tflite, .circle or .onnx file, or an nnpackage")->required();
    add_training_flags(command, *request);
    command.option_defaults()->group("Training");
    add_budget_flag(command, request->memory_budget);
    refuse_compiler_flags(command);
    command.callback([request] {
        training_job job(
            *request, [&](const import_options& chosen) { return prebuilt::try_read_model(request->model, chosen); });
        if (const int ending = train(job, prebuilt_engine); ending != 0) throw CLI::RuntimeError(ending);
    });
}

} // namespace ingrain::cli
