#include "commands.hpp"
#include "executor_flags.hpp"
#include "prebuilt_engine.hpp"
#include "toolchain.hpp"
#include "trainer/flags.hpp"
#include "trainer/safeguards.hpp"
#include "trainer/whole_files.hpp"

#include <ingrain/io/model_copies.hpp>
#include <ingrain/prebuilt.hpp>

#include <future>
#include <iostream>
#include <sstream>

namespace ingrain::cli {
namespace {

struct build_request {
    train_request training;
    compiler_request compiler;
    std::string target;
    bool dynamic = false;
};

/// All of a standalone trainer that is the same for every model.
constexpr const char* runtime_source = R"(#include <trainer/data.cpp>
#include <trainer/dynamic_axes.cpp>
#include <trainer/flags.cpp>
#include <trainer/formats.cpp>
#include <trainer/job.cpp>
#include <trainer/resume.cpp>
#include <trainer/safeguards.cpp>
#include <trainer/standalone.cpp>
#include <trainer/step_limit.cpp>
#include <trainer/training.cpp>
)";

/// A string literal for C++ or for the assembler. Whatever could mean anything there is written in octal.
std::string literal(std::string_view letters) {
    std::string quoted = "\"";
    for (const char letter : letters)
        if (const auto code = static_cast<unsigned char>(letter);
            code < 128 && (std::isalnum(code) != 0 || std::string_view(" ./_-").find(letter) != std::string_view::npos))
            quoted += letter;
        else
            quoted += text<4>{"\\", code / 64, code / 8 % 8, code % 8};
    return quoted + '"';
}

/// The flags that become the trainer's defaults, as a list of literals.
std::string default_flags(const CLI::App& command) {
    std::string listed;
    for (const CLI::Option* option : command.get_options())
        if (option->get_group() != "Compiler" && option->nonpositional())
            for (const std::string& value : option->results())
                listed.insert(0, literal("--" + option->get_lnames().at(0) + "=" + value) + ", ");
    return listed;
}

/// A copy of the model's file, or an empty one if that alone is not the model.
std::filesystem::path portable_copy(const training_job& job, const toolchain& tools) {
    std::filesystem::path copy = tools.keep(content_of(job.model.path()));
    if (prebuilt::try_read_model(copy, job.request.import)) return copy;
    std::cerr << "ingrain: the model is more than one file, so the trainer needs its path as the first argument\n";
    return tools.keep({});
}

/// C++ that defines `ingrain_engine`, on the compiled executor.
std::string compiled_source(const training_job& job) {
    const options chosen = job.as_options();
    std::vector<std::string> elements;
    for (const std::vector<model_port>* ports : {&job.model.inputs(), &job.targets})
        for (const model_port& port : *ports)
            elements.emplace_back(port.element == dtype::real ? "ingrain::dtype::real" : "ingrain::dtype::integer");
    std::ostringstream code;
    code << std::boolalpha << "#include <trainer/compiled_engine.hpp>\n#include <trainer/standalone.hpp>\n"
         << job.definitions() << "constexpr ingrain::options chosen{.batch = " << chosen.batch
         << ", .reduction = reduction, .updates = ingrain::updates::" << (job.clips() ? "deferred" : "eager")
         << ", .keep_outputs = " << chosen.keep_outputs << ", .memory_budget = " << chosen.memory_budget
         << ", .max_threads = " << chosen.max_threads << "};\n"
         << "using trainer = ingrain::trainer<model, loss, optimizer, chosen>;\n"
         << "using columns = ingrain::cli::columns_of<" << joined(elements) << ">;\n"
         << "ingrain::cli::engine_maker* ingrain_engine() {\n"
         << "    return &ingrain::cli::compiled_engine<trainer, columns>;\n}\n";
    return code.str();
}

std::string main_source(const training_job& job, const std::filesystem::path& content, const CLI::App& command) {
    const std::string assembly = ".pushsection .rodata\ningrain_model: .incbin " + literal(content.string()) +
                                 "\ningrain_model_end:\n.popsection";
    return "#include <trainer/standalone.hpp>\nasm(" + literal(assembly) + ");\n" +
           "extern \"C\" [[gnu::visibility(\"hidden\")]] const unsigned char ingrain_model[], ingrain_model_end[];\n" +
           "ingrain::cli::engine_maker* ingrain_engine();\n" +
           "int main(int argc, char** argv) {\n    return ingrain::cli::run_standalone({ingrain_engine(), " +
           std::to_string(job.batch_size) + (job.measures_accuracy ? ", true, " : ", false, ") +
           (job.clips() ? "true, " : "false, ") + literal(job.definitions()) + ", " +
           literal(std::filesystem::path(job.model.path()).filename().string()) +
           ", {ingrain_model, ingrain_model_end}, {" + default_flags(command) + "}}, argc, argv);\n}\n";
}

void build(build_request request, const CLI::App& command) {
    const auto read = [&](const import_options& chosen) {
        return prebuilt::try_read_model(request.training.model, chosen);
    };
    const training_job job(request.training, std::nullopt, read);
    const train_request& defaults = request.training;
    std::vector<std::string> kept = files_of(defaults);
    kept.insert(kept.end(), {defaults.checkpoint, defaults.saved_checkpoint(), defaults.target});
    check_outputs({&request.target, 1}, job.model, kept);
    keep_private(rights_of_copies(job.model));
    const std::string source = compiled_source(job);
    // The compiler would find the same, much later.
    if (request.training.memory_budget > 0) require_plan(job);
    request.compiler.for_this_cpu = request.compiler.compiler.empty() && request.compiler.flags.empty();
    const toolchain tools(request.compiler);

    std::vector<std::string> link_flags{request.dynamic ? "-pthread" : "-static", "-s"}, runtime_flags{"-c"};
    // It does little arithmetic.
    if ((' ' + request.compiler.flags).find(" -O") == std::string::npos) runtime_flags.emplace_back("-O1");
    if (tools.links({link_flags[0], "-lcsv", "-lz"})) {
        link_flags.insert(link_flags.end(), {"-lcsv", "-lz"});
    } else {
        std::cerr
            << "ingrain: the compiler cannot link libcsv and zlib, so the trainer will read only .npy and raw files\n";
        runtime_flags.emplace_back("-DINGRAIN_NPY_AND_RAW_ONLY");
    }
    auto runtime = std::async(std::launch::async,
                              [&] { return tools.compile(runtime_source, runtime_flags, "what all trainers share"); });
    const std::string engine = tools.compile(source, {"-c"}, "the model");
    link_flags.insert(link_flags.begin(), {engine, runtime.get()});
    const std::string trainer =
        tools.compile(main_source(job, portable_copy(job, tools), command), link_flags, "the trainer");
    replace_file(request.target, content_of(trainer), {.mode = 0777}).check();
}

} // namespace

void add_build(CLI::App& program) {
    const auto request = std::make_shared<build_request>();
    CLI::App& command = *program.add_subcommand("build", "Compile a standalone trainer for one model");
    command.add_option("model", request->training.model, "A .tflite, .circle or .onnx file, or an nnpackage")
        ->required();
    add_training_flags(command, request->training);
    command.option_defaults()->group("Compiler");
    command.add_option("--cxx", request->compiler.compiler, "By default $CXX, or else c++");
    command.add_option("--cxxflags", request->compiler.flags, "More flags for it: --cxxflags='-O3 -g'");
    add_budget_flag(command, request->training.memory_budget);
    command.add_option("-o,--output", request->target, "The trainer")->required();
    command.add_flag("--dynamic", request->dynamic, "Link it with the target's shared libraries, not statically");
    command.callback([request, &command] { build(*request, command); });
}

} // namespace ingrain::cli
