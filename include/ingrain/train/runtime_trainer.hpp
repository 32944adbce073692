/// Trains one model on the run-time executor.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/exec/runtime/executors.hpp>
#include <ingrain/train/runtime_front.hpp>
#include <ingrain/train/training_front.hpp>

namespace ingrain::runtime {

/// As ingrain::trainer, but it plans its model when it is made, so one type serves any graph, loss and options.
template <optimizer Optimizer = any_optimizer, backend_choice Backend = backend::cpu<>,
          layout_tag Layout = layout::nhwc, std::floating_point Scalar = float,
          detail::operation_list Operations = operations<>>
class trainer : public detail::training_front<detail::runtime_front<detail::runtime_executors<Optimizer, Scalar>>> {
    using base = detail::training_front<detail::runtime_front<detail::runtime_executors<Optimizer, Scalar>>>;

public:
    using typename base::executors_type, typename base::scalar;
    using settings_type = settings<Optimizer>;

    template <model Model>
    explicit trainer(const Model& given, const settings_type& chosen = {})
        : trainer(try_create(given, chosen).value()) {}
    template <model Model> static result<trainer> try_create(const Model& given, const settings_type& chosen = {}) {
        using source = detail::kernel_source<Backend, Scalar, Operations>;
        result<executors_type> made =
            executors_type::create(detail::any_model::of(given), chosen, source::with(chosen.optimizer, Layout::id));
        if (!made) return status(made);
        return detail::with_weights_of(given, trainer(std::move(made).value()));
    }

    /// Under options.input_gradients: a copy from the last backward pass. `index` counts the real inputs.
    array<scalar> input_gradient(std::size_t index = 0) const { return try_input_gradient(index).value(); }
    result<array<scalar>> try_input_gradient(std::size_t index = 0) const {
        return this->executors_.input_gradient(index);
    }

protected:
    static detail::memory_tally<Scalar> tally_for(const settings_type& chosen) {
        return {chosen.loss, chosen.options,
                detail::kernel_source<Backend, Scalar, Operations>::with(chosen.optimizer, Layout::id)};
    }

private:
    explicit trainer(executors_type&& made) : base(std::move(made)) {}
};

} // namespace ingrain::runtime
