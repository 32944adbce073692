/// Appends the backward pass: each node's gradient rule, from the last node to the first.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain::detail {

class backward_deriver {
public:
    constexpr explicit backward_deriver(program& p) : p_(p), g_(p), gradients_(p.tensors.size(), 0) {}

    constexpr void run() {
        const list<node> written = take_nodes(p_);
        p_.nodes.reserve(4 * written.size());
        for (const node& step : written)
            if (step.stage == stage::forward) p_.nodes.add(step);
        internals::at(g_) = {.kind = {}, .stage = stage::backward, .layout = layout_id::nhwc};
        for (const port& each : p_.ports)
            if (each.kind == port_kind::loss)
                contribute(each.tensor, reshape(g_.scalar(each.weight), p_.tensors[each.tensor].shape));
        for (int at = written.size() - 1; at >= 0; --at)
            if (written[at].stage == stage::forward)
                reverse(written[at]);
            else
                p_.nodes.add(written[at]);

        bool any = false;
        for (parameter_record& parameter : p_.parameters) {
            parameter.gradient = gradients_[parameter.tensor];
            any = any || parameter.gradient != 0;
        }
        if (!any) p_.fail("nothing to train: no loss depends on a parameter that is not frozen");
    }

private:
    constexpr void reverse(const node& forward) {
        tensor_list above;
        bool reached = false;
        for (const operand& use : forward.operands) {
            if (use.role != role::output) continue;
            above.add({g_, gradients_[use.tensor]});
            reached = reached || gradients_[use.tensor] != 0;
        }
        if (!reached) return;
        continue_from(g_, forward);
        internals::at(g_).stage = stage::backward;
        derivation rule(g_, forward, above);
        forward.op->derive(rule);
        for (const operand& use : forward.operands)
            if (use.role == role::input && rule.input_gradient(use.index))
                contribute(use.tensor, rule.input_gradient(use.index));
    }

    /// Gradients add up where a tensor or a weight is used more than once.
    constexpr void contribute(int id, tensor gradient) {
        if (!p_.tensors[id].needs_gradient) return;
        const shape wanted = p_.tensors[id].shape;
        if (gradient.shape() != wanted) gradient = sum_to(gradient, wanted);
        gradients_[id] = gradients_[id] == 0 ? gradient.id() : add(tensor{g_, gradients_[id]}, gradient).id();
    }

    program& p_;
    graph g_;
    list<int> gradients_;
};

} // namespace ingrain::detail
