/// Trains one model on every rank of an MPI job.
#pragma once

#include <ingrain/dist/batch_reductions.hpp>
#include <ingrain/dist/replica.hpp>
#include <ingrain/train/measure.hpp>
#include <ingrain/train/runtime_trainer.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain {
namespace detail {

constexpr options with_deferred_updates(options chosen) {
    chosen.updates = updates::deferred;
    return chosen;
}

/// Says what each rank adds to the sums of a step: as a constant, where the plan is one.
template <weight_owner Local> struct with_gradient_bytes : Local {
    std::size_t gradient_bytes() const { return static_cast<std::size_t>(this->executors_.slot_bytes); }
};
template <compiled_owner Local> struct with_gradient_bytes<Local> : Local {
    static constexpr auto gradient_bytes = static_cast<std::size_t>(Local::executors_type::slot_bytes);
};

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
template <weight_owner Local> class data_parallel : public detail::with_gradient_bytes<Local> {
    static constexpr bool compiled = detail::compiled_owner<Local>;

public:
    using local_type = Local;
    using typename Local::executors_type, typename Local::scalar, typename Local::settings_type;

    /// Every rank starts with the weights, the seed and the optimizer of rank 0.
    explicit data_parallel(const settings_type& chosen = {}, const exchange_options& exchange = {})
        requires compiled
        : data_parallel(try_create(chosen, exchange).value()) {}
    static result<data_parallel> try_create(const settings_type& chosen = {}, const exchange_options& exchange = {})
        requires compiled
    {
        using recipe = typename executors_type::recipe;
        static_assert(!executors_type::from_caller,
                      "data-parallel training needs a loss; caller_gradients is not supported");
        const auto build = [](graph& g) { recipe::model_type::build(g); };
        const auto find = [&] {
            return detail::first_batch_reduction(build, &detail::insert_losses<typename recipe::loss_type>,
                                                 recipe::options);
        };
        if (status usable = check_model(exchange, find); !usable) return usable;
        return join(Local::try_create(chosen), chosen, exchange);
    }

    template <runtime::model Model>
    explicit data_parallel(const Model& given, const settings_type& chosen = {}, const exchange_options& exchange = {})
        requires(!compiled)
        : data_parallel(try_create(given, chosen, exchange).value()) {}
    template <runtime::model Model>
    static result<data_parallel> try_create(const Model& given, settings_type chosen = {},
                                            const exchange_options& exchange = {})
        requires(!compiled)
    {
        chosen.options = detail::with_deferred_updates(chosen.options);
        const auto build = [&](graph& g) { detail::any_model::of(given).build(g, {}); };
        const auto find = [&] { return detail::first_batch_reduction(build, chosen.loss.insert, chosen.options); };
        if (status usable = check_model(exchange, find); !usable) return usable;
        return join(Local::try_create(given, chosen), chosen, exchange);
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
                ranks().broadcast(own.regions().whole(each, own.bytes(each)));
        if constexpr (std::is_trivially_copyable_v<typename Local::optimizer_type>)
            own.optimizer() = ranks().value_of(0, own.optimizer());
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
    data_parallel(std::in_place_t, Local&& made, const exchange_options& exchange)
        : detail::with_gradient_bytes<Local>{std::move(made)},
          replica_(executors(), exchange.ranks, exchange.bucket_bytes) {}

    template <std::invocable Find>
    static status check_model(const exchange_options& exchange, const Find& find_reduction) {
        int started = 0;
        MPI_Initialized(&started);
        if (started == 0) return status(failure::wrong_order, "MPI has not been started; make an mpi::session first");
        const bool matters = !exchange.reduce_by_share && exchange.ranks.size() > 1;
        if (const detail::message place = matters ? find_reduction() : detail::message{}; !place.empty())
            return status(
                failure::invalid_argument, place,
                " depends on the whole batch, of which a rank has only a share; if that will do, set .reduce_by_share");
        return {};
    }

    static result<data_parallel> join(result<Local> made, const settings_type& chosen,
                                      const exchange_options& exchange) {
        if (status agreed = exchange.ranks.agree(made); !agreed) return agreed;
        const executors_type& own = detail::trainer_access::executors(made.value());
        int lanes = 0; // on which the order of packed weights depends
        for (const detail::placed_parameter& each : own.placed) lanes = std::max(lanes, each.packing.lanes);
        if (!exchange.ranks.all_same(own.label.model, lanes, own.bytes(region::trainable_weights),
                                     own.bytes(region::optimizer_state), own.bytes(region::workspace),
                                     exchange.bucket_bytes, std::bit_cast<std::uint64_t>(chosen.max_gradient_norm)))
            return status(failure::invalid_argument, "every rank must run the same build of the same model, with the ",
                          "same bucket_bytes and max_gradient_norm");
        if constexpr (requires { chosen.optimizer.kind(); })
            if (!exchange.ranks.all_same(chosen.optimizer.kind()))
                return status(failure::invalid_argument, "every rank must have the same kind of optimizer");
        if (own.from_caller)
            return status(failure::invalid_argument,
                          "data-parallel training needs a loss; caller_gradients is not supported");
        if (own.slot_bytes / isize{sizeof(scalar)} > INT_MAX)
            return status(failure::invalid_argument, "MPI cannot count this many gradients");
        // A frozen image is read-only, so it cannot be sent.
        const std::span<const std::byte> image = chosen.buffers.frozen_image;
        if (!exchange.ranks.all_same(
                std::hash<std::string_view>{}({reinterpret_cast<const char*>(image.data()), image.size()})))
            return status(failure::invalid_argument, "every rank must have the same frozen_image, or none");
        data_parallel joined(std::in_place, std::move(made).value(), exchange);
        joined.broadcast();
        return joined;
    }

    executors_type& executors() { return detail::trainer_access::executors(local()); }

    result<scalar> loss_after(const status& outcome) {
        if (!outcome) return outcome;
        return executors().total_loss();
    }

    detail::replica<executors_type> replica_;
};

template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
using trainer =
    data_parallel<ingrain::trainer<Model, Loss, Optimizer, detail::with_deferred_updates(Options), Backend, Layout>>;

/// The same on the run-time executor. The ranks' shares may differ in shape, if the model allows that.
template <optimizer Optimizer = runtime::any_optimizer, backend_choice Backend = backend::cpu<>,
          layout_tag Layout = layout::nhwc>
using runtime_trainer = data_parallel<runtime::trainer<Optimizer, Backend, Layout>>;

template <class Trainer>
concept any_trainer = detail::distributed<Trainer> && requires(const Trainer& trainer) {
    { trainer.ranks() } -> std::same_as<const communicator&>;
};

} // namespace mpi
} // namespace ingrain
