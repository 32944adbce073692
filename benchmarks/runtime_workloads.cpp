/// The workloads on the run-time executor.
#include "random_batch.hpp"
#include "registry.hpp"

#include <autoencoder.hpp>
#include <cnn.hpp>
#include <dscnn.hpp>
#include <mlp.hpp>
#include <mlp_tiny.hpp>
#include <mobilenetv2.hpp>
#include <resnet18.hpp>
#include <resnet8.hpp>
#include <transformer.hpp>

#include <ingrain/compiler/print.hpp>
#include <ingrain/prebuilt.hpp>

#include <variant>

namespace {

using trainer = ig::runtime::trainer<ig::adam, ig::backend::prebuilt>;
using values = std::variant<std::vector<float>, std::vector<std::int32_t>>;

struct description {
    void (*build)(ig::graph&);
    ig::runtime::any_loss loss;
    int batch;
};

template <workloads::workload... Workloads> std::map<std::string_view, description> describe() {
    return {{Workloads::name, {&Workloads::build, typename Workloads::loss{}, Workloads::batch}}...};
}

values random_values(const ig::port_info& port, int classes, std::mt19937& generator) {
    if (port.element == ig::dtype::real)
        return benchmarks::random_values<ig::dtype::real>(port.shape, classes, generator);
    return benchmarks::random_values<ig::dtype::integer>(port.shape, classes, generator);
}

} // namespace

benchmarks::training benchmarks::start_at_run_time(const std::string& workload, int budget_mib, int threads,
                                                   bool profiled) {
    using namespace workloads;
    const description chosen =
        describe<autoencoder, cnn, dscnn, mlp, mlp_tiny, mobilenetv2, resnet18, resnet8, transformer>().at(workload);
    const auto model = std::make_shared<trainer>(
        chosen.build,
        trainer::settings_type{
            .loss = chosen.loss,
            .options = {.batch = chosen.batch, .memory_budget = ig::isize{budget_mib} << 20, .profile = profiled},
            .optimizer = {.learning_rate = 1e-3},
            .seed = 1,
            .threads = threads});
    std::mt19937 generator(1);
    const int classes = model->outputs()[0].shape[-1];
    values inputs = ::random_values(model->inputs()[0], classes, generator);
    values targets = ::random_values(model->targets()[0], classes, generator);
    return {.step =
                [model, x = std::move(inputs), y = std::move(targets)] {
                    return std::visit([&](const auto&... data) { return model->train(data...); }, x, y);
                },
            .profile = [model] { return to_string(model->profile()); },
            .parameters = model->parameter_count(),
            .memory_bytes = model->memory_bytes(),
            .threads = model->threads()};
}
