/// The executors of one model, with the memory and threads that they share.
#pragma once

#include <ingrain/backend/builtin/control.hpp>
#include <ingrain/backend/builtin/permute.hpp>
#include <ingrain/backend/cpu/all.hpp>
#include <ingrain/backend/reference/all.hpp>
#include <ingrain/base/compile_error.hpp>
#include <ingrain/exec/last_outputs.hpp>
#include <ingrain/exec/runner.hpp>
#include <ingrain/exec/weights.hpp>

namespace ingrain {

/// What is chosen at run time.
template <optimizer Optimizer> struct settings {
    Optimizer optimizer{};
    std::uint64_t seed = 0;
    /// 0 is one for each core. More than options.max_threads are not started, nor any for a model too small to gain.
    int threads = 1;
    ingrain::buffers buffers{};
};

namespace detail {

/// The first mistake in any of a model's plans.
template <training_recipe Recipe> struct mistake_in {
    static constexpr message error = [] {
        const auto& training = compiled<Recipe, purpose::train>::tables;
        const auto& predicting = compiled<Recipe, purpose::predict>::tables;
        if (!training.error.empty() || !predicting.error.empty())
            return training.error.empty() ? predicting.error : training.error;
        const auto& ours = manifest<compiled<Recipe, purpose::train>>::parameters;
        const auto& theirs = manifest<compiled<Recipe, purpose::predict>>::parameters;
        const auto alike = [](const placed_parameter& a, const placed_parameter& b) {
            return a.name == b.name && a.shape == b.shape && a.packing == b.packing;
        };
        return std::ranges::equal(ours, theirs, alike)
                   ? message{}
                   : message{"the model must make and first use the same parameters whether or not g.training() holds"};
    }();
};

} // namespace detail

/// The layer under `trainer`: every call returns a status, and the caller counts the steps. Move-only.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class executors {
    using recipe = detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>;
    using training = detail::compiled<recipe, purpose::train>;
    using predicting = detail::compiled<recipe, purpose::predict>;
    using evaluating = detail::compiled<recipe, purpose::evaluate>;
    template <port_kind Kind>
    static constexpr auto ports =
        detail::manifest<std::conditional_t<Kind == port_kind::output, predicting, training>>::template ports<Kind>;
    static constexpr const auto& placed = detail::manifest<training>::parameters;

    static constexpr bool valid = detail::mistake_in<recipe>::error.empty();
    static_assert(sizeof(detail::verdict<detail::mistake_in<recipe>>) > 0);

    static constexpr detail::region_sizes sizes{
        training::tables.region_bytes[0], training::tables.region_bytes[1], training::tables.region_bytes[2],
        std::max({training::tables.region_bytes[3], predicting::tables.region_bytes[3],
                  evaluating::tables.region_bytes[3]})};

public:
    using scalar = typename recipe::scalar;
    using settings_type = settings<Optimizer>;

    static constexpr std::size_t bytes(region which) {
        return static_cast<std::size_t>(sizes[static_cast<std::size_t>(which)]);
    }
    static constexpr std::size_t memory_bytes = static_cast<std::size_t>(sizes[0] + sizes[1] + sizes[2] + sizes[3]);
    /// Weights, frozen ones included; neither running statistics nor constants.
    static constexpr std::size_t parameter_count =
        static_cast<std::size_t>(detail::count_weights(training::tables.parameters));

    static constexpr std::size_t input_count = ports<port_kind::input>.size();
    static constexpr std::size_t target_count = ports<port_kind::target>.size();
    static constexpr std::size_t output_count = ports<port_kind::output>.size();
    static constexpr std::size_t loss_count = ports<port_kind::loss>.size();
    static constexpr port_info input_info(std::size_t index) { return ports<port_kind::input>.at(index); }
    static constexpr port_info target_info(std::size_t index) { return ports<port_kind::target>.at(index); }
    static constexpr port_info output_info(std::size_t index) { return ports<port_kind::output>.at(index); }
    static constexpr port_info loss_info(std::size_t index) { return ports<port_kind::loss>.at(index); }
    /// In the order in which the model made them.
    static constexpr auto parameters() {
        std::array<parameter_info, placed.size()> all{};
        std::ranges::copy(placed, all.begin());
        return all;
    }

