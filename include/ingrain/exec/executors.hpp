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
    /// 0 is one for each core that the process may use. More than options.max_threads are not started, nor any for a
    /// model too small to gain.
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

    static constexpr bool from_caller = std::same_as<Loss, caller_gradients>;
    static constexpr bool deferred = Options.updates == updates::deferred || from_caller;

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

    /// The factors of `tune`, in the order of `placed`.
    std::span<tuning> tunings() { return updates_.tunings; }
    std::span<const tuning> tunings() const { return updates_.tunings; }
    double max_gradient_norm() const { return max_norm_; }
    /// It has an effect only if `deferred`.
    void set_max_gradient_norm(double most) { max_norm_ = most; }

    /// The losses and outputs of io(inputs..., targets...), as in prediction and with no update.
    template <user_data... Data> status evaluate(const std::tuple<Data...>& data) {
        auto call = this->template start_call<typename base::evaluating>();
        return run_losses<stage::forward>(call, data);
    }

    /// One step on io(inputs..., targets...).
    template <user_data... Data> status train(const std::tuple<Data...>& data, std::int64_t step) {
        if (status prepared = updates_.prepare(step); !prepared) return prepared;
        if constexpr (deferred) {
            if (status learnt = add_batch(data, step, !sum_.open()); !learnt) return learnt;
            return apply_gradients();
        } else {
            auto call = this->template start_call<training>();
            call.draw_from(random_at(step));
            if (status ran = run_losses<stage::backward>(call, data); !ran) return ran;
            input_gradients_.template note<training>(call.samples());
            return {};
        }
    }

    /// Adds a batch's gradients to those since the last update, weighting it by its divisor if the loss is a mean.
    template <user_data... Data> status accumulate(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(deferred, "accumulating gradients needs options{.updates = updates::deferred}");
        return add_batch(data, step, false);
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
        const bool keeps = sum_.open();
        if (status ran = run_backward(call, keeps, sum_.add(1, false)); !ran) return discarding(ran);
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
        return sum_.open() ? sum_.scale() * detail::euclidean_norm<scalar>(gradient_sums()) : last_norm_;
    }

    /// A copy, from the last backward pass. `Index` counts the real inputs.
    template <std::size_t Index> auto input_gradient() const {
        static_assert(Index < ports<port_kind::input_gradient>.size(),
                      "this needs options{.input_gradients = true}, and the index of a real input");
        return input_gradients_.template copy<Index>(memory_);
    }

    /// One loss of the last step or evaluation, before its weight and before the update.
    scalar loss(std::size_t index) const { return losses_[checked_loss(index)]; }
    /// What it was a mean over: the total weight of its counted labels, or else the samples.
    double divisor(std::size_t index) const { return divisors_[checked_loss(index)]; }
    /// What it counts for in the total.
    static constexpr double loss_weight(std::size_t index) { return ports<port_kind::loss>.at(index).weight; }

    /// The weighted sum of the losses.
    scalar total_loss() const {
        double total = 0;
        for (std::size_t index = 0; index < loss_count; ++index)
            total += loss_weight(index) * static_cast<double>(losses_[index]);
        return static_cast<scalar>(total);
    }

