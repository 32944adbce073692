/// Trains one model on every rank of an MPI job.
#pragma once

#include <ingrain/dist/batch_reductions.hpp>
#include <ingrain/dist/replica.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain {
namespace detail {

constexpr options with_deferred_updates(options chosen) {
    chosen.updates = updates::deferred;
    return chosen;
}

} // namespace detail

namespace mpi {

struct exchange_options {
    mpi::communicator ranks{};
    std::size_t bucket_bytes = std::size_t{1} << 20U; ///< Gradients are sent once this many are complete.
    /// Lets a model reduce over the batch, as in a branch's condition, though each rank has only its share of that.
    bool reduce_by_share = false;
};

/// A trainer whose `train`, `accumulate` and `evaluate` take this rank's share of a batch, which may be empty, and
/// return the loss of the whole. Every rank makes those calls, and all get the same result or the same failure.
/// `options.batch` is the most samples on one rank, and updates are deferred whatever the options say.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class trainer
    : public ingrain::trainer<Model, Loss, Optimizer, detail::with_deferred_updates(Options), Backend, Layout> {
public:
    using local_type =
        ingrain::trainer<Model, Loss, Optimizer, detail::with_deferred_updates(Options), Backend, Layout>;
    using typename local_type::executors_type, typename local_type::scalar, typename local_type::settings_type;

    /// What each rank adds to the sums of a step.
    static constexpr std::size_t gradient_bytes = detail::replica<executors_type>::gradient_bytes;

    explicit trainer(const settings_type& chosen = {}, const exchange_options& exchange = {})
        : trainer(try_create(chosen, exchange).value()) {}

    /// Every rank starts with the weights, the seed and the optimizer of rank 0.
    static result<trainer> try_create(const settings_type& chosen = {}, const exchange_options& exchange = {}) {
        int started = 0;
        MPI_Initialized(&started);
        if (started == 0) return status(failure::wrong_order, "MPI has not been started; make an mpi::session first");
        if (!exchange.reduce_by_share && exchange.ranks.size() > 1)
            if (const detail::message place = detail::first_batch_reduction<typename executors_type::recipe>();
                !place.empty())
                return status(
                    failure::invalid_argument, place,
                    " depends on the whole batch, of which a rank has only a share; if that will do, set .reduce_by_share");
        result<local_type> made = local_type::try_create(chosen);
        if (status agreed = exchange.ranks.agree(made); !agreed) return agreed;
        if (!exchange.ranks.all_same(local_type::memory_bytes, gradient_bytes, simd::lanes<simd::floats<arch::native>>,
                                     exchange.bucket_bytes, std::bit_cast<std::uint64_t>(chosen.max_gradient_norm)))
            return status(failure::invalid_argument, "every rank must run the same build of the same model, with the ",
                          "same bucket_bytes and max_gradient_norm");
        // A frozen image is read-only, so it cannot be sent.
        const std::span<const std::byte> image = chosen.buffers.frozen_image;
        if (!exchange.ranks.all_same(
                std::hash<std::string_view>{}({reinterpret_cast<const char*>(image.data()), image.size()})))
            return status(failure::invalid_argument, "every rank must have the same frozen_image, or none");
        trainer joined(std::in_place, std::move(made).value(), exchange);
        joined.broadcast();
        return joined;
    }

    const communicator& ranks() const { return replica_.ranks(); }
    std::size_t bucket_count() const { return replica_.buckets().size(); }
    /// How many samples of the last call were this rank's.
    int own_samples() const { return replica_.samples(); }

    /// Gives every rank the parameters, the optimizer's settings, factors and state, the step count and the seed of
    /// rank 0, and discards accumulated gradients. Call it after loading a file there alone.
    void broadcast() {
        executors_type& own = executors();
        for (const region each : {region::frozen_weights, region::trainable_weights, region::optimizer_state})
            if (each != region::frozen_weights || own.regions().image().empty())
                ranks().broadcast(own.regions().whole(each, local_type::bytes(each)));
        if constexpr (std::is_trivially_copyable_v<Optimizer>) own.optimizer() = ranks().value_of(0, own.optimizer());
        ranks().broadcast(std::as_writable_bytes(own.tunings()));
        own.reseed(ranks().value_of(0, own.seed()));
        own.discard_gradients();
        detail::trainer_access::steps(local()) = ranks().value_of(0, this->steps());
    }

    template <user_data... Data> scalar train(const Data&... data) { return try_train(data...).value(); }
    template <user_data... Data> result<scalar> try_train(const Data&... data) {
        if (status learnt = replica_.accumulate(executors(), io(data...), this->steps() + 1, true); !learnt)
            return learnt;
        return loss_after(this->try_update());
    }

    template <user_data... Data> scalar accumulate(const Data&... data) { return try_accumulate(data...).value(); }
    template <user_data... Data> result<scalar> try_accumulate(const Data&... data) {
        return loss_after(replica_.accumulate(executors(), io(data...), this->steps() + 1, false));
    }

    template <user_data... Data> scalar evaluate(const Data&... data) { return try_evaluate(data...).value(); }
    template <user_data... Data> result<scalar> try_evaluate(const Data&... data) {
        return loss_after(replica_.evaluate(executors(), io(data...)));
    }

    /// The same trainer, for an evaluation that involves no other rank. Training it would set this rank apart.
    local_type& local() { return *this; }

private:
    /// Tagged, or `trainer({}, exchange)` would be ambiguous.
    trainer(std::in_place_t, local_type&& made, const exchange_options& exchange)
        : local_type(std::move(made)), replica_(exchange.ranks, exchange.bucket_bytes) {}

    executors_type& executors() { return detail::trainer_access::executors(local()); }

    result<scalar> loss_after(const status& outcome) {
        if (!outcome) return outcome;
        return executors().total_loss();
    }

    detail::replica<executors_type> replica_;
};

template <class Trainer>
concept any_trainer = requires(const Trainer& trainer) {
    typename Trainer::local_type;
    { trainer.ranks() } -> std::same_as<const communicator&>;
};

} // namespace mpi
} // namespace ingrain
