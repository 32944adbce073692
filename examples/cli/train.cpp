#include "language/train.hpp"
#include "commands.hpp"
#include "executor_flags.hpp"
#include "prebuilt_engine.hpp"
#include "trainer/flags.hpp"
#include "trainer/training.hpp"

#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {

namespace {

int train_model_file(const train_request& request) {
    training_job job(request,
                     [&](const import_options& chosen) { return prebuilt::try_read_model(request.model, chosen); });
    return train(job, prebuilt_engine);
}

} // namespace

void add_train(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    CLI::App& command = *program.add_subcommand("train", "Train a model, and write it back or write its adapter");
    command
        .add_option("model", request->model, "A .tflite, .circle or .onnx file, an nnpackage, or a Hugging Face folder")
        ->required();
    add_training_flags(command, *request);
    command.option_defaults()->group("Training");
    add_budget_flag(command, request->memory_budget);
    add_language_flags(command, request->language);
    refuse_compiler_flags(command);
    command.callback([request, &command] {
        const int ending = is_for_language_model(command, request->model) ? train_language_model(*request)
                                                                          : train_model_file(*request);
        if (ending != 0) throw CLI::RuntimeError(ending);
    });
}

} // namespace ingrain::cli
