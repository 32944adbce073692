/// A trainer has three plans, which share weights, workspace and data. This finds what is wrong in one or between them.
#pragma once

#include <ingrain/exec/manifest.hpp>

namespace ingrain::detail {

/// One plan, for comparing with the others.
struct plan_outline {
    const program_facts& facts;
    std::span<const placed_parameter> parameters;
    std::span<const placed_port> inputs, targets, outputs, losses;
};

constexpr message mistake_between(const options& chosen, const plan_outline& training, const plan_outline& evaluating,
                                  const plan_outline& predicting) {
    for (const plan_outline* each : {&training, &predicting, &evaluating})
        if (!each->facts.error.empty() && each->facts.least_bytes == 0) return each->facts.error;

    // The least budget that serves all three, if the one given does not.
    constexpr int workspace = static_cast<int>(region::workspace);
    const isize budget = chosen.memory_budget;
    const isize others = training.facts.memory_bytes() - training.facts.region_bytes[workspace] +
                         greater(evaluating.facts.region_bytes[workspace], predicting.facts.region_bytes[workspace]);
    if (const isize least = greater(training.facts.least_bytes, budget > 0 && others > budget ? others : 0); least > 0)
        return beyond_budget(budget, least);

    if (!stored_alike(training.parameters, predicting.parameters))
        return {"the model must make and first use the same parameters whether or not g.training() holds"};
    const auto same = [&](std::span<const placed_port> plan_outline::* kind) {
        const std::span<const placed_port> ours = training.*kind, theirs = evaluating.*kind;
        return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                          [](const placed_port& a, const placed_port& b) {
                              return a.name == b.name && a.shape == b.shape && a.element == b.element;
                          });
    };
    const bool from_caller = training.facts.from_caller;
    if (!same(&plan_outline::inputs) ||
        (!from_caller && !(same(&plan_outline::targets) && same(&plan_outline::losses))) ||
        ((from_caller || chosen.keep_outputs) && !same(&plan_outline::outputs)))
        return {"the model must declare the same inputs, targets, outputs and losses whether or not g.training() "
                "holds; a loss that only training has can otherwise be g.scalar(0)"};
    return {};
}

template <training_recipe Recipe> class mistake_in {
    template <purpose Purpose> static constexpr plan_outline outline() {
        using all = manifest<compiled<Recipe, Purpose>>;
        return {compiled<Recipe, Purpose>::tables,      all::parameters,
                all::template ports<port_kind::input>,  all::template ports<port_kind::target>,
                all::template ports<port_kind::output>, all::template ports<port_kind::loss>};
    }

public:
    static constexpr message error = mistake_between(Recipe::options, outline<purpose::train>(),
                                                     outline<purpose::evaluate>(), outline<purpose::predict>());
};

} // namespace ingrain::detail
