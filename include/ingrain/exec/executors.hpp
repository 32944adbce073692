/// The executors of one model, with the memory and threads that they share.
#pragma once

#include <ingrain/exec/gradient_sum.hpp>
#include <ingrain/exec/inference.hpp>
#include <ingrain/exec/missing_flatten.hpp>
#include <ingrain/exec/mistakes.hpp>
#include <ingrain/exec/update_rules.hpp>

namespace ingrain {

/// What is chosen at run time.
template <optimizer Optimizer> struct settings {
    Optimizer optimizer{};
    /// Unless it is 0, gradients whose norm, all together, is larger are scaled down to it. Needs updates::deferred.
    double max_gradient_norm = 0;
    std::uint64_t seed = 0;
    /// 0 is one for each core. More than options.max_threads are not started, nor any for a model too small to gain.
    int threads = 1;
    ingrain::buffers buffers{};
};

namespace detail {

template <training_recipe Recipe> using training_base = inference<Recipe, purpose::train, mistake_in<Recipe>>;

/// Runs the steps of a set of executors together with other processes; see dist/.
template <class Executors>
    requires std::is_class_v<Executors>
class replica;

} // namespace detail

/// The layer under `trainer`: every call returns a status, and the caller counts the steps, from 1. Move-only.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class executors : public detail::training_base<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>> {
    using base = detail::training_base<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>>;
    using training = typename base::main;
    template <port_kind Kind> static constexpr auto ports = base::template ports<Kind>;
    using base::input_gradients_, base::memory_, base::outputs_, base::team_, base::valid, base::waiting_samples_;

public:
    using base::input_count, base::placed, typename base::scalar;
    using settings_type = settings<Optimizer>;

    static constexpr std::size_t target_count = ports<port_kind::target>.size();
    static constexpr std::size_t loss_count = ports<port_kind::loss>.size();
    static constexpr port_info target_info(std::size_t index) { return ports<port_kind::target>.at(index); }
    static constexpr port_info loss_info(std::size_t index) { return ports<port_kind::loss>.at(index); }

    static constexpr int subgraph_count = training::tables.blocks.size();
    /// As in onert's training runtime, a set holds one model, of index 0.
    template <int ModelIndex, int Subgraph>
        requires(ModelIndex == 0 && 0 <= Subgraph && Subgraph < subgraph_count)
    using at = executor<Backend, Layout, training, Subgraph>;
    using entry = executor<Backend, Layout, training, 0>;

    static result<executors> create(const settings_type& chosen = {}) {
        if (!(chosen.max_gradient_norm >= 0))
            return status(failure::invalid_argument, "max_gradient_norm must be positive, or 0 for none");
        if (chosen.max_gradient_norm > 0 && !deferred)
            return status(failure::invalid_argument, "max_gradient_norm needs options{.updates = updates::deferred}");
        executors made;
        made.updates_.settings = chosen.optimizer;
        made.max_norm_ = chosen.max_gradient_norm;
        made.seed_ = chosen.seed;
        if (status started = made.start(chosen.threads, chosen.buffers); !started) return started;
        made.initialise(chosen.seed);
        std::fill_n(made.memory_.template at<std::byte>(region::optimizer_state, 0),
                    base::bytes(region::optimizer_state), std::byte{});
        return made;
    }

    /// With the step, it decides every dropout mask.
    std::uint64_t seed() const { return seed_; }
    void reseed(std::uint64_t seed) { seed_ = seed; }
    Optimizer& optimizer() { return updates_.settings; }
    const Optimizer& optimizer() const { return updates_.settings; }
    status tune(std::string_view names, const tuning& factors) { return updates_.tune(placed, names, factors); }

    /// The losses and outputs of io(inputs..., targets...), as in prediction and with no update.
    template <user_data... Data> status evaluate(const std::tuple<Data...>& data) {
        auto call = this->template start_call<typename base::evaluating>();
        if (status received = receive(call, data); !received) return received;
        if (status ran = call.template run<stage::forward, stage::forward>(team_); !ran) return ran;
        note_results(call);
        return {};
    }

