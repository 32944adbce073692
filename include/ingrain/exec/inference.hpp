/// What all executors of a model have, whether or not they train: memory, threads, weights and prediction.
#pragma once

#include <ingrain/backend/all.hpp>
#include <ingrain/exec/checked.hpp>
#include <ingrain/exec/executor.hpp>
#include <ingrain/exec/last_results.hpp>
#include <ingrain/exec/runner.hpp>
#include <ingrain/exec/weights.hpp>

namespace ingrain::detail {

/// `Main` is the purpose whose plan lays out the memory.
template <training_recipe Recipe, purpose Main, holds_error Mistake> class inference : checked<Mistake> {
protected:
    using main = compiled<Recipe, Main>;
    using predicting = compiled<Recipe, purpose::predict>;
    using evaluating = compiled<Recipe, Main == purpose::train ? purpose::evaluate : purpose::predict>;
    template <port_kind Kind>
    static constexpr auto ports =
        manifest<std::conditional_t<Kind == port_kind::output, predicting, main>>::template ports<Kind>;

    static constexpr bool valid = Mistake::error.empty();

    static constexpr region_sizes sizes{main::tables.region_bytes[0], main::tables.region_bytes[1],
                                        main::tables.region_bytes[2],
                                        std::max({main::tables.region_bytes[3], predicting::tables.region_bytes[3],
                                                  evaluating::tables.region_bytes[3]})};

public:
    using scalar = typename Recipe::scalar;
    using recipe = Recipe;
    static constexpr const auto& placed = manifest<main>::parameters;
    static constexpr const auto& listed_values = manifest<main>::values;
    static constexpr image_label label = label_for(placed, sizeof(scalar), sizes[0]);

    static constexpr std::size_t bytes(region which) {
        return static_cast<std::size_t>(sizes[static_cast<std::size_t>(which)]);
    }
    static constexpr std::size_t memory_bytes = static_cast<std::size_t>(sizes[0] + sizes[1] + sizes[2] + sizes[3]);
    /// Weights, frozen ones included; neither running statistics nor constants.
    static constexpr std::size_t parameter_count = static_cast<std::size_t>(count_weights(main::tables.parameters));

    static constexpr int max_batch = Recipe::options.batch;
    static constexpr std::size_t input_count = ports<port_kind::input>.size();
    static constexpr std::size_t output_count = ports<port_kind::output>.size();
    static constexpr port_info input_info(std::size_t index) { return ports<port_kind::input>.at(index); }
    static constexpr port_info output_info(std::size_t index) { return ports<port_kind::output>.at(index); }
    /// In the order in which the model made them.
    static constexpr auto parameters() {
        std::array<parameter_info, placed.size()> all{};
        std::copy(placed.begin(), placed.end(), all.begin());
        return all;
    }

    template <purpose Purpose = Main> static ingrain::plan plan() {
        return ingrain::plan(compiled<Recipe, Purpose>::tables.load());
    }

    int threads() const { return team_.size(); }
    const memory& regions() const { return memory_; }
    memory& regions() {
        waiting_samples_ = 0;
        return memory_;
    }
    detail::weights<scalar> weights() const { return {placed, regions()}; }
    detail::weights<scalar> weights() { return {placed, regions()}; }

    /// Predicts from io(inputs...), or from io(inputs..., outputs...) to have the outputs written too.
    template <user_data... Data> status execute(const std::tuple<Data...>& data) {
        auto call = start_call<purpose::predict>();
        return compute_outputs(call, data);
    }

    /// A copy of an output of the last call, which must have made it.
    template <std::size_t Index> auto output() const {
        static_assert(!valid || Index < output_count, "the model has no output of this index");
        if constexpr (Index < output_count)
            return outputs_.template copy<Index>(memory_);
        else
            return result<array<scalar>>(status{});
    }

    /// The same as doubles, for an index that is known only at run time. False if the call did not make it.
    bool read_output(std::size_t index, std::vector<double>& values) const {
        return outputs_.read(index, memory_, values);
    }

    /// The time of each step of the main plan so far.
    ingrain::profile profile() const {
        static_assert(Recipe::options.profile, "a profile needs options{.profile = true}");
        return {plan().steps(), {times_.begin(), times_.end()}};
    }

protected:
    /// Takes memory and starts threads. The weights stay as the memory has them.
    status start(int threads, const buffers& given) {
        if (status usable = check_threads(threads); !usable) return usable;
        if (status acquired = memory_.acquire(sizes, given, label); !acquired) return acquired;
        if constexpr (main::tables.threaded || evaluating::tables.threaded || predicting::tables.threaded)
            return team_.start(threads_for(threads, Recipe::options.max_threads));
        return {};
    }
    void initialise(std::uint64_t seed) { weights().initialise(seed, listed_values); }

    template <compiled_plan Plan> using call_of = runner<compiled_entry<Plan>>;

    template <purpose Purpose> call_of<compiled<Recipe, Purpose>> start_call(int samples = 0) {
        return {{}, memory_, Purpose == Main ? times_.data() : nullptr, samples};
    }

    /// Copies the items of `data` from `First` on into the ports of one kind.
    template <port_kind Kind, std::size_t First, std::size_t At = 0, compiled_plan Plan, user_data... Data>
    static status fill_ports(call_of<Plan>& call, const std::tuple<Data...>& data) {
        constexpr const auto& own = manifest<Plan>::template ports<Kind>;
        if constexpr (At < own.size()) {
            const status filled =
                call.template receive<element_type<own[At].element, scalar>>(Kind, own[At], std::get<First + At>(data));
            return filled ? fill_ports<Kind, First, At + 1>(call, data) : filled;
        }
        return {};
    }

    /// For a call that is about to use the workspace.
    void forget_results() {
        outputs_.forget();
        input_gradients_.forget();
        waiting_samples_ = 0;
    }

    template <compiled_plan Plan, user_data... Data>
    status compute_outputs(call_of<Plan>& call, const std::tuple<Data...>& data) {
        constexpr bool delivers = sizeof...(Data) == input_count + output_count;
        static_assert(!valid || delivers || sizeof...(Data) == input_count,
                      "pass each of the model's inputs, and for predict_into a place for each output");
        if constexpr (valid && (delivers || sizeof...(Data) == input_count)) {
            forget_results();
            if (status received = fill_ports<port_kind::input, 0>(call, data); !received) return received;
            if (status ran = call.template run<stage::forward, stage::forward>(team_); !ran) return ran;
            outputs_.note(call);
            if constexpr (delivers) return outputs_.template deliver<input_count>(memory_, data);
        }
        return {};
    }

    std::array<step_time, static_cast<std::size_t>(Recipe::options.profile ? main::tables.nodes.size() : 0)> times_{};
    memory memory_;
    team team_;
    last_results<predicting, port_kind::output> outputs_;
    last_results<main, port_kind::input_gradient> input_gradients_;
    /// Of a forward pass whose backward pass may still follow: nothing has touched the workspace or the weights since.
    int waiting_samples_ = 0;
};

} // namespace ingrain::detail
