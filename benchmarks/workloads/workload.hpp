/// What each header in this folder defines. None instantiates a kernel, so tests may include them.
#pragma once

#include <ingrain/ingrain.hpp>

namespace ig = ingrain;

namespace workloads {

/// A model of one input and one output, with its loss, its batch size and how many parameters it must have.
/// If it has a `budget_mib`, it is also built to train within that much memory. One that runs only on the run-time
/// executor may have a `vocabulary` and a `learning_rate` of its own.
template <class Workload>
concept workload = ig::model<Workload> && ig::loss_function<typename Workload::loss> && requires {
    { Workload::name } -> std::convertible_to<std::string_view>;
    { Workload::batch } -> std::convertible_to<int>;
    { Workload::parameters } -> std::convertible_to<std::size_t>;
};

} // namespace workloads
