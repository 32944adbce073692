/// The workloads on the run-time executor.
#include "runtime_training.hpp"

#include <autoencoder.hpp>
#include <cnn.hpp>
#include <dscnn.hpp>
#include <minilm.hpp>
#include <mlp.hpp>
#include <mlp_tiny.hpp>
#include <mobilenetv2.hpp>
#include <resnet18.hpp>
#include <resnet8.hpp>
#include <transformer.hpp>

namespace {

struct description {
    void (*build)(ig::graph&);
    ig::runtime::any_loss loss;
    int batch;
    int vocabulary = 0;
    double learning_rate = 1e-3;
};

template <workloads::workload Workload> description description_of() {
    description made{&Workload::build, typename Workload::loss{}, Workload::batch};
    if constexpr (requires { Workload::vocabulary; }) made.vocabulary = Workload::vocabulary;
    if constexpr (requires { Workload::learning_rate; }) made.learning_rate = Workload::learning_rate;
    return made;
}

template <workloads::workload... Workloads> std::map<std::string_view, description> describe() {
    return {{Workloads::name, description_of<Workloads>()}...};
}

/// With no builds, since it is too large for the compiled executor.
[[maybe_unused]] const bool registered = benchmarks::registry().try_emplace("minilm").second;

} // namespace

benchmarks::training benchmarks::start_at_run_time(const std::string& workload, int budget_mib, int threads,
                                                   bool profiled) {
    using namespace workloads;
    const description chosen =
        describe<autoencoder, cnn, dscnn, minilm, mlp, mlp_tiny, mobilenetv2, resnet18, resnet8, transformer>().at(
            workload);
    const auto model = std::make_shared<runtime_trainer>(
        chosen.build,
        runtime_trainer::settings_type{
            .loss = chosen.loss,
            .options = {.batch = chosen.batch, .memory_budget = ig::isize{budget_mib} << 20, .profile = profiled},
            .optimizer = {.learning_rate = chosen.learning_rate},
            .seed = 1,
            .threads = threads});
    return on_random_batch(model, chosen.vocabulary);
}
