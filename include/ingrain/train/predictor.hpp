/// Runs a model without the means to train it.
#pragma once

#include <ingrain/train/mailbox.hpp>
#include <ingrain/train/model_front.hpp>

namespace ingrain {

struct predictor_settings {
    std::uint64_t seed = 0; ///< Of its own weights, until others are loaded.
    int threads = 1;
    ingrain::buffers buffers{};
};

namespace detail {

template <training_recipe Recipe> struct mistake_in_predicting {
    static constexpr message error = compiled<Recipe, purpose::predict>::tables.error;
};

template <training_recipe Recipe>
struct prediction_executors : inference<Recipe, purpose::predict, mistake_in_predicting<Recipe>> {
    using base = inference<Recipe, purpose::predict, mistake_in_predicting<Recipe>>;
    using base::initialise, base::start;
};

constexpr options with_batch(options chosen, int samples) {
    chosen.batch = samples;
    chosen.memory_budget = 0; // It was for the trainer's batch.
    return chosen;
}

} // namespace detail

/// It has a workspace of its own, and no gradients or optimizer state. Move-only; one thread calls it at a time.
/// `Loss` matters only for the constants that it adds to the model; `predictor_of` fills it in.
template <model Model, options Options = options{}, backend_choice Backend = backend::cpu<>,
          layout_tag Layout = layout::nhwc, loss_function Loss = own_losses>
class predictor
    : detail::checked<detail::mistake_in_predicting<detail::recipe<Model, Loss, sgd, Options, Backend, Layout>>>,
      public detail::model_front<
          detail::prediction_executors<detail::recipe<Model, Loss, sgd, Options, Backend, Layout>>> {
    using engine = detail::prediction_executors<detail::recipe<Model, Loss, sgd, Options, Backend, Layout>>;

public:
    /// With weights of its own.
    explicit predictor(const predictor_settings& chosen = {}) : predictor(try_create(chosen).value()) {}
    static result<predictor> try_create(const predictor_settings& chosen = {}) {
        result<predictor> made = start(chosen);
        if (made) made.value().executors_.initialise(chosen.seed);
        return made;
    }

    /// On the very weights of a trainer, which must outlive it and not change them while it predicts.
    template <weight_owner Owner>
    explicit predictor(Owner& owner, const predictor_settings& chosen = {})
        requires(!std::same_as<Owner, predictor>)
        : predictor(try_create(owner, chosen).value()) {}
    template <weight_owner Owner>
    static result<predictor> try_create(const Owner& owner, predictor_settings chosen = {}) {
        static_assert(
            std::same_as<typename Owner::scalar, typename engine::scalar> &&
                detail::stored_alike(Owner::executors_type::placed, engine::placed),
            "this predictor stores weights otherwise than their owner; make it with predictor_of, or use copy_weights");
        chosen.buffers = detail::with_weights_in(owner, chosen.buffers);
        return start(chosen);
    }

    /// On the weights that a learner publishes, for use on another thread.
    template <weight_owner Owner>
    explicit predictor(mailbox<Owner>& box, const predictor_settings& chosen = {})
        : predictor(try_create(box, chosen).value()) {}
    template <weight_owner Owner>
    static result<predictor> try_create(mailbox<Owner>& box, const predictor_settings& chosen = {}) {
        result<predictor> made = try_create(detail::mailbox_access::learner(box), chosen);
        if (!made) return made;
        if (status opened = made.value().inbox_.open(box); !opened) return opened;
        made.value().refresh();
        return made;
    }

    /// Takes the weights that were last published, without copying them. False if there are no newer ones.
    bool refresh() { return inbox_.refresh(this->executors_.regions()); }

private:
    explicit predictor(engine&& made) : detail::model_front<engine>(std::move(made)) {}

    static result<predictor> start(const predictor_settings& chosen) {
        engine made;
        if (status started = made.start(chosen.threads, chosen.buffers); !started) return started;
        return predictor(std::move(made));
    }

    detail::inbox inbox_;
};

/// The predictor that can share a trainer's weights, for batches of up to `Batch` samples.
template <weight_owner Trainer, int Batch, detail::training_recipe Recipe = typename Trainer::executors_type::recipe>
using predictor_of = predictor<typename Recipe::model_type, detail::with_batch(Recipe::options, Batch),
                               typename Recipe::backend_type, typename Recipe::layout_type, typename Recipe::loss_type>;

} // namespace ingrain
