/// Trains one model.
#pragma once

#include <ingrain/exec/executors.hpp>
#include <ingrain/train/model_front.hpp>

namespace ingrain {

/// Owns a model's weights, optimizer state, workspace and threads. Move-only; one thread calls it at a time.
/// A call that fails changes no weight, no optimizer state and no step count. The exception is an update that would
/// not be finite, which is found while the others are being made: those stay.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class trainer : detail::checked<detail::mistake_in<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>>>,
                public detail::model_front<executors<Model, Loss, Optimizer, Options, Backend, Layout>> {
    using base = detail::model_front<executors<Model, Loss, Optimizer, Options, Backend, Layout>>;

public:
    using typename base::executors_type, typename base::scalar;
    using settings_type = settings<Optimizer>;

    explicit trainer(const settings_type& chosen = {}) : trainer(executors_type::create(chosen).value()) {}
    static result<trainer> try_create(const settings_type& chosen = {}) {
        result<executors_type> made = executors_type::create(chosen);
        if (!made) return status(made);
        return trainer(std::move(made).value());
    }

    /// One step on the model's inputs and then its targets. Returns the loss before the update.
    template <user_data... Data> scalar train(const Data&... data) { return try_train(data...).value(); }
    template <user_data... Data> result<scalar> try_train(const Data&... data) {
        if (const status outcome = executors_.train(io(data...), steps_ + 1); !outcome) return outcome;
        ++steps_;
        return executors_.total_loss();
    }

    /// Under updates::deferred: adds a batch's gradients to those since the last update, and returns its loss.
    template <user_data... Data> scalar accumulate(const Data&... data) { return try_accumulate(data...).value(); }
    template <user_data... Data> result<scalar> try_accumulate(const Data&... data) {
        if (const status outcome = executors_.accumulate(io(data...), steps_ + 1); !outcome) return outcome;
        return executors_.total_loss();
    }

    /// Under caller_gradients: the outputs in training mode, as `predict` or `predict_into` gives them.
    template <user_data... Data> auto forward(const Data&... inputs) { return try_forward(inputs...).value(); }
    template <user_data... Data> auto try_forward(const Data&... inputs) {
        return this->outputs_after(try_forward_into(inputs...));
    }
    template <user_data... Data> void forward_into(Data&&... data) {
        try_forward_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_forward_into(Data&&... data) {
        return executors_.forward(io(std::forward<Data>(data)...), steps_ + 1);
    }

    /// Takes the gradient of each real output of the last `forward`, and adds to the gradients since the last update.
    /// It is refused if anything has been predicted, or a weight changed, in between.
    template <user_data... Data> void backward(const Data&... gradients) { try_backward(gradients...).check(); }
    template <user_data... Data> status try_backward(const Data&... gradients) {
        return try_backward_into(gradients...);
    }
    /// Under options.input_gradients: takes those, and then a place for the gradient of each real input.
    template <user_data... Data> void backward_into(Data&&... data) {
        try_backward_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_backward_into(Data&&... data) {
        return executors_.backward(io(std::forward<Data>(data)...));
    }

    /// Forgets the gradients since the last update.
    void discard_gradients() { executors_.discard_gradients(); }

    /// Under updates::deferred: one step with the accumulated gradients, as if their batches had been one.
    void update() { try_update().check(); }
    status try_update() {
        const status outcome = executors_.update(steps_ + 1);
        if (outcome) ++steps_;
        return outcome;
    }

    /// The loss on the model's inputs and then its targets, as in prediction and with no update.
    template <user_data... Data> scalar evaluate(const Data&... data) { return try_evaluate(data...).value(); }
    template <user_data... Data> result<scalar> try_evaluate(const Data&... data) {
        if (const status outcome = executors_.evaluate(io(data...)); !outcome) return outcome;
        return executors_.total_loss();
    }

    /// Under updates::deferred: a copy of the gradient that the next update applies, or that the last one applied.
    array<scalar> gradient(std::string_view label) const { return try_gradient(label).value(); }
    result<array<scalar>> try_gradient(std::string_view label) const { return executors_.gradient(label); }

    /// The norm of all those together, before any clipping.
    double gradient_norm() const { return executors_.gradient_norm(); }

    /// Under options.input_gradients: a copy from the last backward pass. `Index` counts the real inputs.
    template <std::size_t Index = 0> auto input_gradient() const { return try_input_gradient<Index>().value(); }
    template <std::size_t Index = 0> auto try_input_gradient() const {
        return executors_.template input_gradient<Index>();
    }

    /// Gives the parameters that match these patterns their own factors on the optimizer's settings:
    /// tune("backbone", {.learning_rate = 0.1}). The last call that matches a parameter counts.
    void tune(std::string_view names, const tuning& factors) { try_tune(names, factors).check(); }
    status try_tune(std::string_view names, const tuning& factors) { return executors_.tune(names, factors); }

    /// One loss of the last step or evaluation, before its weight.
    scalar loss(std::size_t index) const { return executors_.loss(index); }
    /// What it was a mean over: the total weight of its counted labels, or else the samples.
    double divisor(std::size_t index) const { return executors_.divisor(index); }
    /// How many updates there have been.
    std::int64_t steps() const { return steps_; }
    /// Its settings may change between steps.
    Optimizer& optimizer() { return executors_.optimizer(); }
    const Optimizer& optimizer() const { return executors_.optimizer(); }

private:
    friend detail::trainer_access;

    explicit trainer(executors_type&& made) : base(std::move(made)) {}

    using base::executors_;
    std::int64_t steps_ = 0;
};

} // namespace ingrain
