/// Runs one subgraph of a plan.
#pragma once

#include <ingrain/backend/function_sequence.hpp>
#include <ingrain/exec/step.hpp>

namespace ingrain {

/// Backend and Layout are the subgraph's defaults; each step has those that the resolver gave it.
template <backend_choice Backend, layout_tag Layout, detail::compiled_plan Plan, int Subgraph> class executor {
public:
    using backend_type = Backend;
    using layout_type = Layout;
    static constexpr int subgraph = Subgraph;

    static constexpr int step_count(stage when) {
        return static_cast<int>(std::ranges::count_if(
            Plan::tables.nodes, [when](const detail::node& step) { return belongs(step, when); }));
    }

    /// Every thread calls this, and they must meet before the next stage. It is the one function of a stage: no kernel
    /// in it is reached through a pointer.
    template <stage Stage> INGRAIN_NOINLINE static void run(const detail::frame_of<Plan>& shared) {
        const detail::frame_of<Plan> own = shared; // which no store can alias, so its pointers stay in registers
        detail::function_sequence<steps>::template run<Stage>(own);
    }

private:
    static constexpr bool belongs(const detail::node& step, stage when) {
        return step.stage == when && step.block == Subgraph;
    }

    template <stage Stage> static constexpr auto ranks() {
        detail::small_list<int, step_count(Stage)> all;
        for (int rank = 0; rank < Plan::tables.nodes.size(); ++rank)
            if (belongs(Plan::tables.nodes[rank], Stage)) all.add(rank);
        return all;
    }

    struct steps {
        template <int Rank> using function = detail::step<Plan, Rank>;
        template <stage Stage> static constexpr auto indices() { return ranks<Stage>(); }
    };
};

} // namespace ingrain
