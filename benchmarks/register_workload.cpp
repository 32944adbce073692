/// Adds one workload to the registry. The build compiles this once for each, naming it in WORKLOAD and WORKLOAD_HEADER.
#include WORKLOAD_HEADER

#include "registry.hpp"

#include <memory>
#include <random>

namespace {

using workload = workloads::WORKLOAD;

#ifdef PROFILE_STEPS
constexpr bool profiled = true;
#else
constexpr bool profiled = false;
#endif

template <int BudgetMib>
using budgeted =
    ig::trainer<workload, workload::loss, ig::adam,
                ig::options{
                    .batch = workload::batch, .memory_budget = ig::isize{BudgetMib} << 20, .profile = profiled}>;
using ports = budgeted<0>::executors_type;

static_assert(budgeted<0>::parameter_count == workload::parameters, "the model is not the one that the peers train");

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

template <int BudgetMib> benchmarks::training start(int threads) {
    using trainer = budgeted<BudgetMib>;
    const auto model = std::make_shared<trainer>(
        typename trainer::settings_type{.optimizer = {.learning_rate = 1e-3}, .seed = 1, .threads = threads});
    std::mt19937 generator(1);
    auto inputs = random_values<ports::input_info(0).element>(ports::input_info(0).shape, generator);
    auto targets = random_values<ports::target_info(0).element>(ports::target_info(0).shape, generator);
    benchmarks::training made{
        .step = [model, x = std::move(inputs), y = std::move(targets)] { return model->train(x, y); },
        .profile = {},
        .parameters = trainer::parameter_count,
        .memory_bytes = trainer::memory_bytes,
        .threads = model->threads()};
    if constexpr (profiled) made.profile = [model] { return to_string(model->profile()); };
    return made;
}

/// In one translation unit, so that they share their kernels.
template <workloads::workload Workload> benchmarks::builds builds_of() {
    if constexpr (requires { Workload::budget_mib; })
        return {{0, start<0>}, {Workload::budget_mib, start<Workload::budget_mib>}};
    else
        return {{0, start<0>}};
}

[[maybe_unused]] const bool registered = benchmarks::registry().emplace(workload::name, builds_of<workload>()).second;

} // namespace
