/// The passes in order, and the way to run them at run time.
#pragma once

#include <ingrain/compiler/assign_threads.hpp>
#include <ingrain/compiler/budget.hpp>
#include <ingrain/compiler/build_graph.hpp>
#include <ingrain/compiler/derive_backward.hpp>
#include <ingrain/compiler/fold_norms.hpp>
#include <ingrain/compiler/fuse.hpp>
#include <ingrain/compiler/fuse_attention.hpp>
#include <ingrain/compiler/fuse_norms.hpp>
#include <ingrain/compiler/insert_permutes.hpp>
#include <ingrain/compiler/keep_masks.hpp>
#include <ingrain/compiler/keep_trips.hpp>
#include <ingrain/compiler/mark_trainable.hpp>
#include <ingrain/compiler/place_buffers.hpp>
#include <ingrain/compiler/place_weights.hpp>
#include <ingrain/compiler/plan_kernels.hpp>
#include <ingrain/compiler/recompute.hpp>
#include <ingrain/compiler/remove_permutes.hpp>
#include <ingrain/compiler/remove_views.hpp>
#include <ingrain/compiler/repeat_channels.hpp>
#include <ingrain/compiler/schedule_updates.hpp>
#include <ingrain/compiler/work_in_place.hpp>
#include <ingrain/ops/all.hpp>

namespace ingrain {
namespace detail {

/// A compiler limits how long one constant evaluation may take, so the passes come in groups that are evaluated apart.
inline constexpr int pass_groups = 10;
/// Those before the first that depends on the limit of the workspace.
inline constexpr int groups_before_limit = 6;

constexpr void run_pass_group(int group, program& p, const job& task, const targets& all) {
    const bool trains = task.purpose == purpose::train;
    if (p.failed()) return;
    switch (group) {
    case 0:
        rectify_late(p);
        assign_backends(p, all);
        if (!p.failed()) fuse_attention(p, task, all);
        if (!p.failed()) permute_inserter(p).run(task.options, all.layout);
        if (!p.failed()) repeat_channels(p, all);
        if (trains) expect_folding(p);
        break;
    case 1:
        place_weights(p, all); // before dead code goes, which differs by purpose
        remove_permutes(p);
        if (trains) fold_norms(p, all);
        break;
    case 2:
        if (trains) mark_trainable(p, task.options.input_gradients);
        if (trains) backward_deriver(p).run();
        break;
    case 3:
        remove_views(p);
        if (trains) fuse_norms(p, all);
        if (trains) update_scheduler(p, task).run();
        remove_dead_nodes(p, true);
        if (trains) keep_masks(p);
        break;
    case 4: plan_kernels(p, all); break;
    case 5:
        fuser(p).run();
        keep_trips(p);
        break;
    case 6:
        recompute(p, task.workspace_limit);
        assign_threads(p, task.options.max_threads);
        break;
    case 7: in_place_finder(p).run(); break;
    case 8: place_buffers(p); break;
    default: tighten_buffers(p); break;
    }
    if (p.failed()) p.nodes = {};
}

/// All passes, at run time, over what build_graph made.
inline program lower(program p, const job& task, const targets& all) {
    for (int group = 0; group < groups_before_limit; ++group) run_pass_group(group, p, task, all);
    budget_search search{task.options.memory_budget};
    if (p.failed()) return p;
    program unlimited; // A refusal has its sizes, by which the least budget covers a trainer's other plans too.
    while (search.limit >= 0) {
        program tried = p;
        for (int group = groups_before_limit; group < pass_groups; ++group)
            run_pass_group(group, tried, {task.options, task.purpose, task.state_slots, search.limit}, all);
        if (search.accepts(tried)) return tried;
        const bool first = search.limit == 0;
        search = search.after(tried);
        if (first) unlimited = std::move(tried);
    }
    search.refuse(unlimited);
    return unlimited;
}

} // namespace detail

/// Plans a model of the library's operations at run time, and instantiates no kernel. `build` may be any function of
/// a graph, so it can depend on a file or a user's input. A mistake in the model is the plan's error().
template <loss_function Loss, optimizer Optimizer, backend_choice Backend, layout_tag Layout = layout::nhwc,
          std::invocable<graph&> Build>
plan make_plan(const Build& build, const options& chosen = {}, purpose use = purpose::train) {
    const detail::job task{chosen, use, Optimizer::state_slots};
    return plan(detail::lower(detail::build_graph<Loss>(build, task), task,
                              detail::resolution<Backend>::describe(Layout::id, detail::library_operations{})));
}

} // namespace ingrain
