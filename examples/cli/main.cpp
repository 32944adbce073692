#include "commands.hpp"
#include "configuration.hpp"
#include "trainer/flags.hpp"
#include "trainer/safeguards.hpp"

#include <iostream>

int main(int argc, char** argv) {
    ingrain::cli::guard_streams();
    try {
        CLI::App program("Fine-tunes .tflite, .circle and .onnx files, and language models.", "ingrain");
        program.set_version_flag("--version", INGRAIN_VERSION);
        program.require_subcommand(1);
        ingrain::cli::add_inspect(program);
        ingrain::cli::add_import(program);
        ingrain::cli::add_train(program);
        ingrain::cli::add_predict(program);
        ingrain::cli::add_tokenize(program);
        ingrain::cli::add_evaluate(program);
        ingrain::cli::add_generate(program);
        ingrain::cli::add_build(program);
        try {
            program.parse(ingrain::cli::arguments_of(argc, argv));
        } catch (const CLI::ParseError& ending) {
            return program.exit(ending);
        }
    } catch (const std::exception& problem) {
        std::cerr << "ingrain: " << problem.what() << '\n';
        return 1;
    }
    if (ingrain::cli::output_is_whole()) return 0;
    std::cerr << "ingrain: cannot write to the standard output\n";
    return 1;
}
