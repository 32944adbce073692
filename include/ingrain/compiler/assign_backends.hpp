/// Gives each node a backend and a layout.
#pragma once

#include <ingrain/base/pattern.hpp>
#include <ingrain/compiler/resolver.hpp>

namespace ingrain::detail {

/// Moves a node from the backend and layout that it was given to the first that has a kernel for it: the other layout,
/// if it may change, and then the backend's fallback.
constexpr kernel_offer find_kernel(program& p, const targets& all, node& step, bool layout_is_free) {
    if (step.op->builtin) step.backend = all.builtin;
    for (int backend = step.backend; backend >= 0; backend = all.backends[backend].fallback) {
        kernel_offer offer = all.offer(backend, step.op->id, step.layout);
        if (!offer.exists && layout_is_free) {
            offer = all.offer(backend, step.op->id, other_layout(step.layout));
            if (offer.exists) step.layout = other_layout(step.layout);
        }
        if (!offer.exists) continue;
        step.backend = backend;
        if (all.backends[backend].float_only && p.real_bytes != 4)
            p.fail("backend '", all.backends[backend].name,
                   "' computes in float32 only; use backend::reference for float64");
        return offer;
    }
    p.fail(p.label(step), ": backend '", all.backends[step.backend].name, "' has no kernel for ", step.op->name,
           "; send it to another with a resolver, or specialise trainable_op");
    return {};
}

/// Whether a rule applies to a node.
constexpr bool covers(const program& p, const override_rule& rule, const node& step) {
    return rule.names.empty() ? rule.kind == step.op->id : step.named && matches(rule.names, p.name(step.layer));
}

/// It reads names and not nodes, since a layer such as dropout has no node in some plans.
constexpr void check_rule_names(program& p, std::string_view given) {
    const std::string_view stray = first_unmatched(given, p.names, [&](const name_record& each) {
        return each.parameter < 0 ? p.name(static_cast<int>(&each - p.names.begin())) : std::string_view{};
    });
    if (!stray.empty()) p.fail("the resolver names '", stray, "', which matches no layer");
}

constexpr void assign_backends(program& p, const targets& all) {
    for (const backend_record& backend : all.backends) p.backends.add(backend.name);
    for (const override_rule& rule : all.rules) check_rule_names(p, rule.names);
    for (node& step : p.nodes) {
        override_rule chosen;
        for (const override_rule& rule : all.rules)
            if ((chosen.names.empty() || !rule.names.empty()) && covers(p, rule, step)) chosen = rule;
        step.backend = chosen.backend;
        step.layout = chosen.layout == layout_id::none ? all.layout : chosen.layout;
        if (step.op->family == op_family::view) continue;

        if (step.backend == all.builtin && !step.op->builtin)
            for (const operand& use : step.operands)
                if (p.tensors[use.tensor].parameter >= 0)
                    p.fail(p.label(step),
                           ": the builtin backend owns no weights; it runs only permutes and control flow");
        find_kernel(p, all, step, true);
    }
}

} // namespace ingrain::detail