private:
    friend detail::replica<executors>;

    static constexpr bool averages(std::size_t loss) { return ports<port_kind::loss>[loss].averages; }
    static constexpr auto loss_groups = static_cast<std::size_t>(training::tables.loss_groups);

    executors() = default;

    static std::size_t checked_loss(std::size_t index) {
        if (index >= loss_count)
            status(failure::invalid_argument, "there is no loss ", index, "; the model has ", loss_count).check();
        return index;
    }

    std::span<scalar> gradient_sums() const {
        constexpr isize size = training::tables.slot_bytes;
        return {memory_.template at<scalar>(region::optimizer_state, Optimizer::state_slots * size),
                size / sizeof(scalar)};
    }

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

    /// From the data to the end of a stage. Under the eager schedule the backward stage holds the updates.
    template <stage Last, detail::compiled_plan Plan, user_data... Data>
    status run_losses(detail::runner<Plan>& call, const std::tuple<Data...>& data) {
        if (status received = receive(call, data); !received) return received;
        if (status ran = call.template run<stage::forward, Last>(team_, updates_.rules.data()); !ran) return ran;
        for (std::size_t index = 0; index < loss_count; ++index) {
            losses_[index] = call.loss(index);
            divisors_[index] = call.divisor(index);
        }
        outputs_.template note<Plan>(call.samples());
        return {};
    }

    /// sums = (keeps ? sums : 0) + weight * gradients.
    status run_backward(detail::runner<training>& call, bool keeps, double weight) {
        call.set(detail::control::keep_gradients, keeps ? 1 : 0);
        call.set(detail::control::gradient_weight, weight);
        const status ran = call.template run<stage::backward, stage::backward>(team_);
        input_gradients_.template note<training>(call.samples());
        return ran;
    }

    status discarding(const status& problem) {
        sum_.close();
        return problem;
    }

    template <user_data... Data> status add_batch(const std::tuple<Data...>& data, std::int64_t step, bool alone) {
        return add_batch(
            random_at(step), alone, [&](auto& call) { return run_losses<stage::forward>(call, data); },
            [&](auto& call, bool keeps, double weight) { return run_backward(call, keeps, weight); },
            [](std::size_t /*loss*/) { return 1.0; });
    }

    /// Adds a batch to the sums, or makes it `alone` the next update. `share(loss)` is this process's part of a mean.
    template <std::invocable<detail::runner<training>&> Forward,
              std::invocable<detail::runner<training>&, bool, double> Backward, std::invocable<std::size_t> Share>
    status add_batch(const detail::random_stream& masks, bool alone, const Forward& run_forward,
                     const Backward& run_gradients, const Share& share) {
        const bool first = !sum_.open();
        const std::size_t passes = loss_groups == 0 || alone ? 1 : loss_groups;
        for (std::size_t pass = 0; pass < passes; ++pass) {
            auto call = this->template start_call<training>();
            call.draw_from(masks);
            if (status ran = run_forward(call); !ran) return ran;
            if constexpr (loss_groups == 0) {
                const double weight =
                    loss_count == 0 ? sum_.add(1, false) : sum_.add(divisors_[0], averages(0)) * share(0);
                if (status ran = run_gradients(call, !first, weight); !ran) return discarding(ran);
            } else {
                const bool whole = pass + 1 == passes;
                std::array<std::optional<double>, loss_groups> divisors{};
                for (std::size_t index = 0; index < loss_count; ++index) {
                    const auto group = static_cast<std::size_t>(ports<port_kind::loss>[index].group);
                    if (averages(index)) divisors[group] = divisors_[index];
                    call.set(detail::control::loss_factors, whole || group == pass ? share(index) : 0, group);
                }
                call.set(detail::control::tracks_statistics, whole ? 1 : 0);
                if (status ran = run_gradients(call, false, 1); !ran) return discarding(ran);
                if (!alone) means_.take(pass, first, divisors, gradient_sums());
                if (whole) sum_.add(1, false);
            }
        }
        return {};
    }

    status apply_gradients() {
        last_norm_ = gradient_norm();
        sum_.close();
        if (!detail::is_finite(last_norm_))
            return status(failure::not_finite, "the gradient of '", this->weights().spoilt_gradient(),
                          "' is not finite, so all were discarded; check the data, or lower the learning rate");
        if (max_norm_ > 0) sum_.clip(last_norm_, max_norm_);
        waiting_samples_ = 0;
        outputs_.forget_unless(purpose::train);
        auto call = this->template start_call<training>();
        call.set(detail::control::gradient_scale, sum_.scale());
        return call.template run<stage::update, stage::update>(team_, updates_.rules.data());
    }

    detail::update_rules<Optimizer, scalar, placed.size()> updates_;
    detail::gradient_sum sum_;
    [[no_unique_address]] detail::group_means<scalar, loss_groups> means_;
    double max_norm_ = 0;
    double last_norm_ = 0;
    std::uint64_t seed_ = 0;
    detail::random_stream waiting_random_{0};
    std::array<scalar, loss_count> losses_{};
    std::array<double, loss_count> divisors_{};
};

} // namespace ingrain
