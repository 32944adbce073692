/// Adds one workload to the registry. The build compiles this once for each, naming it in WORKLOAD and WORKLOAD_HEADER.
#include WORKLOAD_HEADER

#include "random_batch.hpp"
#include "registry.hpp"

#include <memory>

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

template <int BudgetMib> benchmarks::training start(int threads) {
    using trainer = budgeted<BudgetMib>;
    const auto model = std::make_shared<trainer>(
        typename trainer::settings_type{.optimizer = {.learning_rate = 1e-3}, .seed = 1, .threads = threads});
    std::mt19937 generator(1);
    constexpr int classes = ports::output_info(0).shape[-1];
    auto inputs =
        benchmarks::random_values<ports::input_info(0).element>(ports::input_info(0).shape, classes, generator);
    auto targets =
        benchmarks::random_values<ports::target_info(0).element>(ports::target_info(0).shape, classes, generator);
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
