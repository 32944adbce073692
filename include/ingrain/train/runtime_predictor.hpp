/// Runs a model on the run-time executor, without the means to train it.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/exec/runtime/executors.hpp>
#include <ingrain/ops/optimizers.hpp>
#include <ingrain/train/mailbox.hpp>
#include <ingrain/train/runtime_front.hpp>

namespace ingrain {
namespace detail {

template <std::floating_point Scalar> struct runtime_prediction : runtime_engine<Scalar> {
    using runtime_engine<Scalar>::initialise, runtime_engine<Scalar>::open, runtime_engine<Scalar>::start;
};

} // namespace detail

namespace runtime {

struct predictor_settings {
    any_loss loss{}; ///< It matters only for the constants that it adds to the model.
    ingrain::options options{};
    std::uint64_t seed = 0; ///< Of its own weights, until others are loaded.
    int threads = 1;
    ingrain::buffers buffers{};
};

/// As ingrain::predictor, but it plans its model when it is made.
template <backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc, std::floating_point Scalar = float,
          detail::operation_list Operations = operations<>>
class predictor : public detail::runtime_front<detail::runtime_prediction<Scalar>> {
    using engine = detail::runtime_prediction<Scalar>;

public:
    using settings_type = predictor_settings;

    /// With weights of its own.
    template <model Model>
    explicit predictor(const Model& given, const predictor_settings& chosen = {})
        : predictor(try_create(given, chosen).value()) {}
    template <model Model>
    static result<predictor> try_create(const Model& given, const predictor_settings& chosen = {}) {
        engine made;
        status outcome = open(made, given, chosen);
        if (outcome) outcome = made.start(chosen.threads, chosen.buffers);
        if (!outcome) return outcome;
        made.initialise(chosen.seed);
        return detail::with_weights_of(given, predictor(std::move(made)));
    }

    /// On the very weights of a trainer of either executor, which must outlive it and not change them while it
    /// predicts.
    template <model Model, weight_owner Owner>
    predictor(const Model& given, const Owner& owner, const predictor_settings& chosen = {})
        : predictor(try_create(given, owner, chosen).value()) {}
    template <model Model, weight_owner Owner>
    static result<predictor> try_create(const Model& given, const Owner& owner, const predictor_settings& chosen = {}) {
        engine made;
        if (status planned = open(made, given, chosen); !planned) return planned;
        if (!std::same_as<typename Owner::scalar, Scalar> ||
            !detail::stored_alike(detail::table_of(owner), made.placed))
            return status(failure::invalid_argument,
                          "this predictor stores weights otherwise than their owner; give it the same ",
                          "backend, loss and frozen parameters, or use copy_weights");
        if (status started = made.start(chosen.threads, detail::with_weights_in(owner, chosen.buffers)); !started)
            return started;
        return predictor(std::move(made));
    }

    /// On the weights that a learner publishes, for use on another thread.
    template <model Model, weight_owner Owner>
    predictor(const Model& given, mailbox<Owner>& box, const predictor_settings& chosen = {})
        : predictor(try_create(given, box, chosen).value()) {}
    template <model Model, weight_owner Owner>
    static result<predictor> try_create(const Model& given, mailbox<Owner>& box,
                                        const predictor_settings& chosen = {}) {
        result<predictor> made = try_create(given, detail::mailbox_access::learner(box), chosen);
        if (!made) return made;
        if (status opened = made.value().inbox_.open(box); !opened) return opened;
        made.value().refresh();
        return made;
    }

    /// Takes the weights that were last published, without copying them. False if there are no newer ones.
    bool refresh() { return inbox_.refresh(this->executors_.regions()); }

protected:
    static detail::memory_tally<Scalar> tally_for(const settings_type& chosen) {
        return {chosen.loss, chosen.options,
                detail::kernel_source<Backend, Scalar, Operations>::with(sgd{}, Layout::id)};
    }

private:
    explicit predictor(engine&& made) : detail::runtime_front<engine>(std::move(made)) {}

    template <model Model> static status open(engine& made, const Model& given, const predictor_settings& chosen) {
        return made.open(detail::any_model::of(given), chosen.loss, chosen.options,
                         detail::kernel_source<Backend, Scalar, Operations>::with(sgd{}, Layout::id), false);
    }

    detail::inbox inbox_;
};

} // namespace runtime
} // namespace ingrain
