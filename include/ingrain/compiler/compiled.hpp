/// Runs the passes at compile time.
#pragma once

#include <ingrain/compiler/passes.hpp>
#include <ingrain/compiler/stored_program.hpp>

namespace ingrain::detail {

constexpr options without_budget(options chosen) {
    chosen.memory_budget = lesser(chosen.memory_budget, 0); // A negative one is still to be refused.
    return chosen;
}

/// All that a plan depends on but its purpose. Templates take this tag, never a plan itself, which keeps symbols short.
template <model Model, loss_function Loss, optimizer Optimizer, options Options, backend_choice Backend,
          layout_tag Layout>
struct recipe {
    using model_type = Model;
    using loss_type = Loss;
    using optimizer_type = Optimizer;
    using backend_type = Backend;
    using layout_type = Layout;
    using scalar = std::conditional_t<Options.precision == precision::float64, double, float>;
    static constexpr ingrain::options options = Options;
    /// No pass reads the budget, so trainers that differ only in that share the work of all passes.
    using unbudgeted = recipe<Model, Loss, Optimizer, without_budget(Options), Backend, Layout>;
};

template <class Recipe>
concept training_recipe = model<typename Recipe::model_type> && optimizer<typename Recipe::optimizer_type>;

template <op_id Id>
concept is_registered = requires { typename registry<Id>::type; };

/// The program after `Groups` groups of passes, with this limit on its workspace.
template <training_recipe Recipe, purpose Purpose, int Groups, isize Limit = 0> struct lowered {
    static constexpr const auto& before =
        stored<lowered<Recipe, Purpose, Groups - 1, (Groups - 1 > groups_before_limit ? Limit : 0)>>;
    static constexpr table_sizes guess = [] {
        table_sizes room = before.needed;
        room.tensors = 4 * room.tensors + 16;
        room.nodes = 5 * room.nodes + 16;
        room.kinds += 16;
        room.ports *= 2;
        return room.rounded();
    }();

    static constexpr program make() {
        program p = before.load();
        const targets all = resolution<typename Recipe::backend_type>::describe(
            Recipe::layout_type::id, kinds(std::make_integer_sequence<int, before.kinds.size()>{}));
        run_pass_group(Groups - 1, p, {Recipe::options, Purpose, Recipe::optimizer_type::state_slots, Limit}, all);
        return p;
    }

private:
    /// The types of the operations in the graph so far.
    template <int... At> static constexpr auto kinds(std::integer_sequence<int, At...> /*positions*/) {
        static_assert(
            (is_registered<before.kinds[At]->id> && ...),
            "an operation is not registered; add: template <> struct ingrain::registry<ingrain::id_of<my_op>> : ingrain::registered<my_op> {};");
        return type_list<operation_of<before.kinds[At]->id>...>{};
    }
};

/// Runs the user's part of `build_graph` alone, so that a compiler that refuses it has a short story to tell.
template <training_recipe Recipe> constexpr bool rehearse() {
    using user_model = typename Recipe::model_type;
    program p = empty_program({Recipe::options, purpose::predict, 0});
    graph g(p, {Recipe::options.frozen, Recipe::options.train_only});
    if (!p.failed()) user_model::build(g);
    if (!p.failed()) insert_losses<typename Recipe::loss_type>(g, Recipe::options.reduction);
    return true;
}

/// Asked first, because each use of a plan that is no constant would be one more error.
template <class Recipe>
concept builds_at_compile_time = requires { typename std::bool_constant<rehearse<typename Recipe::unbudgeted>()>; };

template <training_recipe Recipe, purpose Purpose> struct lowered<Recipe, Purpose, 0> {
    static constexpr table_sizes guess{2048, 1024, 512, 32, 32, 64, 1024, 1024};

    static constexpr program make() {
        program p;
        if constexpr (builds_at_compile_time<Recipe>)
            p = build_graph<typename Recipe::loss_type>([](graph& g) { Recipe::model_type::build(g); },
                                                        {Recipe::options, Purpose, 0});
        else
            p.fail("the model's build must be constexpr, and so must all that it calls");
        if (p.failed()) p.nodes = {};
        return p;
    }
};

/// The plan without a limit, marked as failed.
template <training_recipe Recipe, purpose Purpose, budget_search Search> struct over_budget {
    static constexpr const auto& unlimited = stored<lowered<Recipe, Purpose, pass_groups>>;
    static constexpr table_sizes guess = unlimited.needed;

    static constexpr program make() {
        program p = unlimited.load();
        Search.refuse(p);
        return p;
    }
};

template <training_recipe Recipe, purpose Purpose, budget_search Search> constexpr const auto& within_budget() {
    if constexpr (Search.limit < 0) {
        return stored<over_budget<Recipe, Purpose, Search>>;
    } else {
        using tried = lowered<Recipe, Purpose, pass_groups, Search.limit>;
        if constexpr (Search.accepts(stored<tried>))
            return stored<tried>;
        else
            return within_budget<Recipe, Purpose, Search.after(stored<tried>)>();
    }
}

/// A finished plan, as a type.
template <training_recipe Recipe, purpose Purpose> struct compiled : Recipe {
    static constexpr const auto& tables =
        within_budget<typename Recipe::unbudgeted, Purpose, budget_search{Recipe::options.memory_budget}>();
    static constexpr ingrain::purpose purpose = Purpose;
    static constexpr bool shares_kernels =
        Recipe::options.kernels == kernel_calls::shared ||
        (Recipe::options.kernels == kernel_calls::automatic && tables.nodes.size() > most_inlined_steps);
};

template <class Plan>
concept compiled_plan = training_recipe<Plan> && requires { Plan::tables.nodes; };

} // namespace ingrain::detail