    static constexpr int subgraph_count = training::tables.blocks.size();
    /// As in onert's training runtime, a set holds one model, of index 0.
    template <int ModelIndex, int Subgraph>
        requires(ModelIndex == 0 && 0 <= Subgraph && Subgraph < subgraph_count)
    using at = executor<Backend, Layout, training, Subgraph>;
    using entry = executor<Backend, Layout, training, 0>;

    template <purpose Purpose = purpose::train> static ingrain::plan plan() {
        return ingrain::plan(detail::compiled<recipe, Purpose>::tables.load());
    }

    static result<executors> create(const settings_type& chosen = {}) {
        executors made;
        made.optimizer_ = chosen.optimizer;
        made.seed_ = chosen.seed;
        if (chosen.threads < 0)
            return status(failure::invalid_argument, "threads is ", chosen.threads,
                          "; it must be positive, or 0 for one a core");
        if (status acquired = made.memory_.acquire(sizes, chosen.buffers); !acquired) return acquired;
        if constexpr (training::tables.threaded || evaluating::tables.threaded || predicting::tables.threaded) {
            const int wanted =
                chosen.threads > 0 ? chosen.threads : static_cast<int>(std::thread::hardware_concurrency());
            // A copy: clang 19 takes the wrong address for a member of a template argument that has padding.
            constexpr int most = Options.max_threads;
            if (status started = made.team_.start(std::min(wanted, most)); !started) return started;
        }
        made.weights().initialise(chosen.seed, detail::manifest<training>::values);
        std::fill_n(made.memory_.template at<std::byte>(region::optimizer_state, 0), bytes(region::optimizer_state),
                    std::byte{});
        return made;
    }

    int threads() const { return team_.size(); }
    /// With the step, it decides every dropout mask.
    std::uint64_t seed() const { return seed_; }
    void reseed(std::uint64_t seed) { seed_ = seed; }
    Optimizer& optimizer() { return optimizer_; }
    const Optimizer& optimizer() const { return optimizer_; }
    detail::weights<scalar> weights() const { return {placed, memory_}; }

    /// Predicts from io(inputs...), or from io(inputs..., outputs...) to have the outputs written too.
    template <user_data... Data> status execute(const std::tuple<Data...>& data) {
        constexpr bool delivers = sizeof...(Data) == input_count + output_count;
        static_assert(!valid || delivers || sizeof...(Data) == input_count,
                      "pass each of the model's inputs, and for predict_into a place for each output");
        if constexpr (valid && (delivers || sizeof...(Data) == input_count)) {
            outputs_.forget();
            detail::runner<predicting> call(memory_);
            if (status received = call.template receive<port_kind::input, 0>(data); !received) return received;
            if (status ran = call.template run<stage::forward, stage::forward>(team_); !ran) return ran;
            outputs_.template note<predicting>(call.samples());
            if constexpr (delivers) return outputs_.template deliver<input_count>(memory_, data);
        }
        return {};
    }

    /// The losses and outputs of io(inputs..., targets...), as in prediction and with no update.
    template <user_data... Data> status evaluate(const std::tuple<Data...>& data) {
        detail::runner<evaluating> call(memory_);
        if (status received = receive(call, data); !received) return received;
        if (status ran = call.template run<stage::forward, stage::forward>(team_); !ran) return ran;
        note_results(call);
        return {};
    }

    /// A copy of an output of the last call, which must have made it.
    template <std::size_t Index> auto output() const {
        static_assert(!valid || Index < output_count, "the model has no output of this index");
        if constexpr (Index < output_count)
            return outputs_.template copy<Index>(memory_);
        else
            return result<array<scalar>>(status{});
    }

    /// One step on io(inputs..., targets...). Steps count from 1.
    template <user_data... Data> status train(const std::tuple<Data...>& data, std::int64_t step) {
        if (status prepared = prepare_rules(step); !prepared) return prepared;
        return learn<stage::update>(data, step);
    }

    /// Adds a batch's gradients to those since the last update, weighting it by its samples if the loss is a mean.
    template <user_data... Data> status accumulate(const std::tuple<Data...>& data, std::int64_t step) {
        static_assert(deferred, "accumulating gradients needs options{.updates = updates::deferred}");
        return learn<stage::backward>(data, step);
    }

