/// Gives the fused kernel all the attention that it serves, and no other.
///
/// A chain of matmul, scale, masks, softmax and matmul, as exporters write it, becomes one node. A node whose bias
/// needs a gradient becomes such a chain. Transposes that only bring the heads forward go into the node's strides. What
/// is replaced stays behind as dead code.
#pragma once

#include <ingrain/compiler/attention_chains.hpp>
#include <ingrain/compiler/mark_trainable.hpp>
#include <ingrain/compiler/options.hpp>
#include <ingrain/compiler/resolver.hpp>
#include <ingrain/ops/composed_attention.hpp>

namespace ingrain::detail {

class attention_fuser {
public:
    constexpr attention_fuser(program& p, const targets& all)
        : p_(p), all_(all), g_(p), flow_(p), absorbed_(p.nodes.size(), false) {}

    constexpr void run() {
        p_.nodes = {};
        for (int at = 0; at < flow_.nodes.size(); ++at) {
            const node& step = flow_.nodes[at];
            continue_from(g_, step);
            if (absorbed_[at] || (step.op->id == id_of<ops::attention> && revise(step)) ||
                (step.op->id == id_of<ops::matmul> && fuse(step)))
                continue;
            p_.nodes.add(step);
        }
    }

private:
    /// Fewer queries to a key head leave so many lanes idle that matrix products are faster.
    static constexpr int least_queries = 4;

    constexpr bool serves(int bias, int queries) const {
        return queries >= least_queries && !p_.tensors[bias].needs_gradient;
    }

    constexpr bool revise(const node& step) {
        const auto options = step.options.as<attending>();
        if (options.form != attending::sequences::stacked) return false;
        tensor_list inputs;
        for (int slot = 0; slot <= attending::bias; ++slot) inputs.add({g_, step.tensor_of(role::input, slot)});
        const int result = step.tensor_of(role::output, 0);
        if (serves(inputs[attending::bias].id(),
                   inputs[0].extent(-2) * (inputs[0].extent(-3) / inputs[1].extent(-3)))) {
            add_fused(inputs, {}, result, options);
        } else {
            composed_attention(inputs, options);
            give(result);
        }
        return true;
    }

    constexpr bool fuse(const node& last) {
        const int result = last.tensor_of(role::output, 0);
        const attention_chain chain(p_, flow_, last);
        if (!chain.found || !serves(chain.bias, p_.tensors[result].shape[-2]) ||
            !all_.offer(last.backend, id_of<ops::attention>, last.layout).exists)
            return false;
        tensor visible{g_, chain.condition};
        if (visible) visible = chain.condition_hides ? logical_not(visible) : cast(visible, dtype::boolean);
        add_fused({tensor{g_, chain.query}, tensor{g_, chain.key}, tensor{g_, chain.value}, g_.nothing(), visible,
                   tensor{g_, chain.bias}},
                  chain.turned, result, chain.options);
        return true;
    }

    /// Axis i of an operand, as the kernel sees it, is axis order[i] of a tensor.
    static constexpr axes order_with(int rank, int first, int second) {
        axes order;
        for (int axis = 0; axis < rank; ++axis) order.add(axis);
        std::swap(order[rank + first], order[rank + second]);
        return order;
    }
    static constexpr bool brings_heads_forward(const axes& order, const shape& extents) {
        return extents.rank > (extents.batched ? 3 : 2) && std::ranges::equal(order, order_with(extents.rank, -3, -2));
    }
    static constexpr axes after(const node& transpose, axes order) {
        const auto reading = transpose.options.as<striding>();
        for (int& axis : order) axis = reading.source_axes[axis];
        return order;
    }

    /// `turned` are the operands whose last two axes are to be exchanged.
    constexpr void add_fused(tensor_list inputs, positions turned, int result, attending options) {
        const int rank = p_.tensors[result].shape.rank;
        const axes same = order_with(rank, -1, -1);
        for (int slot = attending::query; slot <= attending::value; ++slot) {
            const axes order = turned.has(slot) ? order_with(rank, -2, -1) : same;
            const node* const maker = flow_.maker<ops::transpose>(inputs[slot].id());
            const tensor source{g_, maker == nullptr ? 0 : maker->tensor_of(role::input, 0)};
            if (source && brings_heads_forward(after(*maker, order), source.shape())) {
                inputs[slot] = source;
                options.heads_inside.bits |= positions{slot}.bits;
            } else if (source && std::ranges::equal(after(*maker, order), same)) {
                inputs[slot] = source;
            } else if (turned.has(slot)) {
                inputs[slot] = transpose(inputs[slot], order);
            }
        }
        if (const int at = flow_.sole_reader(result); at >= 0) {
            const node& next = flow_.nodes[at];
            if (next.op->id == id_of<ops::transpose> && next.block == internals::at(g_).block &&
                brings_heads_forward(after(next, same), p_.tensors[result].shape)) {
                absorbed_[at] = true;
                result = next.tensor_of(role::output, 0);
                options.heads_inside.bits |= positions{attending::result}.bits;
                flow_.forget_maker(result);
            }
        }
        fused_attention(inputs, tensor(g_, result).shape(), options);
        give(result);
    }

    /// Has the latest node make this tensor.
    constexpr void give(int result) {
        if (p_.failed()) return;
        node& latest = p_.nodes.back();
        latest.operands[latest.result()].tensor = result;
    }

    program& p_;
    const targets& all_;
    graph g_;
    data_flow flow_;
    list<bool> absorbed_;
};

constexpr void fuse_attention(program& p, const job& task, const targets& all) {
    if (!has_kind(p, id_of<ops::attention>)) return;
    if (task.purpose == purpose::train) mark_trainable(p, task.options.input_gradients);
    attention_fuser(p, all).run();
    for (tensor_record& record : p.tensors) record.needs_gradient = false;
}

} // namespace ingrain::detail
