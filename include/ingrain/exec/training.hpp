/// Steps, gradient sums and updates, over the plans of either executor.
#pragma once

#include <ingrain/exec/gradient_sum.hpp>
#include <ingrain/exec/runner.hpp>
#include <ingrain/exec/update_rules.hpp>

namespace ingrain::detail {

/// A model's plans with their memory and threads: compiled_training or runtime_engine. What this class reads of one is
/// a constant in the first and a value in the second.
template <class Engine>
concept training_engine = requires {
    typename Engine::scalar;
    Engine::may_defer;
};

/// Runs the steps of a set of executors together with other processes; see dist/.
template <class Executors>
    requires std::is_class_v<Executors>
class replica;

/// Every call returns a status, and the caller counts the steps, from 1.
template <training_engine Engine, optimizer Optimizer> class training : public Engine {
    using Engine::input_gradients_, Engine::memory_, Engine::outputs_, Engine::team_, Engine::waiting_samples_;

public:
    using typename Engine::scalar;
    using optimizer_type = Optimizer;

    /// With the step, it decides every dropout mask.
    std::uint64_t seed() const { return seed_; }
    void reseed(std::uint64_t seed) { seed_ = seed; }
    Optimizer& optimizer() { return updates_.settings; }
    const Optimizer& optimizer() const { return updates_.settings; }
    status tune(std::string_view names, const tuning& factors) { return updates_.tune(this->placed, names, factors); }

    /// The factors of `tune`, in the order of `placed`.
    std::span<tuning> tunings() { return updates_.tunings; }
    std::span<const tuning> tunings() const { return updates_.tunings; }
    double max_gradient_norm() const { return max_norm_; }
    /// It has an effect only if `deferred`.
    void set_max_gradient_norm(double most) { max_norm_ = most; }

    /// The losses and outputs of io(inputs..., targets...), as in prediction and with no update.
    template <user_data... Data> status evaluate(const std::tuple<Data...>& data) {
        if (status planned = this->select(purpose::evaluate, data); !planned) return planned;
        auto call = this->template start_call<purpose::evaluate>();
        return run_losses<stage::forward>(call, data);
    }

    /// One step on io(inputs..., targets...).
    template <user_data... Data> status train(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(sizeof(typename Engine::template checked_data<Data...>) > 0);
        if (status prepared = updates_.prepare(step); !prepared) return prepared;
        if constexpr (Engine::may_defer)
            if (this->deferred) {
                if (status learnt = add_batch(data, step, !sum_.open()); !learnt) return learnt;
                return apply_gradients();
            }
        if constexpr (Engine::may_be_eager) {
            if (status planned = this->select(purpose::train, data); !planned) return planned;
            auto call = this->template start_call<purpose::train>();
            call.draw_from(random_at(step));
            if (status ran = run_losses<stage::backward>(call, data); !ran) return ran;
            input_gradients_.note(call);
        }
        return {};
    }

    /// Adds a batch's gradients to those since the last update, weighting it by its divisor if the loss is a mean.
    template <user_data... Data> status accumulate(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(Engine::may_defer, "accumulating gradients needs options{.updates = updates::deferred}");
        return this->deferred ? add_batch(data, step, false) : needs_deferred("accumulating gradients");
    }

    /// As `execute`, but in training mode, and it keeps what `backward` needs.
    template <user_data... Data> status forward(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(Engine::may_be_from_caller,
                      "a separate forward and backward pass need the loss caller_gradients");
        if (!this->from_caller) return needs_caller_gradients();
        if (status planned = this->select(purpose::train, data); !planned) return planned;
        auto call = this->template start_call<purpose::train>();
        call.draw_from(waiting_random_ = random_at(step));
        const status ran = this->compute_outputs(call, data);
        if (ran) waiting_samples_ = call.samples();
        return ran;
    }

    /// Adds to the gradients since the last update, from io(gradients of the real outputs...). Places for the gradients
    /// of the real inputs may follow.
    template <user_data... Data> status backward(const std::tuple<Data...>& data) {
        static_assert(Engine::may_be_from_caller,
                      "a separate forward and backward pass need the loss caller_gradients");
        if (!this->from_caller) return needs_caller_gradients();
        if (waiting_samples_ == 0)
            return status(
                failure::wrong_order,
                "backward needs a forward pass of its own, with no prediction or change of weights in between");
        auto call = this->template start_call<purpose::train>(waiting_samples_);
        if (status received = this->receive_gradients(call, data); !received) return received;
        waiting_samples_ = 0;
        call.draw_from(waiting_random_); // for a mask that is made again
        const bool keeps = sum_.open();
        if (status ran = run_backward(call, keeps, sum_.add(1, false)); !ran) return discarding(ran);
        return this->deliver_input_gradients(data);
    }

    /// Applies the accumulated gradients or, if any is not finite, discards them.
    status update(std::int64_t step) {
        static_assert(Engine::may_defer, "a separate update needs options{.updates = updates::deferred}");
        if (!this->deferred) return needs_deferred("a separate update");
        if (!sum_.open()) return status(failure::wrong_order, "there are no gradients to apply; accumulate some first");
        if (status prepared = updates_.prepare(step); !prepared) return prepared;
        return apply_gradients();
    }

    /// Whether gradients wait for an update.
    bool accumulating() const { return sum_.open(); }
    void discard_gradients() { sum_.close(); }

    /// The gradient that the next update will apply or, after it, the one that it applied.
    result<array<scalar>> gradient(std::string_view parameter) const {
        static_assert(Engine::may_defer, "gradients are kept only under options{.updates = updates::deferred}");
        if (!this->deferred) return needs_deferred("keeping gradients");
        return this->weights().gradient(parameter, static_cast<scalar>(sum_.scale()));
    }

    /// Of all those gradients together, before any clipping.
    double gradient_norm() const {
        static_assert(Engine::may_defer, "gradients are kept only under options{.updates = updates::deferred}");
        if (!this->deferred) needs_deferred("keeping gradients").check();
        return sum_.open() ? sum_.scale() * euclidean_norm<scalar>(gradient_sums()) : last_norm_;
    }

    /// One loss of the last step or evaluation, before its weight and before the update.
    scalar loss(std::size_t index) const { return losses_[checked_loss(index)]; }
    /// What it was a mean over: the total weight of its counted labels, or else the samples.
    double divisor(std::size_t index) const { return divisors_[checked_loss(index)]; }
    /// For a step that took several calls: what those two are for all of them together.
    void note_loss(std::size_t index, double mean, double over) {
        losses_[checked_loss(index)] = static_cast<scalar>(mean);
        divisors_[index] = over;
    }
    /// Whether it is a mean, and not a sum over the batch.
    bool loss_averages(std::size_t index) const { return this->loss_ports()[checked_loss(index)].averages; }
    /// What it counts for in the total.
    double loss_weight(std::size_t index) const { return this->loss_ports()[checked_loss(index)].weight; }

    /// The weighted sum of the losses.
    scalar total_loss() const {
        double total = 0;
        for (std::size_t index = 0; index < losses_.size(); ++index)
            total += this->loss_ports()[index].weight * static_cast<double>(losses_[index]);
        return static_cast<scalar>(total);
    }

protected:
    /// Once the engine has its plans: takes memory, starts threads, and gives the weights their first values.
    status begin(const Optimizer& chosen, double max_norm, std::uint64_t seed, int threads, const buffers& given) {
        if (!(max_norm >= 0))
            return status(failure::invalid_argument, "max_gradient_norm must be positive, or 0 for none");
        if (max_norm > 0 && !this->deferred) return needs_deferred("max_gradient_norm");
        updates_.begin(chosen, this->placed.size());
        losses_.resize(this->loss_count);
        divisors_.resize(this->loss_count);
        means_.resize(this->loss_groups);
        max_norm_ = max_norm;
        seed_ = seed;
        if (status started = this->start(threads, given); !started) return started;
        this->initialise(seed);
        std::fill_n(memory_.template at<std::byte>(region::optimizer_state, 0), this->bytes(region::optimizer_state),
                    std::byte{});
        return {};
    }

private:
    template <class Executors>
        requires std::is_class_v<Executors>
    friend class replica;

    using training_call = typename Engine::training_call;

    static status needs_deferred(std::string_view what) {
        return status(failure::invalid_argument, what, " needs options{.updates = updates::deferred}");
    }

    static status needs_caller_gradients() {
        return status(failure::invalid_argument, "a separate forward and backward pass need the loss caller_gradients");
    }

    std::size_t checked_loss(std::size_t index) const {
        if (index >= losses_.size())
            status(failure::invalid_argument, "there is no loss ", index, "; the model has ", losses_.size()).check();
        return index;
    }

    std::span<scalar> gradient_sums() const {
        return {memory_.template at<scalar>(region::optimizer_state, this->state_slots * this->slot_bytes),
                static_cast<std::size_t>(this->slot_bytes) / sizeof(scalar)};
    }

    random_stream random_at(std::int64_t step) const {
        return random_stream(seed_).split(static_cast<std::uint64_t>(step)).split(sum_.batches());
    }

    /// From the data to the end of a stage. Under the eager schedule the backward stage holds the updates.
    template <stage Last, plan_entry Entry, user_data... Data>
    status run_losses(runner<Entry>& call, const std::tuple<Data...>& data) {
        this->forget_results();
        if (status received = this->receive(call, data); !received) return received;
        if (status ran = call.template run<stage::forward, Last>(team_, updates_.rules.data()); !ran) return ran;
        for (std::size_t index = 0; index < losses_.size(); ++index) {
            losses_[index] = call.loss(index);
            divisors_[index] = call.divisor(index);
        }
        outputs_.note(call);
        return {};
    }

    /// sums = (keeps ? sums : 0) + weight * gradients.
    status run_backward(training_call& call, bool keeps, double weight) {
        call.set(control::keep_gradients, keeps ? 1 : 0);
        call.set(control::gradient_weight, weight);
        const status ran = call.template run<stage::backward, stage::backward>(team_);
        input_gradients_.note(call);
        return ran;
    }

    status discarding(const status& problem) {
        sum_.close();
        return problem;
    }

    template <user_data... Data> status add_batch(const std::tuple<Data...>& data, std::int64_t step, bool alone) {
        if (status planned = this->select(purpose::train, data); !planned) return planned;
        return add_batch(
            random_at(step), alone, [&](training_call& call) { return run_losses<stage::forward>(call, data); },
            [&](training_call& call, bool keeps, double weight) { return run_backward(call, keeps, weight); },
            [](std::size_t /*loss*/) { return 1.0; });
    }

    /// Adds a batch to the sums, or makes it `alone` the next update. `share(loss)` is this process's part of a mean.
    template <std::invocable<training_call&> Forward, std::invocable<training_call&, bool, double> Backward,
              std::invocable<std::size_t> Share>
    status add_batch(const random_stream& masks, bool alone, const Forward& run_forward, const Backward& run_gradients,
                     const Share& share) {
        const std::span<const placed_port> losses = this->loss_ports();
        const bool first = !sum_.open();
        const std::size_t passes = this->loss_groups == 0 || alone ? 1 : this->loss_groups;
        for (std::size_t pass = 0; pass < passes; ++pass) {
            auto call = this->template start_call<purpose::train>();
            call.draw_from(masks);
            if (status ran = run_forward(call); !ran) return ran;
            if (this->loss_groups == 0) {
                const double weight =
                    losses.empty() ? sum_.add(1, false) : sum_.add(divisor(0), losses[0].averages) * share(0);
                const status ran = run_gradients(call, !first, weight);
                return ran ? ran : discarding(ran);
            }
            const bool whole = pass + 1 == passes;
            for (std::size_t index = 0; index < losses.size(); ++index) {
                const auto group = static_cast<std::size_t>(losses[index].group);
                means_.divide(group, losses[index].averages ? std::optional(divisors_[index]) : std::nullopt);
                call.set(control::loss_factors, whole || group == pass ? share(index) : 0, group);
            }
            call.set(control::tracks_statistics, whole ? 1 : 0);
            if (status ran = run_gradients(call, false, 1); !ran) return discarding(ran);
            if (!alone) means_.take(pass, first, gradient_sums());
        }
        sum_.add(1, false);
        return {};
    }

    status apply_gradients() {
        last_norm_ = gradient_norm();
        sum_.close();
        if (!is_finite(last_norm_))
            return status(failure::not_finite, "the gradient of '", this->weights().spoilt_gradient(),
                          "' is not finite, so all were discarded; check the data, or lower the learning rate");
        if (max_norm_ > 0) sum_.clip(last_norm_, max_norm_);
        waiting_samples_ = 0;
        outputs_.forget_unless(purpose::train);
        auto call = this->template start_call<purpose::train>();
        call.set(control::gradient_scale, sum_.scale());
        return call.template run<stage::update, stage::update>(team_, updates_.rules.data());
    }

    update_rules<Optimizer, scalar, Engine::parameter_extent> updates_;
    gradient_sum sum_;
    [[no_unique_address]] group_means<scalar, Engine::group_extent> means_;
    double max_norm_ = 0;
    double last_norm_ = 0;
    std::uint64_t seed_ = 0;
    random_stream waiting_random_{0};
    sized<scalar, Engine::loss_extent> losses_{};
    sized<double, Engine::loss_extent> divisors_{};
};

} // namespace ingrain::detail
