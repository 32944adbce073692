/// Adds one workload to the registry. The build compiles this once for each, naming it in WORKLOAD and WORKLOAD_HEADER.
#include WORKLOAD_HEADER

#include "registry.hpp"

#include <memory>
#include <random>

namespace {

using workload = workloads::WORKLOAD;
using trainer = workloads::trainer<workload>;
using ports = trainer::executors_type;

static_assert(trainer::parameter_count == workload::parameters, "the model is not the one that the peers train");

/// Reals are standard normal. Labels and tokens are uniform over the classes of the output.
template <ig::dtype Element> auto random_values(const ig::shape& extents, std::mt19937& generator) {
    auto distribution = [] {
        if constexpr (Element == ig::dtype::real)
            return std::normal_distribution<float>();
        else
            return std::uniform_int_distribution<std::int32_t>(0, ports::output_info(0).shape[-1] - 1);
    }();
    std::vector<decltype(distribution(generator))> values(static_cast<std::size_t>(extents.size()));
    for (auto& value : values) value = distribution(generator);
    return values;
}

benchmarks::training start(int threads) {
    const auto model = std::make_shared<trainer>(
        trainer::settings_type{.optimizer = {.learning_rate = 1e-3}, .seed = 1, .threads = threads});
    std::mt19937 generator(1);
    const auto inputs = random_values<ports::input_info(0).element>(ports::input_info(0).shape, generator);
    const auto targets = random_values<ports::target_info(0).element>(ports::target_info(0).shape, generator);
    return {.step = [=] { return model->train(inputs, targets); },
            .parameters = trainer::parameter_count,
            .memory_bytes = trainer::memory_bytes,
            .threads = model->threads()};
}

[[maybe_unused]] const bool registered = benchmarks::registry().emplace(workload::name, start).second;

} // namespace
