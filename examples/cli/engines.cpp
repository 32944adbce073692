#include "engines.hpp"

#include "trainer/compiled_engine.hpp"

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

options options_of(const training_job& job) {
    return {.batch = job.batch_size,
            .reduction = job.sums_samples ? reduction::sum_of_sample_means : reduction::mean,
            .updates = job.clips() ? updates::deferred : updates::eager,
            .keep_outputs = job.measures_accuracy,
            .memory_budget = static_cast<isize>(std::min<std::uint64_t>(job.request.memory_budget, PTRDIFF_MAX)),
            .max_threads = most_threads(job.request.threads)};
}

/// Plans the step as the compiler will, in a fraction of its time.
void require_plan(const training_job& job, const options& chosen) {
    const std::function<void(graph&)> build = [&](graph& g) {
        job.model.build(g);
        const detail::list<prediction> outputs = detail::predictions_of(g, chosen.reduction);
        constexpr std::array attach{attach_where<mse>, attach_where<marked_cross_entropy>,
                                    attach_where<binary_cross_entropy>};
        attach.at(static_cast<std::size_t>(job.loss))(job.targeted, g, {outputs.begin(), outputs.end()});
    };
    const int slots = job.optimizer.state_slots;
    const plan planned = slots == 0   ? make_plan<own_losses, sgd, backend::cpu<>>(build, chosen)
                         : slots == 1 ? make_plan<own_losses, sgd_momentum, backend::cpu<>>(build, chosen)
                                      : make_plan<own_losses, adam, backend::cpu<>>(build, chosen);
    if (!planned.error().empty()) refuse(job.model.path(), ": ", planned.error());
}

} // namespace

void add_compiler_flags(CLI::App& app, compiler_request& request) {
    app.option_defaults()->group("Compiler");
    app.add_option("--cxx", request.compiler, "By default $CXX, or else c++");
    app.add_option("--cxxflags", request.flags, "More flags for it: --cxxflags='-O3 -g'");
}

void add_budget_flag(CLI::App& app, train_request& request) {
    app.add_option("--memory-budget", request.memory_budget,
                   "The most memory for training, such as 180MiB; it costs time")
        ->transform(CLI::AsSizeValue(true))
        ->group("Compiler");
}

std::string training_source(const training_job& job, bool validates) {
    const options chosen = options_of(job);
    if (chosen.memory_budget > 0) require_plan(job, chosen);
    std::ostringstream code;
    code << std::boolalpha << opening << job.definitions()
         << "constexpr ingrain::options chosen{.batch = " << chosen.batch
         << ", .reduction = reduction, .updates = ingrain::updates::" << (job.clips() ? "deferred" : "eager")
         << ", .keep_outputs = " << chosen.keep_outputs << ", .memory_budget = " << chosen.memory_budget
         << ", .max_threads = " << chosen.max_threads << "};\n"
         << "using trainer = ingrain::trainer<model, loss, optimizer, chosen>;\n"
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