    /// One step on io(inputs..., targets...).
    template <user_data... Data> status train(const std::tuple<Data...>& data, std::int64_t step) {
        if (status prepared = updates_.prepare(step); !prepared) return prepared;
        if (status learnt = learn(data, step); !learnt) return learnt;
        if constexpr (deferred) return apply_gradients();
        return {};
    }

    /// Adds a batch's gradients to those since the last update, weighting it by its samples if the loss is a mean.
    template <user_data... Data> status accumulate(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(deferred, "accumulating gradients needs options{.updates = updates::deferred}");
        return learn(data, step);
    }

    /// As `execute`, but in training mode, and it keeps what `backward` needs.
    template <user_data... Data> status forward(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(from_caller, "a separate forward and backward pass need the loss caller_gradients");
        auto call = this->template start_call<training>();
        call.draw_from(waiting_random_ = random_at(step));
        const status ran = this->compute_outputs(call, data);
        if (ran) waiting_samples_ = call.samples();
        return ran;
    }

    /// Adds to the gradients since the last update, from io(gradients of the real outputs...). Places for the gradients
    /// of the real inputs may follow.
    template <user_data... Data> status backward(const std::tuple<Data...>& data) {
        constexpr bool delivers = sizeof...(Data) > target_count;
        static_assert(from_caller, "a separate forward and backward pass need the loss caller_gradients");
        static_assert(
            sizeof...(Data) == target_count + (delivers ? ports<port_kind::input_gradient>.size() : 0),
            "pass the gradient of each real output, and for backward_into a place for that of each real input");
        if (waiting_samples_ == 0)
            return status(
                failure::wrong_order,
                "backward needs a forward pass of its own, with no prediction or change of weights in between");
        auto call = this->template start_call<training>(waiting_samples_);
        if constexpr (delivers)
            if (status fits = input_gradients_.template check<target_count>(waiting_samples_, data); !fits) return fits;
        if (status received = call.template receive<port_kind::target, 0>(data); !received) return received;
        waiting_samples_ = 0;
        call.draw_from(waiting_random_); // for a mask that is made again
        if (status ran = run_gradients<stage::backward>(call); !ran) return ran;
        if constexpr (delivers) return input_gradients_.template deliver<target_count>(memory_, data);
        return {};
    }

    /// Applies the accumulated gradients or, if any is not finite, discards them.
    status update(std::int64_t step) {
        static_assert(deferred, "a separate update needs options{.updates = updates::deferred}");
        if (!sum_.open()) return status(failure::wrong_order, "there are no gradients to apply; accumulate some first");
        if (status prepared = updates_.prepare(step); !prepared) return prepared;
        return apply_gradients();
    }

    /// Whether gradients wait for an update.
    bool accumulating() const { return sum_.open(); }
    void discard_gradients() { sum_.close(); }

    /// The gradient that the next update will apply or, after it, the one that it applied.
    result<array<scalar>> gradient(std::string_view parameter) const {
        static_assert(deferred, "gradients are kept only under options{.updates = updates::deferred}");
        return this->weights().gradient(parameter, static_cast<scalar>(sum_.scale()));
    }

    /// Of all those gradients together, before any clipping.
    double gradient_norm() const {
        static_assert(deferred, "gradients are kept only under options{.updates = updates::deferred}");
        constexpr isize size = training::tables.slot_bytes;
        const std::span<const scalar> sums(
            memory_.template at<scalar>(region::optimizer_state, Optimizer::state_slots * size), size / sizeof(scalar));
        return sum_.open() ? sum_.scale() * detail::euclidean_norm(sums) : last_norm_;
    }

    /// A copy, from the last backward pass. `Index` counts the real inputs.
    template <std::size_t Index> auto input_gradient() const {
        static_assert(Index < ports<port_kind::input_gradient>.size(),
                      "this needs options{.input_gradients = true}, and the index of a real input");
        return input_gradients_.template copy<Index>(memory_);
    }

