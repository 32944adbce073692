/// All that is compiled anew for each model.
#pragma once

#include "engine.hpp"

#include <ingrain/ingrain.hpp>

namespace ingrain::cli {

/// Bit i of `targeted` says whether output i has a target.
template <output_loss Loss>
constexpr void attach_where(std::uint64_t targeted, graph& g, std::span<const prediction> outputs) {
    for (std::size_t at = 0; at < outputs.size(); ++at)
        if ((targeted >> at & 1U) != 0) losses<Loss>::attach(g, outputs.subspan(at, 1));
}

template <output_loss Loss, std::uint64_t Targeted> struct on_outputs {
    static constexpr void attach(graph& g, std::span<const prediction> outputs) {
        attach_where<Loss>(Targeted, g, outputs);
    }
};

/// soft_cross_entropy, where a negative target marks an ignored label. So one engine takes labels and soft targets.
struct marked_cross_entropy {
    static constexpr tensor of(const prediction& output) {
        const detail::class_scores scores = detail::scores_of(output.value);
        const tensor target = output.target();
        // A class that the target rules out may have a score of minus infinity.
        const tensor gain = sum(target * where(target > 0.0, scores.log_probabilities, 0.0), {.axes = scores.axis});
        return output.reduce(-gain, sum(target, {.axes = scores.axis}) >= 0.0);
    }
};

/// Samples as a data set.
template <dtype... Elements> struct columns_of {
    using batch_type = std::tuple<std::vector<std::conditional_t<Elements == dtype::real, float, std::int32_t>>...>;

    const samples& source;

    std::size_t size() const { return source.size(); }
    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        status outcome;
        std::size_t column = 0;
        std::apply(
            [&](auto&... values) {
                static_cast<void>(((outcome = source.gather(column++, indices, values)).ok() && ...));
            },
            filled);
        return outcome;
    }
};

/// Of the inputs, then the targets.
template <std::destructible Model> constexpr dtype element_of(std::size_t column) {
    if constexpr (requires { Model::target_count; })
        if (column >= Model::input_count) return Model::target_info(column - Model::input_count).element;
    return Model::input_info(column).element;
}

template <std::destructible Model, std::size_t... Column> auto columns_for(std::index_sequence<Column...> /*each*/) {
    return std::type_identity<columns_of<element_of<Model>(Column)...>>{};
}

template <std::destructible Model, std::size_t Columns>
using data_for = typename decltype(columns_for<Model>(std::make_index_sequence<Columns>{}))::type;

struct observer_callback {
    observer& listener;

    void before_batch(any_trainer auto& trainer, fit_run& /*run*/) const {
        listener.set_rates(trainer.steps(), trainer.optimizer().learning_rate,
                           detail::trainer_access::executors(trainer).tunings());
    }
    status after_batch(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.batch_done(run); }
    status after_epoch(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.epoch_done(run); }
    status after_fit(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.fit_done(run); }
};

/// Without `Validates`, no kernels for evaluation are compiled.
template <any_trainer Trainer, bool Validates, bool Accuracy> class compiled_trainer final : public training_engine {
    using model = typename Trainer::executors_type;
    using data = data_for<model, model::input_count + model::target_count>;

public:
    static std::unique_ptr<training_engine> create(int threads) { return std::make_unique<compiled_trainer>(threads); }
    explicit compiled_trainer(int threads) : trainer_({.threads = threads}) {}

    detail::weights<float> weights() const override { return detail::trainer_access::executors(trainer_).weights(); }
    detail::trainer_state state() const override { return detail::trainer_state_of(trainer_); }
    void restore(const detail::trainer_state& state) override { detail::restore_trainer_state(trainer_, state); }

    result<fit_state> fit(const samples& training, const samples& validation, const fit_options& chosen,
                          observer& listener) override {
        return [&]<std::size_t... Target>(std::index_sequence<Target...> /*measured*/) {
            if constexpr (Validates)
                if (validation.size() > 0)
                    return try_fit(trainer_, data{training}, data{validation}, chosen, accuracy_of<Target>()...,
                                   observer_callback{listener});
            return try_fit(trainer_, data{training}, chosen, accuracy_of<Target>()..., observer_callback{listener});
        }(std::make_index_sequence<Accuracy ? model::target_count : 0>{});
    }

private:
    template <std::size_t Target> static accuracy accuracy_of() {
        return {.output = model::output_count > 1 ? model::target_info(Target).name : ""};
    }

    Trainer trainer_;
};

template <weight_owner Predictor> class compiled_predictor final : public predicting_engine {
    using model = typename Predictor::executors_type;
    using data = data_for<model, model::input_count>;

public:
    static std::unique_ptr<predicting_engine> create(int threads) {
        return std::make_unique<compiled_predictor>(threads);
    }
    explicit compiled_predictor(int threads) : predictor_(predictor_settings{.threads = threads}) {}

    detail::weights<float> weights() const override { return detail::trainer_access::executors(predictor_).weights(); }

    status predict(const samples& source, std::span<const std::size_t> indices,
                   std::span<std::vector<double>> outputs) override {
        if (status gathered = data{source}.gather(indices, inputs_); !gathered) return gathered;
        return [&]<std::size_t... Output>(std::index_sequence<Output...> /*each*/) {
            return std::apply(
                [&](const auto&... inputs) { return predictor_.try_predict_into(inputs..., outputs[Output]...); },
                inputs_);
        }(std::make_index_sequence<model::output_count>{});
    }

private:
    Predictor predictor_;
    typename data::batch_type inputs_;
};

} // namespace ingrain::cli
