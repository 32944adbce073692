#include "commands.hpp"
#include "engines.hpp"
#include "reading.hpp"
#include "trainer/flags.hpp"
#include "trainer/training.hpp"

namespace ingrain::cli {

void add_train(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    const auto compiler = std::make_shared<compiler_request>();
    CLI::App& command = *program.add_subcommand("train", "Train a model file, and write it back with its new weights");
    command.add_option("model", request->model, "A .tflite, .circle or .onnx file, or an nnpackage")->required();
    add_training_flags(command, *request);
    add_compiler_flags(command, *compiler);
    add_budget_flag(command, *request);
    command.callback([=] {
        training_job job(*request, std::bind_front(try_open_model, request->model));
        if (const int ending = train(job, [&] { return compile_trainer(job, *compiler); }); ending != 0)
            throw CLI::RuntimeError(ending);
    });
}

} // namespace ingrain::cli
