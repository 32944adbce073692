/// Adds the weight updates, and lays out the optimizer's region: each state slot for all weights in turn, then under
/// the deferred schedule all gradients, and then those of each group of losses.
#pragma once

#include <ingrain/compiler/options.hpp>
#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

class update_scheduler {
public:
    constexpr update_scheduler(program& p, const job& task)
        : p_(p), g_(p), slots_(task.state_slots),
          deferred_(task.options.updates == updates::deferred || p.from_caller) {
        for (parameter_record& parameter : p.parameters)
            if (parameter.gradient != 0)
                parameter.state_offset = std::exchange(p.slot_bytes, p.slot_bytes + p.bytes_of(parameter.tensor));
    }

    constexpr void run() {
        p_.region_bytes[static_cast<int>(region::optimizer_state)] =
            p_.slot_bytes * (slots_ + (deferred_ ? 1 : 0) + p_.loss_groups);
        const list<node> old = take_nodes(p_);
        // The parameters that become ready after each node, as linked lists.
        list<int> first(old.size(), -1), next(p_.parameters.size(), -1);
        const list<int> ready = ready_after(old);
        for (int index = p_.parameters.size() - 1; index >= 0; --index)
            if (p_.parameters[index].gradient != 0) next[index] = std::exchange(first[ready[index]], index);

        for (int at = 0; at < old.size(); ++at) {
            p_.nodes.add(old[at]);
            for (int index = first[at]; index >= 0; index = next[index]) {
                follow(old[at], stage::backward);
                deferred_ ? accumulate(index) : update(index, p_.parameters[index].gradient);
            }
        }
        for (int index = 0; deferred_ && index < p_.parameters.size(); ++index) {
            if (p_.parameters[index].gradient == 0) continue;
            follow(old[ready[index]], stage::update);
            update(index, (tensor{g_, p_.parameters[index].gradient} * read(control::gradient_scale)).id());
        }
    }

private:
    /// For each parameter, the node after which its gradient is complete and its old value is no longer needed.
    constexpr list<int> ready_after(const list<node>& nodes) const {
        list<int> written(p_.tensors.size(), 0), touched(p_.tensors.size(), 0), ready;
        int last_forward = 0;
        for (int at = 0; at < nodes.size(); ++at) {
            if (nodes[at].stage == stage::forward) last_forward = at;
            for (const operand& use : nodes[at].operands)
                if (use.access != access::none)
                    (use.access == access::read ? touched : written)[p_.tensors[use.tensor].base] = at;
        }
        for (const parameter_record& parameter : p_.parameters) {
            auto at = static_cast<int>(greater(greater(last_forward, written[p_.tensors[parameter.gradient].base]),
                                               deferred_ ? 0 : touched[parameter.tensor]));
            while (nodes[at].block != 0) ++at;
            ready.add(at);
        }
        return ready;
    }

    constexpr void follow(const node& step, stage when) {
        continue_from(g_, step);
        internals::at(g_).stage = when;
    }
    constexpr tensor read(control which) { return internals::control(g_, which); }
    constexpr int state(int index, int slot) {
        return p_.add_tensor({.shape = p_.tensors[p_.parameters[index].tensor].shape,
                              .storage = storage::optimizer_state,
                              .offset = slot * p_.slot_bytes + p_.parameters[index].state_offset});
    }

    constexpr void accumulate(int index) {
        const tensor sum{g_, state(index, slots_)}, gradient{g_, p_.parameters[index].gradient};
        g_.apply<ops::accumulate>({gradient, sum, read(control::keep_gradients), read(control::gradient_weight)},
                                  sum.type());
        p_.nodes.back().operands[4].tensor = p_.parameters[index].gradient = sum.id();
    }

    constexpr void update(int index, int gradient) {
        const int weight = p_.parameters[index].tensor;
        g_.apply<ops::update>({tensor{g_, gradient}}, {p_.tensors[weight].shape});
        node& step = p_.nodes.back();
        instruction& own = step.instructions[0];
        step.operands[1] = {weight, role::output, 0, access::update};
        own.arguments[own.argument_count++] = 1;
        for (int slot = 0; slot < slots_; ++slot)
            own.arguments[own.argument_count++] =
                step.operands.add({state(index, slot), role::output, 1 + slot, access::update});
    }

    program& p_;
    graph g_;
    int slots_;
    bool deferred_;
};

} // namespace ingrain::detail
