#include "engines.hpp"

#include <dlfcn.h>

#include <sstream>

namespace ingrain::cli {
namespace {

constexpr const char* opening = "#include <trainer/compiled_engine.hpp>\n";

/// The library stays loaded until the program ends.
template <std::destructible Engine>
std::unique_ptr<Engine> load(const std::string& source, int threads, const compiler_request& compiler) {
    const std::string entry =
        "extern \"C\" [[gnu::visibility(\"default\")]] const ingrain::cli::engine_entry ingrain_engine{&engine::create};\n";
    const std::string library =
        toolchain(compiler).compile(source + entry, {"-shared", "-fPIC", "-fvisibility=hidden"}, "the model");
    void* const handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    const auto* const found =
        static_cast<const engine_entry<Engine>*>(handle != nullptr ? ::dlsym(handle, "ingrain_engine") : nullptr);
    if (found == nullptr)
        refuse("cannot load the compiled model: ", ::dlerror(), "; for another machine, use `ingrain build`");
    if (found->library_mark != engine_entry<Engine>{}.library_mark)
        refuse("the model was compiled with another C++ library, or other headers of ingrain, than this program was");
    return found->create(threads);
}

/// Every count up to the default shares one engine.
int most_threads(int threads) { return std::max(threads, options{}.max_threads); }

} // namespace

void add_compiler_flags(CLI::App& app, compiler_request& request) {
    app.option_defaults()->group("Compiler");
    app.add_option("--cxx", request.compiler, "By default $CXX, or else c++");
    app.add_option("--cxxflags", request.flags, "More flags for it: --cxxflags='-O3 -g'");
}

std::string training_source(const training_job& job, bool validates) {
    std::ostringstream code;
    code << std::boolalpha << opening << job.definitions()
         << "constexpr ingrain::options chosen{.batch = " << job.batch_size
         << ", .reduction = reduction, .keep_outputs = " << job.measures_accuracy
         << ", .max_threads = " << most_threads(job.request.threads) << "};\n"
         << "using trainer = ingrain::trainer<model, ingrain::cli::on_real_outputs<loss>, optimizer, chosen>;\n"
         << "using engine = ingrain::cli::compiled_trainer<trainer, " << validates << ", " << job.measures_accuracy
         << ">;\n";
    return code.str();
}

std::unique_ptr<training_engine> compile_trainer(const training_job& job, const compiler_request& compiler) {
    return load<training_engine>(training_source(job, job.request.validation_split > 0), job.request.threads, compiler);
}

std::unique_ptr<predicting_engine> compile_predictor(const model_file& model, int batch_size, int threads,
                                                     const compiler_request& compiler) {
    std::ostringstream code;
    code << opening << model_definition(model) << "constexpr ingrain::options chosen{.batch = " << batch_size
         << ", .max_threads = " << most_threads(threads) << "};\n"
         << "using engine = ingrain::cli::compiled_predictor<ingrain::predictor<model, chosen>>;\n";
    return load<predicting_engine>(code.str(), threads, compiler);
}

} // namespace ingrain::cli