    /// One loss of the last step or evaluation, before its weight and before the update.
    scalar loss(std::size_t index) const {
        if (index >= loss_count)
            status(failure::invalid_argument, "there is no loss ", index, "; the model has ", loss_count).check();
        return losses_[index];
    }

    /// The weighted sum of those.
    scalar total_loss() const {
        double total = 0;
        for (std::size_t index = 0; index < loss_count; ++index)
            total += ports<port_kind::loss>[index].weight * static_cast<double>(losses_[index]);
        return static_cast<scalar>(total);
    }

private:
    friend detail::replica<executors>;

    static constexpr bool from_caller = std::same_as<Loss, caller_gradients>;
    static constexpr bool deferred = Options.updates == updates::deferred || from_caller;

    executors() = default;

    detail::random_stream random_at(std::int64_t step) const {
        return detail::random_stream(seed_).split(static_cast<std::uint64_t>(step)).split(sum_.batches());
    }

    template <detail::compiled_plan Plan, user_data... Data>
    status receive(detail::runner<Plan>& call, const std::tuple<Data...>& data) {
        static_assert(!from_caller, "under caller_gradients there is no loss; call forward, backward and update");
        static_assert(!valid || from_caller || sizeof...(Data) == input_count + target_count,
                      "pass each of the model's inputs, then each target");
        this->forget_results();
        if constexpr (valid && sizeof...(Data) == input_count + target_count) {
            static_assert(sizeof(detail::verdict<detail::missing_flatten<training, detail::fixed_rank<Data>...>>) > 0);
            if (status received = call.template receive<port_kind::input, 0>(data); !received) return received;
            if (status received = call.template receive<port_kind::target, input_count>(data); !received)
                return detail::with_flatten_advice<training>(received);
        }
        return {};
    }

    template <detail::compiled_plan Plan> void note_results(const detail::runner<Plan>& call) {
        for (std::size_t index = 0; index < loss_count; ++index) losses_[index] = call.loss(index);
        outputs_.template note<Plan>(call.samples());
    }

    template <user_data... Data> status learn(const std::tuple<Data...>& data, std::int64_t step) {
        auto call = this->template start_call<training>();
        call.draw_from(random_at(step));
        if (status received = receive(call, data); !received) return received;
        if (status ran = run_gradients<stage::forward>(call); !ran) return ran;
        note_results(call);
        return {};
    }

    /// To the end of the backward pass, which under the eager schedule holds the updates.
    template <stage First> status run_gradients(detail::runner<training>& call) {
        detail::gradient_sum sum = sum_;
        if constexpr (deferred) {
            call.set(detail::control::keep_gradients, sum.open() ? 1 : 0);
            call.set(detail::control::gradient_weight,
                     sum.add(call.samples(), Options.reduction == reduction::mean && !from_caller));
        }
        if (status ran = call.template run<First, stage::backward>(team_, updates_.rules.data()); !ran) return ran;
        sum_ = sum;
        input_gradients_.template note<training>(call.samples());
        return {};
    }

    status apply_gradients() {
        last_norm_ = gradient_norm();
        sum_.close();
        if (!detail::is_finite(last_norm_))
            return status(
                failure::not_finite,
                "a gradient is not finite, so all were discarded; check the data, or lower the learning rate");
        if (max_norm_ > 0) sum_.clip(last_norm_, max_norm_);
        waiting_samples_ = 0;
        outputs_.forget_unless(purpose::train);
        auto call = this->template start_call<training>();
        call.set(detail::control::gradient_scale, sum_.scale());
        return call.template run<stage::update, stage::update>(team_, updates_.rules.data());
    }

    detail::update_rules<Optimizer, scalar, placed.size()> updates_;
    detail::gradient_sum sum_;
    double max_norm_ = 0;
    double last_norm_ = 0;
    std::uint64_t seed_ = 0;
    detail::random_stream waiting_random_{0};
    std::array<scalar, loss_count> losses_{};
};

} // namespace ingrain
