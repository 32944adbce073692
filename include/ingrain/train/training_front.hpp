/// What the trainers of both executors have in common.
#pragma once

#include <ingrain/train/weight_front.hpp>

namespace ingrain::detail {

/// `Front` has the executors, and the calls that predict. A concept that looked inside it would bring a wrong model's
/// error before `checked` does, with a longer backtrace.
template <class Front>
    requires std::is_class_v<Front>
class training_front : public Front {
public:
    using typename Front::executors_type, typename Front::scalar;
    using optimizer_type = typename executors_type::optimizer_type;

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
    optimizer_type& optimizer() { return executors_.optimizer(); }
    const optimizer_type& optimizer() const { return executors_.optimizer(); }

protected:
    friend trainer_access;

    explicit training_front(executors_type&& made) : Front(std::move(made)) {}

    using Front::executors_;

private:
    std::int64_t steps_ = 0;
};

} // namespace ingrain::detail
