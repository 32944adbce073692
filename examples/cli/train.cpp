#include "language/train.hpp"
#include "commands.hpp"
#include "executor_flags.hpp"
#include "named/given_data.hpp"
#include "named/train.hpp"
#include "prebuilt_engine.hpp"
#include "trainer/flags.hpp"
#include "trainer/training.hpp"

#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {

namespace {

int train_model_file(train_request request) {
    std::optional<earlier_run> earlier = take_up_checkpoint(request);
    if (request.model.empty()) {
        if (!is_one_table(request.data) && !request.data.inputs.empty() &&
            std::filesystem::exists(request.data.inputs[0]))
            refuse("name the model to train; only a table in CSV or JSONL gets one of its own");
        return train_on_named_data(request, std::move(earlier), std::nullopt);
    }
    const model_source source = [path = request.model](const import_options& chosen) {
        return prebuilt::try_read_model(path, chosen);
    };
    // Only for a table can the model's notes decide, so arrays have it read once.
    if (is_one_table(request.data) || is_named_data(request, nullptr)) {
        const import_options& given = request.import;
        result<model_file> model =
            source({.shapes = given.shapes, .max_trips = given.max_trips, .rules_version = given.rules_version});
        if (is_named_data(request, model ? &model.value() : nullptr))
            return train_on_named_data(request, std::move(earlier), std::move(model).value());
    }
    training_job job(request, std::move(earlier), shaped_by(source, request.data));
    if (model_metadata& metadata = job.model.metadata(); metadata.notes.contains(note::targets)) {
        job.request.data = with_noted_scale(job.request.data, job.model);
        note_scale(metadata, job.request.data.input_scale);
        // The names were those of the old head.
        if (job.request.import.classes > 0) metadata.notes.erase(note::targets);
    }
    return train(job, prebuilt_engine);
}

} // namespace

void add_train(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    CLI::App& command = *program.add_subcommand("train", "Train a model, and write it back or write its adapter");
    command.add_option(
        "model", request->model,
        "A .tflite, .circle, .onnx or .gguf file, an nnpackage, or a Hugging Face folder. Without one, a table gets an MLP");
    add_training_flags(command, *request);
    command.option_defaults()->group("Training");
    add_budget_flag(command, request->memory_budget);
    add_named_flags(command, request->named, true);
    add_language_flags(command, request->language);
    refuse_compiler_flags(command);
    command.callback([request, &command] {
        const int ending = is_for_language_model(command, request->model) ? train_language_model(*request)
                                                                          : train_model_file(*request);
        if (ending != 0) throw CLI::RuntimeError(ending);
    });
}

} // namespace ingrain::cli
