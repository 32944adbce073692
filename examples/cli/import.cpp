#include "commands.hpp"
#include "import_flags.hpp"
#include "trainer/safeguards.hpp"
#include "trainer/whole_files.hpp"

#include <ingrain/io/model_copies.hpp>
#include <ingrain/prebuilt.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

struct import_request {
    std::string model;
    std::string output;
    std::string type = "model";
    bool embed = false;
    import_options options;
};

void write_header(const import_request& request) {
    const model_file file = prebuilt::read_model(request.model, request.options);
    const std::string header = request.embed ? header_with_weights(file, request.type) : file.header(request.type);
    if (request.output.empty()) {
        std::cout << header;
        return;
    }
    check_outputs({&request.output, 1}, file);
    if (request.embed) keep_private(rights_of_copies(file));
    replace_file(request.output, header).check();
}

} // namespace

void add_import(CLI::App& program) {
    const auto request = std::make_shared<import_request>();
    CLI::App& command = *program.add_subcommand("import", "Writes a model file's graph as a C++ header");
    command.add_option("model", request->model, "A .tflite, .circle or .onnx file, or an nnpackage folder")->required();
    command.add_option("-o,--output", request->output, "The header; the standard output if not given");
    command.add_option("--name", request->type, "Of the model's struct")->capture_default_str();
    command.add_flag("--logits", request->options.logits, "Leaves out a softmax, log-softmax or sigmoid at the end");
    command.add_flag("--embed", request->embed, "Puts the weights in the header too");
    add_import_flags(command, request->options);
    command.callback([request] { write_header(*request); });
}

} // namespace ingrain::cli
