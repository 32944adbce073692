/// Runs the passes at compile time.
#pragma once

#include <ingrain/compiler/passes.hpp>
#include <ingrain/compiler/stored_program.hpp>

namespace ingrain::detail {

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
};

template <class Recipe>
concept training_recipe = model<typename Recipe::model_type> && optimizer<typename Recipe::optimizer_type>;

template <op_id Id>
concept is_registered = requires { typename registry<Id>::type; };

/// The program after `Groups` groups of passes.
template <training_recipe Recipe, purpose Purpose, int Groups> struct lowered {
    static constexpr const auto& before = stored<lowered<Recipe, Purpose, Groups - 1>>;
    static constexpr table_sizes guess = [] {
        table_sizes room = before.needed;
        room.tensors = 4 * room.tensors + 16;
        room.nodes = 5 * room.nodes + 16;
        room.kinds += 16;
        room.ports *= 2;

        return room;
    }();

    static constexpr program make() {
        program p = before.load();
        const targets all = resolution<typename Recipe::backend_type>::describe(
            Recipe::layout_type::id, kinds(std::make_integer_sequence<int, before.kinds.size()>{}));
        run_pass_group(Groups - 1, p, {Recipe::options, Purpose, Recipe::optimizer_type::state_slots}, all);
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

template <training_recipe Recipe, purpose Purpose> struct lowered<Recipe, Purpose, 0> {
    static constexpr table_sizes guess{2048, 1024, 512, 32, 32, 64, 1024, 32768, 1024};

    static constexpr program make() {
        program p = build_graph<typename Recipe::loss_type>([](graph& g) { Recipe::model_type::build(g); },
                                                            {Recipe::options, Purpose, 0});
        if (p.failed()) p.nodes = {};
        return p;
    }
};

/// A finished plan, as a type.
template <training_recipe Recipe, purpose Purpose> struct compiled : Recipe {
    static constexpr const auto& tables = stored<lowered<Recipe, Purpose, pass_groups>>;
    static constexpr ingrain::purpose purpose = Purpose;
    static constexpr bool shares_kernels =
        Recipe::options.kernels == kernel_calls::shared ||
        (Recipe::options.kernels == kernel_calls::automatic && tables.nodes.size() > most_inlined_steps);
};

template <class Plan>
concept compiled_plan = training_recipe<Plan> && requires { Plan::tables.nodes; };

} // namespace ingrain::detail
