/// The compiled executors of one model, with the memory and threads that they share.
#pragma once

#include <ingrain/exec/inference.hpp>
#include <ingrain/exec/missing_flatten.hpp>
#include <ingrain/exec/mistakes.hpp>
#include <ingrain/exec/training.hpp>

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

/// What `training` needs of a model's three plans.
template <training_recipe Recipe>
class compiled_training : public inference<Recipe, purpose::train, mistake_in<Recipe>> {
    using base = inference<Recipe, purpose::train, mistake_in<Recipe>>;
    using main = typename base::main;
    template <port_kind Kind> static constexpr auto ports = base::template ports<Kind>;
    using base::valid;

public:
    using base::input_count, typename base::scalar;

    static constexpr bool from_caller = std::same_as<typename Recipe::loss_type, caller_gradients>;
    static constexpr bool deferred = Recipe::options.updates == updates::deferred || from_caller;
    static constexpr bool may_defer = deferred, may_be_eager = !deferred, may_be_from_caller = from_caller;

    static constexpr std::size_t target_count = ports<port_kind::target>.size();
    static constexpr std::size_t loss_count = ports<port_kind::loss>.size();
    static constexpr port_info target_info(std::size_t index) { return ports<port_kind::target>.at(index); }
    static constexpr port_info loss_info(std::size_t index) { return ports<port_kind::loss>.at(index); }

    static constexpr int state_slots = Recipe::optimizer_type::state_slots;
    static constexpr isize slot_bytes = main::tables.slot_bytes;
    static constexpr auto loss_groups = static_cast<std::size_t>(main::tables.loss_groups);
    static constexpr std::size_t parameter_extent = base::placed.size(), loss_extent = loss_count,
                                 group_extent = loss_groups;

    /// A copy, from the last backward pass. `Index` counts the real inputs.
    template <std::size_t Index> auto input_gradient() const {
        static_assert(Index < ports<port_kind::input_gradient>.size(),
                      "this needs options{.input_gradients = true}, and a real input of this index");
        return this->input_gradients_.template copy<Index>(this->memory_);
    }

protected:
    using training_call = typename base::template call_of<main>;

    static constexpr std::span<const placed_port> loss_ports() { return ports<port_kind::loss>; }

    template <user_data... Data> static auto data_check() {
        if constexpr (valid && sizeof...(Data) == input_count + target_count)
            return std::type_identity<checked<missing_flatten<main, fixed_rank<Data>...>>>{};
        else
            return std::type_identity<status>{};
    }
    /// Stops the compilation if the data's ranks show a missing flatten. Naming it early shortens the backtrace.
    template <user_data... Data> using checked_data = typename decltype(data_check<Data...>())::type;

    /// Each purpose has one plan, whatever the data.
    template <user_data... Data> static status select(purpose /*use*/, const std::tuple<Data...>& /*data*/) {
        return {};
    }

    template <compiled_plan Plan, user_data... Data>
    static status receive(runner<compiled_entry<Plan>>& call, const std::tuple<Data...>& data) {
        static_assert(!from_caller, "under caller_gradients there is no loss; call forward, backward and update");
        constexpr bool complete = sizeof...(Data) == input_count + target_count;
        static_assert(!valid || complete, "pass each of the model's inputs, then each target");
        if constexpr (valid && complete) {
            static_assert(sizeof(checked<missing_flatten<Plan, fixed_rank<Data>...>>) > 0);
            if (status received = base::template fill_ports<port_kind::input, 0>(call, data); !received)
                return received;
            return with_flatten_advice<Plan>(base::template fill_ports<port_kind::target, input_count>(call, data));
        }
        return {};
    }

    template <user_data... Data> status receive_gradients(training_call& call, const std::tuple<Data...>& data) const {
        constexpr bool delivers = sizeof...(Data) > target_count;
        static_assert(
            sizeof...(Data) == target_count + (delivers ? ports<port_kind::input_gradient>.size() : 0),
            "pass the gradient of each real output, and for backward_into a place for that of each real input");
        if constexpr (delivers)
            if (status fits = this->input_gradients_.template check<target_count>(call.samples(), data); !fits)
                return fits;
        return base::template fill_ports<port_kind::target, 0>(call, data);
    }

    template <user_data... Data>
    status deliver_input_gradients([[maybe_unused]] const std::tuple<Data...>& data) const {
        if constexpr (sizeof...(Data) > target_count)
            return this->input_gradients_.template deliver<target_count>(this->memory_, data);
        else
            return {};
    }
};

} // namespace detail

/// The layer under `trainer`: every call returns a status, and the caller counts the steps, from 1. Move-only.
template <model Model, loss_function Loss, optimizer Optimizer, options Options = options{},
          backend_choice Backend = backend::cpu<>, layout_tag Layout = layout::nhwc>
class executors
    : public detail::training<
          detail::compiled_training<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>>, Optimizer> {
    using main_plan =
        detail::compiled<detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>, purpose::train>;

public:
    using settings_type = settings<Optimizer>;

    static constexpr int subgraph_count = main_plan::tables.blocks.size();
    /// As in onert's training runtime, a set holds one model, of index 0.
    template <int ModelIndex, int Subgraph>
        requires(ModelIndex == 0 && 0 <= Subgraph && Subgraph < subgraph_count)
    using at = executor<Backend, Layout, main_plan, Subgraph>;
    using entry = executor<Backend, Layout, main_plan, 0>;

    static result<executors> create(const settings_type& chosen = {}) {
        executors made;
        const status begun =
            made.begin(chosen.optimizer, chosen.max_gradient_norm, chosen.seed, chosen.threads, chosen.buffers);
        if (!begun) return begun;
        return made;
    }

private:
    executors() = default;
};

} // namespace ingrain
