/// Notes on each port what the graph says about it, so that batches add up rightly and metrics read it rightly.
#pragma once

#include <ingrain/compiler/options.hpp>
#include <ingrain/ops/output_range.hpp>

namespace ingrain::detail {

/// Whether x is made from any of the tensors that are `marked`.
constexpr bool follows_from(list<bool> marked, tensor x, bool with_gradient) {
    for (const node& step : internals::tables(x.graph()).nodes) {
        bool fed = false;
        for (const operand& use : step.operands) fed = fed || marked[use.tensor];
        for (const operand& use : step.operands)
            if (fed && (step.op->differentiable || !with_gradient) && use.role == role::output)
                marked[use.tensor] = true;
    }
    return marked[x.id()];
}

constexpr bool depends_on_weights(tensor x) {
    const program& p = internals::tables(x.graph());
    list<bool> learnt(p.tensors.size(), false);
    for (const parameter_record& each : p.parameters) learnt[each.tensor] = each.trains();
    return follows_from(std::move(learnt), x, true);
}

/// Such as a number, or a penalty on the weights.
constexpr bool same_for_any_batch(tensor x) {
    if (is_literal(x)) return true;
    const program& p = internals::tables(x.graph());
    list<bool> varying;
    for (const tensor_record& each : p.tensors) varying.add(each.shape.batched || each.storage == storage::control);
    for (const port& each : p.ports)
        if (each.kind == port_kind::input || each.kind == port_kind::target) varying[each.tensor] = true;
    return !follows_from(std::move(varying), x, false);
}

/// What a loss divides a sum over the batch by, such as the count of its labels. Nothing if that is the samples.
constexpr tensor divisor_of(tensor loss) {
    const producer last(loss);
    const tensor none = loss.graph().nothing();
    if (last.is<ops::reshape, ops::copy, ops::neg>()) return divisor_of(last.input());
    if (last.is<ops::weighted_mean>()) return before_reshapes(last.input(1));
    if (!last.is<ops::add, ops::sub, ops::mul, ops::div>()) return none;
    const tensor a = last.input(0), b = last.input(1);
    if (same_for_any_batch(b)) return divisor_of(a);
    if (last.is<ops::div>()) {
        const tensor total = sum_in_divisor(b);
        return total && producer(total).input().shape().batched && !depends_on_weights(total) ? total : none;
    }
    if (same_for_any_batch(a)) return divisor_of(b);
    const tensor shared = last.is<ops::mul>() ? none : divisor_of(a);
    return shared && shared.id() == divisor_of(b).id() ? shared : none;
}

/// Whether a loss adds up over the batch and divides by nothing.
constexpr bool is_plain_sum(tensor loss) {
    const producer last(loss);
    if (last.is<ops::sum>() && last.input().shape().batched) return true;
    if (last.is<ops::reshape, ops::copy, ops::neg, ops::sum>()) return is_plain_sum(last.input());
    if (last.is<ops::add, ops::sub>()) return is_plain_sum(last.input(0)) && is_plain_sum(last.input(1));
    for (const int side : {0, 1})
        if (last.is<ops::mul>() && is_literal(last.input(side))) return is_plain_sum(last.input(1 - side));
    return false;
}

/// Gives a port to each divisor. Losses with different ones form different groups, whose gradients are summed apart.
constexpr void add_divisors(graph& g, const options& chosen) {
    program& p = internals::tables(g);
    list<int> groups;
    for (int at = 0, end = p.ports.size(); at < end; ++at) {
        if (p.ports[at].kind != port_kind::loss) continue;
        const tensor loss{g, p.ports[at].tensor};
        p.ports[at].averages = !is_plain_sum(loss);
        const int divisor = p.ports[at].averages ? divisor_of(loss).id() : -1;
        const auto group = static_cast<int>(std::find(groups.begin(), groups.end(), divisor) - groups.begin());
        if (group == groups.size()) groups.add(divisor);
        p.ports[at].group = group;
        if (divisor > 0) p.ports.add({port_kind::divisor, p.ports[at].name, divisor});
    }
    if (groups.size() > 1 && chosen.updates == updates::deferred) p.loss_groups = groups.size();
}

constexpr int label_ignored_in(graph& g, int target) {
    for (const node& step : internals::tables(g).nodes)
        if (step.op->id == id_of<ops::pick> && before_reshapes({g, step.tensor_of(role::input, 1)}).id() == target)
            return step.options.as<pick_options>().ignored;
    return no_label;
}

constexpr void describe_ports(graph& g, const options& chosen) {
    for (port& each : internals::tables(g).ports) {
        const tensor value{g, each.tensor};
        if (each.kind == port_kind::target && value.element() == dtype::integer)
            each.meaning.ignored = label_ignored_in(g, each.tensor);
        if (each.kind != port_kind::output || value.element() != dtype::real) continue;
        const value_range range = range_of(value);
        each.meaning.probabilities = range.probabilities();
        each.meaning.class_axis = class_axis(value, range);
    }
    if (chosen.reduction == reduction::mean) add_divisors(g, chosen);
}

} // namespace ingrain::detail
