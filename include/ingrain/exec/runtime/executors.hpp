/// The run-time executors of one model, with the memory and threads that they share.
#pragma once

#include <ingrain/exec/runtime/engine.hpp>
#include <ingrain/exec/training.hpp>

namespace ingrain {
namespace runtime {

/// Those of ingrain::settings, after the loss and the options that the compiled executor takes as template arguments.
template <optimizer Optimizer> struct settings {
    any_loss loss{};
    ingrain::options options{};
    Optimizer optimizer{};
    double max_gradient_norm = 0;
    std::uint64_t seed = 0;
    int threads = 1;
    ingrain::buffers buffers{};
};

} // namespace runtime

namespace detail {

/// Where the kernels of a backend come from. A tag that stands for kernels compiled elsewhere specialises this.
template <backend_choice Backend, std::floating_point Scalar, operation_list Operations> struct kernel_source {
    template <optimizer Optimizer> static kernel_set<Scalar> with(const Optimizer& chosen, layout_id order) {
        return {&runtime::kernels<Backend, Scalar, Operations>::all(), kernels_for<Backend, Scalar>(chosen), order};
    }
};

/// Finds the memory that several plans take over one set of weights and one workspace, without taking any.
template <std::floating_point Scalar> class memory_tally {
public:
    memory_tally(runtime::any_loss loss, const options& chosen, kernel_set<Scalar> kernels)
        : loss_(std::move(loss)), options_(chosen), kernels_(std::move(kernels)) {
        options_.precision = std::same_as<Scalar, double> ? precision::float64 : precision::float32;
    }

    void add(const any_model& model, purpose use, runtime::input_shapes shapes = {}) {
        const job task{options_, use, kernels_.optimizer.state_slots};
        const runtime_executor<Scalar> made(build_graph([&](graph& g) { model.build(g, shapes); }, loss_.insert, task),
                                            task, kernels_);
        const program& p = made.tables();
        const isize others = p.memory_bytes() - p.region_bytes[static_cast<int>(region::workspace)];
        others_ = greater(others_, others);
        workspace_ = greater(workspace_, (p.least_bytes > 0 ? p.least_bytes : p.memory_bytes()) - others);
    }

    isize workspace() const { return workspace_; }
    isize bytes() const { return others_ + workspace_; }
    /// A failure names a budget that serves them all.
    status fits() const {
        return bytes() <= options_.memory_budget
                   ? status{}
                   : status(failure::invalid_argument, beyond_budget(options_.memory_budget, bytes()));
    }

private:
    runtime::any_loss loss_;
    options options_;
    kernel_set<Scalar> kernels_;
    isize others_ = 0;
    isize workspace_ = 0;
};

template <optimizer Optimizer, std::floating_point Scalar>
class runtime_executors : public training<runtime_engine<Scalar>, Optimizer> {
public:
    static result<runtime_executors> create(any_model model, const runtime::settings<Optimizer>& chosen,
                                            kernel_set<Scalar> kernels) {
        runtime_executors made;
        status outcome = made.open(std::move(model), chosen.loss, chosen.options, std::move(kernels), true);
        if (outcome)
            outcome =
                made.begin(chosen.optimizer, chosen.max_gradient_norm, chosen.seed, chosen.threads, chosen.buffers);
        if (!outcome) return outcome;
        return made;
    }

private:
    runtime_executors() = default;
};

} // namespace detail
} // namespace ingrain
