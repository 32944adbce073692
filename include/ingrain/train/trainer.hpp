/// Trains one model on the compiled executor.
#pragma once

#include <ingrain/exec/executors.hpp>
#include <ingrain/train/model_front.hpp>
#include <ingrain/train/training_front.hpp>

namespace ingrain {

/// Owns a model's weights, optimizer state, workspace and threads. Move-only; one thread calls it at a time.
/// A call that fails changes no weight, no optimizer state and no step count. The exception is an update that would
/// not be finite, which is found while the others are being made: those stay.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class trainer
    : detail::checked<detail::mistake_in<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>>>,
      public detail::training_front<detail::model_front<executors<Model, Loss, Optimizer, Options, Backend, Layout>>> {
    using base =
        detail::training_front<detail::model_front<executors<Model, Loss, Optimizer, Options, Backend, Layout>>>;

public:
    using typename base::executors_type, typename base::scalar;
    using settings_type = settings<Optimizer>;

    explicit trainer(const settings_type& chosen = {}) : trainer(executors_type::create(chosen).value()) {}
    static result<trainer> try_create(const settings_type& chosen = {}) {
        result<executors_type> made = executors_type::create(chosen);
        if (!made) return status(made);
        return trainer(std::move(made).value());
    }

    /// Under options.input_gradients: a copy from the last backward pass. `Index` counts the real inputs.
    template <std::size_t Index = 0> auto input_gradient() const { return try_input_gradient<Index>().value(); }
    template <std::size_t Index = 0> auto try_input_gradient() const {
        return this->executors_.template input_gradient<Index>();
    }

private:
    explicit trainer(executors_type&& made) : base(std::move(made)) {}
};

} // namespace ingrain