    /// Applies the accumulated gradients.
    status update(std::int64_t step) {
        static_assert(deferred, "a separate update needs options{.updates = updates::deferred}");
        if (!sum_.open) return status(failure::wrong_order, "there are no gradients to apply; accumulate some first");
        if (status prepared = prepare_rules(step); !prepared) return prepared;
        detail::runner<training> call(memory_);
        call.set(detail::control::gradient_scale, sum_.scale());
        sum_.open = false;
        return call.template run<stage::update, stage::update>(team_, rules_.data());
    }

    /// The gradient that the next update will apply or, after it, the one that it applied.
    result<array<scalar>> gradient(std::string_view parameter) const {
        static_assert(deferred, "gradients are kept only under options{.updates = updates::deferred}");
        return weights().gradient(parameter, static_cast<scalar>(sum_.scale()));
    }

    /// One loss of the last step or evaluation, before its weight and before the update.
    scalar loss(std::size_t index) const { return losses_.at(index); }
    /// The weighted sum of those.
    scalar total_loss() const {
        double total = 0;
        for (std::size_t index = 0; index < loss_count; ++index)
            total += ports<port_kind::loss>[index].weight * static_cast<double>(losses_[index]);
        return static_cast<scalar>(total);
    }

private:
    static constexpr bool deferred = Options.updates == updates::deferred;

    /// The batches in the gradient sums. The first has weight 1, so that alone it keeps the eager schedule's bits.
    struct gradient_sum {
        bool open = false;
        double first_samples = 1;
        double weights = 1;
        std::uint64_t batches = 0;

        double add(int samples) {
            if (!std::exchange(open, true)) *this = {true, static_cast<double>(samples), 0};
            const double weight = Options.reduction == reduction::mean ? samples / first_samples : 1;
            weights += weight;
            ++batches;
            return weight;
        }
        double scale() const { return Options.reduction == reduction::mean ? 1 / weights : 1; }
    };

    executors() = default;

    status prepare_rules(std::int64_t step) {
        if (step < 1) return status(failure::invalid_argument, "step is ", step, "; steps count from 1");
        if constexpr (requires { optimizer_.problem(); })
            if (const std::string_view problem = optimizer_.problem(); !problem.empty())
                return status(failure::invalid_argument, "optimizer: ", problem);
        rules_.fill(optimizer_.template at<scalar>(step, {}));
        return {};
    }

    template <detail::compiled_plan Plan, user_data... Data>
    status receive(detail::runner<Plan>& call, const std::tuple<Data...>& data) {
        static_assert(!valid || sizeof...(Data) == input_count + target_count,
                      "pass each of the model's inputs, then each target");
        outputs_.forget();
        if constexpr (valid && sizeof...(Data) == input_count + target_count) {
            if (status received = call.template receive<port_kind::input, 0>(data); !received) return received;
            return call.template receive<port_kind::target, input_count>(data);
        }
        return {};
    }

    template <detail::compiled_plan Plan> void note_results(const detail::runner<Plan>& call) {
        for (std::size_t index = 0; index < loss_count; ++index) losses_[index] = call.loss(index);
        outputs_.template note<Plan>(call.samples());
    }

    template <stage Last, user_data... Data> status learn(const std::tuple<Data...>& data, std::int64_t step) {
        detail::runner<training> call(memory_);
        if (status received = receive(call, data); !received) return received;
        gradient_sum sum = sum_;
        call.draw_from(
            detail::random_stream(seed_).split(static_cast<std::uint64_t>(step)).split(sum.open ? sum.batches : 0));
        call.set(detail::control::keep_gradients, sum.open ? 1 : 0);
        call.set(detail::control::gradient_weight, sum.add(call.samples()));
        call.set(detail::control::gradient_scale, sum.scale());
        if (status ran = call.template run<stage::forward, Last>(team_, rules_.data()); !ran) return ran;
        sum.open = Last != stage::update;
        sum_ = sum;
        note_results(call);
        return {};
    }

    detail::memory memory_;
    detail::team team_;
    Optimizer optimizer_;
    std::uint64_t seed_ = 0;
    gradient_sum sum_;
    detail::last_outputs<predicting> outputs_;
    std::array<detail::rule_of<Optimizer, scalar>, placed.size()> rules_{};
    std::array<scalar, loss_count> losses_{};
};

} // namespace ingrain
