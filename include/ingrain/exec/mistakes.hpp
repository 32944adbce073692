/// A trainer has three plans, which share weights, workspace and data. This finds what is wrong in one or between them.
#pragma once

#include <ingrain/exec/manifest.hpp>

namespace ingrain::detail {

template <training_recipe Recipe> class mistake_in {
    using training = compiled<Recipe, purpose::train>;
    using evaluating = compiled<Recipe, purpose::evaluate>;
    using predicting = compiled<Recipe, purpose::predict>;

    /// The least budget that serves all three, if the one given does not, and otherwise 0.
    static constexpr isize least_budget() {
        constexpr int workspace = static_cast<int>(region::workspace);
        const isize budget = Recipe::options.memory_budget;
        const isize others =
            training::tables.memory_bytes() - training::tables.region_bytes[workspace] +
            greater(evaluating::tables.region_bytes[workspace], predicting::tables.region_bytes[workspace]);
        return greater(training::tables.least_bytes, budget > 0 && others > budget ? others : 0);
    }

    template <port_kind Kind> static constexpr bool same_ports() {
        return std::ranges::equal(manifest<training>::template ports<Kind>, manifest<evaluating>::template ports<Kind>,
                                  [](const placed_port& a, const placed_port& b) {
                                      return a.name == b.name && a.shape == b.shape && a.element == b.element;
                                  });
    }

    static constexpr message find() {
        for (const program_facts* each :
             std::initializer_list<const program_facts*>{&training::tables, &predicting::tables, &evaluating::tables})
            if (!each->error.empty() && each->least_bytes == 0) return each->error;
        if (least_budget() > 0) return beyond_budget(Recipe::options.memory_budget, least_budget());
        if (!stored_alike(manifest<training>::parameters, manifest<predicting>::parameters))
            return {"the model must make and first use the same parameters whether or not g.training() holds"};
        const bool from_caller = training::tables.from_caller;
        if (!same_ports<port_kind::input>() ||
            (!from_caller && !(same_ports<port_kind::target>() && same_ports<port_kind::loss>())) ||
            ((from_caller || Recipe::options.keep_outputs) && !same_ports<port_kind::output>()))
            return {"the model must declare the same inputs, targets, outputs and losses whether or not g.training() "
                    "holds; a loss that only training has can otherwise be g.scalar(0)"};
        return {};
    }

public:
    static constexpr message error = find();
};

} // namespace ingrain::detail
