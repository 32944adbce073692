/// Trains one model.
#pragma once

#include <ingrain/exec/executors.hpp>

namespace ingrain {

namespace detail {

/// The library's own way into a trainer, for what saves, restores or shares its state.
struct trainer_access {
    static auto& executors(auto& owner) { return owner.executors_; }
    static auto& steps(auto& owner) { return owner.steps_; }
};

} // namespace detail

/// Owns a model's weights, optimizer state, workspace and threads. Move-only; one thread calls it at a time.
/// A call that fails changes no weight, no optimizer state and no step count.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class trainer {
public:
    using executors_type = executors<Model, Loss, Optimizer, Options, Backend, Layout>;
    using scalar = typename executors_type::scalar;
    using settings_type = settings<Optimizer>;

    static constexpr int max_batch = Options.batch;
    static constexpr std::size_t memory_bytes = executors_type::memory_bytes;
    static constexpr std::size_t parameter_count = executors_type::parameter_count;
    static constexpr std::size_t bytes(region which) { return executors_type::bytes(which); }
    static constexpr auto parameters() { return executors_type::parameters(); }
    template <purpose Purpose = purpose::train> static ingrain::plan plan() {
        return executors_type::template plan<Purpose>();
    }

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

    /// Under updates::deferred: one step with the accumulated gradients, as if their batches had been one.
    void update() { try_update().check(); }
    status try_update() {
        const status outcome = executors_.update(steps_ + 1);
        if (outcome) ++steps_;
        return outcome;
    }

    /// The model's output as a new xtensor, or a tuple of them if it has several.
    template <user_data... Data> auto predict(const Data&... inputs) { return try_predict(inputs...).value(); }
    template <user_data... Data> auto try_predict(const Data&... inputs) {
        static_assert(executors_type::input_count == 0 || sizeof...(Data) == executors_type::input_count,
                      "pass each of the model's inputs");
        constexpr std::make_index_sequence<executors_type::output_count> each;
        using outcome = result<decltype(all_outputs(each))>;
        const status ran = executors_.execute(io(inputs...));
        return ran ? outcome(all_outputs(each)) : outcome(ran);
    }

    /// Takes the inputs and then a place of the right shape for each output. Allocates nothing.
    template <user_data... Data> void predict_into(Data&&... data) {
        try_predict_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_predict_into(Data&&... data) {
        static_assert(sizeof...(Data) > executors_type::input_count,
                      "pass each of the model's inputs, then a place for each output");
        return executors_.execute(io(std::forward<Data>(data)...));
    }

    /// The loss on the model's inputs and then its targets, as in prediction and with no update.
    template <user_data... Data> scalar evaluate(const Data&... data) { return try_evaluate(data...).value(); }
    template <user_data... Data> result<scalar> try_evaluate(const Data&... data) {
        if (const status outcome = executors_.evaluate(io(data...)); !outcome) return outcome;
        return executors_.total_loss();
    }

    /// A copy of one output of the last call: a prediction, an evaluation, or a step under options.keep_outputs.
    template <std::size_t Index = 0> auto output() const { return try_output<Index>().value(); }
    template <std::size_t Index = 0> auto try_output() const { return executors_.template output<Index>(); }

    /// A copy, in PyTorch's shape and order.
    array<scalar> parameter(std::string_view label) const { return try_parameter(label).value(); }
    result<array<scalar>> try_parameter(std::string_view label) const { return executors_.weights().values(label); }

    template <user_data Data> void set_parameter(std::string_view label, const Data& values) {
        try_set_parameter(label, values).check();
    }
    template <user_data Data> status try_set_parameter(std::string_view label, const Data& values) {
        return executors_.weights().assign(label, values);
    }

    /// Under updates::deferred: a copy of the gradient that the next update applies, or that the last one applied.
    array<scalar> gradient(std::string_view label) const { return try_gradient(label).value(); }
    result<array<scalar>> try_gradient(std::string_view label) const { return executors_.gradient(label); }

    /// One loss of the last step or evaluation, before its weight.
    scalar loss(std::size_t index) const { return executors_.loss(index); }
    /// How many updates there have been.
    std::int64_t steps() const { return steps_; }
    int threads() const { return executors_.threads(); }
    /// Its settings may change between steps.
    Optimizer& optimizer() { return executors_.optimizer(); }
    const Optimizer& optimizer() const { return executors_.optimizer(); }

private:
    friend detail::trainer_access;

    explicit trainer(executors_type&& made) : executors_(std::move(made)) {}

    template <std::size_t... Index> auto all_outputs(std::index_sequence<Index...> /*each*/) const {
        if constexpr (sizeof...(Index) > 1)
            return std::tuple{output<Index>()...};
        else
            return output<0>();
    }

    executors_type executors_;
    std::int64_t steps_ = 0;
};

} // namespace ingrain
