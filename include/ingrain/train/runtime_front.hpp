/// What a trainer and a predictor of the run-time executor have in common.
#pragma once

#include <ingrain/exec/runtime/model.hpp>
#include <ingrain/train/weight_front.hpp>

#include <vector>

namespace ingrain::detail {

template <class Executors>
    requires std::is_class_v<Executors>
class runtime_front : public weight_front<Executors> {
public:
    using typename weight_front<Executors>::scalar;

    int max_batch() const { return executors_.max_batch; }
    /// The workspace grows when a call brings shapes that need more.
    std::size_t bytes(region which) const { return executors_.bytes(which); }
    std::size_t memory_bytes() const {
        return bytes(region::frozen_weights) + bytes(region::trainable_weights) + bytes(region::optimizer_state) +
               bytes(region::workspace) + executors_.stored_bytes();
    }
    /// Weights, frozen ones included; neither running statistics nor constants.
    std::size_t parameter_count() const {
        isize total = 0;
        for (const parameter_info& each : executors_.placed)
            total += each.kind == parameter_kind::weight ? each.shape.size() : 0;
        return static_cast<std::size_t>(total);
    }
    std::vector<parameter_info> parameters() const { return executors_.parameters(); }

    std::vector<port_info> inputs() const { return ports(executors_.input_count, &Executors::input_info); }
    std::vector<port_info> targets() const { return ports(executors_.target_count, &Executors::target_info); }
    /// With the shapes of the last call, if that made them.
    std::vector<port_info> outputs() const { return ports(executors_.output_count, &Executors::output_info); }

    ingrain::plan plan() const { return executors_.plan(); }
    ingrain::plan plan(purpose use) const { return executors_.plan(use); }

    /// The model's first output. `output(index)` then gives any other.
    template <user_data... Data> array<scalar> predict(const Data&... inputs) { return try_predict(inputs...).value(); }
    template <user_data... Data> result<array<scalar>> try_predict(const Data&... inputs) {
        return outputs_after(executors_.execute(io(inputs...)));
    }

    /// Takes the inputs and then a place of the right shape for each output. Allocates nothing for shapes seen before.
    template <user_data... Data> void predict_into(Data&&... data) {
        try_predict_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_predict_into(Data&&... data) {
        return executors_.execute(io(std::forward<Data>(data)...));
    }

    /// A copy of one output of the last call: a prediction, an evaluation, or a step under options.keep_outputs. It
    /// fails if an integer would be rounded.
    template <number Element = scalar> array<Element> output(std::size_t index = 0) const {
        return try_output<Element>(index).value();
    }
    template <number Element = scalar> result<array<Element>> try_output(std::size_t index = 0) const {
        return executors_.template output<Element>(index);
    }
    /// Its shape alone, which copies nothing.
    shape output_shape(std::size_t index = 0) const { return try_output_shape(index).value(); }
    result<shape> try_output_shape(std::size_t index = 0) const { return executors_.output_shape(index); }

protected:
    friend trainer_access;

    explicit runtime_front(Executors&& made) : weight_front<Executors>(std::move(made)) {}

    result<array<scalar>> outputs_after(const status& ran) const {
        return ran ? try_output() : result<array<scalar>>(ran);
    }

    using weight_front<Executors>::executors_;

private:
    std::vector<port_info> ports(std::size_t count, port_info (Executors::*info)(std::size_t) const) const {
        std::vector<port_info> all;
        for (std::size_t index = 0; index < count; ++index) all.push_back((executors_.*info)(index));
        return all;
    }
};

/// A model that brings its weights, as a model file does, gives them to its new trainer or predictor.
template <weight_owner Owner, runtime::model Model>
result<Owner> with_weights_of([[maybe_unused]] const Model& model, Owner made) {
    if constexpr (weighted_model<Model>)
        if (status loaded = model.try_load_into(made); !loaded) return loaded;
    return made;
}

} // namespace ingrain::detail
