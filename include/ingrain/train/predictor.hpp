/// Runs a model without the means to train it.
#pragma once

#include <ingrain/train/mailbox.hpp>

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
        chosen.buffers.frozen_image = detail::trainer_access::executors(owner).regions().image();
        chosen.buffers.frozen_weights = chosen.buffers.frozen_image.empty()
                                            ? detail::region_of(owner, region::frozen_weights)
                                            : std::span<std::byte>{};
        chosen.buffers.trainable_weights = detail::region_of(owner, region::trainable_weights);
        return start(chosen);
    }

    /// On the weights that a learner publishes, for use on another thread.
    template <weight_owner Owner>
    explicit predictor(mailbox<Owner>& box, const predictor_settings& chosen = {})
        : predictor(try_create(box, chosen).value()) {}
    template <weight_owner Owner>
    static result<predictor> try_create(mailbox<Owner>& box, const predictor_settings& chosen = {}) {
        if (detail::mailbox_access::copies(box).use_count() > 1)
            return status(failure::invalid_argument, "this mailbox has a predictor already; give each its own");
        result<predictor> made = try_create(detail::mailbox_access::learner(box), chosen);
        if (!made) return made;
        made.value().inbox_ = detail::mailbox_access::copies(box);
        made.value().refresh();
        return made;
    }

    /// Takes the weights that were last published, without copying them. False if there are no newer ones.
    bool refresh() {
        if (!inbox_) return false;
        const bool newer = inbox_->advance();
        this->executors_.regions().redirect(region::trainable_weights, inbox_->reading());
        return newer;
    }

private:
    explicit predictor(engine&& made) : detail::model_front<engine>(std::move(made)) {}

    static result<predictor> start(const predictor_settings& chosen) {
        engine made;
        if (status started = made.start(chosen.threads, chosen.buffers); !started) return started;
        return predictor(std::move(made));
    }

    std::shared_ptr<detail::triple_buffer> inbox_;
};

/// The predictor that can share a trainer's weights, for batches of up to `Batch` samples.
template <weight_owner Trainer, int Batch, detail::training_recipe Recipe = typename Trainer::executors_type::recipe>
using predictor_of = predictor<typename Recipe::model_type, detail::with_batch(Recipe::options, Batch),
                               typename Recipe::backend_type, typename Recipe::layout_type, typename Recipe::loss_type>;

} // namespace ingrain
