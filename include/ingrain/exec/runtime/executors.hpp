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
