/// Runs one subgraph of a plan.
#pragma once

#include <ingrain/backend/function_sequence.hpp>
#include <ingrain/exec/step.hpp>

namespace ingrain {
namespace detail {

/// The steps of one subgraph, for a function_sequence.
template <compiled_plan Plan, int Subgraph> struct subgraph_steps {
    template <int Rank> using function = step<Plan, Rank>;
    static constexpr bool in_parts = Plan::shares_kernels && Plan::tables.nodes.size() > most_inlined_steps;

    static constexpr bool belongs(const node& each, stage when) { return each.stage == when && each.block == Subgraph; }

    static constexpr int count(stage when) {
        int found = 0;
        for (const node& each : Plan::tables.nodes) found += belongs(each, when) ? 1 : 0;
        return found;
    }

    template <stage Stage> static constexpr auto indices() {
        small_list<int, count(Stage)> all;
        for (int rank = 0; rank < Plan::tables.nodes.size(); ++rank)
            if (belongs(Plan::tables.nodes[rank], Stage)) all.add(rank);
        return all;
    }
};

} // namespace detail

/// Backend and Layout are the subgraph's defaults; each step has those that the resolver gave it.
template <backend_choice Backend, layout_tag Layout, detail::compiled_plan Plan, int Subgraph> class executor {
public:
    using backend_type = Backend;
    using layout_type = Layout;
    static constexpr int subgraph = Subgraph;

    static constexpr int step_count(stage when) { return detail::subgraph_steps<Plan, Subgraph>::count(when); }

    /// Every thread calls this, and they must meet before the next stage. It is the one function of a stage: no kernel
    /// in it is reached through a pointer.
    template <stage Stage> INGRAIN_NOINLINE static void run(const detail::frame_of<Plan>& shared) {
        const detail::frame_of<Plan> own = shared; // which no store can alias, so its pointers stay in registers
        detail::function_sequence<detail::subgraph_steps<Plan, Subgraph>>::template run<Stage>(own);
    }
};

namespace detail {

template <compiled_plan Plan> struct compiled_entry {
    using plan = Plan;
    using scalar = typename Plan::scalar;
    static constexpr auto most_loss_groups = static_cast<std::size_t>(Plan::tables.loss_groups);

    static constexpr bool threaded() { return std::bool_constant<Plan::tables.threaded>::value; }
    static constexpr bool from_caller() { return std::bool_constant<Plan::tables.from_caller>::value; }
    static constexpr purpose use() { return Plan::purpose; }
    template <port_kind Kind> static constexpr std::span<const placed_port> ports() {
        return manifest<Plan>::template ports<Kind>;
    }
    static constexpr std::span<const placed_parameter> parameters() { return manifest<Plan>::parameters; }

    template <stage Stage> static void run(const frame<scalar>& f) {
        executor<typename Plan::backend_type, typename Plan::layout_type, Plan, 0>::template run<Stage>(f);
    }

    /// The backward stage, with after(step) following each step.
    template <callable<int> After>
    INGRAIN_NOINLINE static void run_backward(const frame<scalar>& shared, const After& after) {
        const watched_frame<After> own{shared, &after};
        function_sequence<watched_steps>::template run<stage::backward>(own);
    }

private:
    template <callable<int> After> struct watched_frame : frame<scalar> {
        const After* after;
    };

    struct watched_steps : subgraph_steps<Plan, 0> {
        template <int Step> struct function {
            INGRAIN_INLINE static void run(const auto& f) {
                step<Plan, Step>::run(f);
                (*f.after)(Step);
            }
        };
    };
};

} // namespace detail
} // namespace ingrain
