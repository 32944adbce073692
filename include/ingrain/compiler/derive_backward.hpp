/// Appends the backward pass: each node's gradient rule, from the last node to the first.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/control.hpp>
#include <ingrain/ops/reduce.hpp>

#include <algorithm>

namespace ingrain::detail {

class backward_deriver {
public:
    constexpr explicit backward_deriver(program& p)
        : p_(p), g_(p), readers_(count_readers(p)), written_(take_nodes(p)), next_(written_.size() - 1),
          gradients_(p.tensors.size(), 0) {}

    constexpr void run() {
        p_.nodes.reserve(4 * written_.size());
        for (const node& step : written_)
            if (step.stage == stage::forward) p_.nodes.add(step);
        internals::at(g_) = {.kind = {}, .stage = stage::backward, .layout = layout_id::nhwc};
        const list<port> ports = p_.ports;
        for (const port& each : ports) seed(each);
        prepare_moves();
        reverse_block(0);
        for (const node& move : late_moves_) p_.nodes.add(move);

        bool any = false;
        for (const port& each : ports)
            if (each.kind == port_kind::input && p_.tensors[each.tensor].needs_gradient) {
                deliver(each);
                any = true;
            }
        for (parameter_record& parameter : p_.parameters) {
            parameter.gradient = gradients_[parameter.tensor];
            any = any || parameter.gradient != 0;
        }
        if (!any) p_.fail("nothing to train: no loss depends on a parameter that is not frozen");
    }

private:
    /// What the bodies of one If or While add to the gradient of a tensor from outside them.
    struct outer_gradient {
        int of = 0;
        int sum = 0;
    };

    constexpr void seed(const port& from) {
        const tensor value{g_, from.tensor};
        if (from.kind == port_kind::loss) {
            tensor slope = g_.scalar(from.weight);
            if (p_.loss_groups > 0) slope = slope * internals::control(g_, control::loss_factors, from.group);
            contribute(from.tensor, reshape(slope, value.shape()));
        }
        if (from.kind != port_kind::output || !p_.from_caller || value.element() != dtype::real) return;
        const int given = p_.add_tensor({.shape = value.shape(), .layout = p_.tensors[from.tensor].layout});
        p_.ports.add({port_kind::target, from.name, given});
        contribute(from.tensor, {g_, given});
    }

    constexpr void deliver(const port& input) {
        internals::at(g_) = {.kind = {}, .stage = stage::backward, .layout = layout_id::nhwc};
        const tensor gradient = gradients_[input.tensor] != 0 ? tensor{g_, gradients_[input.tensor]} : g_.scalar(0);
        p_.ports.add({port_kind::input_gradient, input.name,
                      g_.apply<ops::copy>({gradient}, tensor(g_, input.tensor).type()).id()});
    }

    constexpr void follow(const node& forward) {
        continue_from(g_, forward);
        internals::at(g_).stage = stage::backward;
    }

    constexpr bool moves_late(const node& track) const { return readers_[track.operands[0].tensor] > 1; }

    /// A statistic that something else reads moves last, and in the order written, since a gradient may need its old
    /// value. A branch leaves the value and the share in variables, which are 0 if it is not taken.
    constexpr void prepare_moves() {
        for (const node& step : written_) {
            if (step.stage == stage::forward || !moves_late(step)) continue;
            node& move = late_moves_[late_moves_.add(step)];
            if (std::exchange(move.block, 0) == 0) continue;
            for (const int at : {1, 2}) {
                const tensor variable = make_variable(g_, {p_.tensors[move.operands[at].tensor].shape}, 0);
                store(variable, g_.scalar(0));
                move.operands[at].tensor = variable.id();
            }
        }
        next_move_ = late_moves_.size() - 1;
    }

    constexpr void put_off(const node& track) {
        const node& move = late_moves_[next_move_--];
        if (track.block == 0) return;
        follow(track);
        for (const int at : {1, 2}) store({g_, move.operands[at].tensor}, {g_, track.operands[at].tensor});
    }

    constexpr void reverse_block(int block) {
        while (next_ >= 0 && written_[next_].block == block) {
            const node& step = written_[next_--];
            if (step.stage != stage::forward && moves_late(step))
                put_off(step);
            else if (step.stage != stage::forward)
                p_.nodes.add(step);
            else if (step.op->control)
                reverse_control(step);
            else if (reads_variable(step))
                reverse_read(step);
            else
                reverse(step);
        }
    }

    constexpr void reverse(const node& forward) {
        tensor_list above;
        bool reached = false;
        for (const operand& use : forward.operands) {
            if (use.role != role::output) continue;
            above.add({g_, gradients_[use.tensor]});
            reached = reached || gradients_[use.tensor] != 0;
        }
        if (!reached) return;
        follow(forward);
        derivation rule(g_, forward, above);
        forward.op->derive(rule);
        for (const operand& use : forward.operands)
            if (use.role == role::input && rule.input_gradient(use.index))
                contribute(use.tensor, rule.input_gradient(use.index));
    }

    /// A variable is written again after it is read, so its gradient is replaced, not added to. That of one which a
    /// loop carries may yet come from another trip, so it is 0 rather than absent.
    constexpr void reverse_read(const node& forward) {
        const int variable = forward.tensor_of(role::input, 0);
        const tensor above{g_, gradients_[forward.tensor_of(role::output, 0)]};

        if (!p_.tensors[variable].needs_gradient || (!above && !loads_carried(forward))) return;
        follow(forward);
        if (gradients_[variable] == 0)
            gradients_[variable] = make_variable(g_, {p_.tensors[variable].shape}, p_.tensors[variable].block).id();
        derivation rule(g_, forward, {above});
        rule.set(0, {g_, gradients_[variable]});
        forward.op->derive(rule);
    }

    /// The backward pass of an If takes the same branch, and that of a loop makes the same trips from the last on.
    constexpr void reverse_control(const node& forward) {
        const auto blocks = forward.options.as<bodies>();
        const bool branches = forward.op->id == id_of<ops::if_else>, counts = forward.op->id == id_of<ops::while_loop>;
        const int start = p_.nodes.size();
        list<outer_gradient> sums = std::exchange(outer_gradients_, {});
        reverse_block(blocks.second);
        if (branches) reverse_block(blocks.first);
        while (next_ >= 0 && p_.within(written_[next_].block, blocks.first)) --next_; // a While's condition
        std::swap(sums, outer_gradients_);

        follow(forward);
        const int end = p_.nodes.size();
        for (const outer_gradient& each : sums) store({g_, each.sum}, g_.scalar(0));
        std::rotate(p_.nodes.begin() + start, p_.nodes.begin() + end, p_.nodes.end());
        const tensor decider{g_, forward.tensor_of(counts ? role::output : role::input, 0)};
        if (branches)
            g_.apply_many<ops::if_else>({decider}, {}, blocks);
        else
            g_.apply_many<ops::repeat>({decider}, {}, bodies{blocks.second, blocks.second, 1});
        for (const outer_gradient& each : sums) contribute(each.of, {g_, each.sum});
    }

    /// Gradients add up where a tensor or a weight is used more than once.
    constexpr void contribute(int id, tensor gradient) {
        if (!p_.tensors[id].needs_gradient) return;
        const shape wanted = p_.tensors[id].shape;
        if (gradient.shape() != wanted) gradient = sum_to(gradient, wanted);
        if (p_.tensors[id].block != internals::at(g_).block) {
            const tensor sum{g_, outer_sum(id)};
            internals::overwrite<ops::add>(sum, {sum, gradient});
        } else {
            gradients_[id] = gradients_[id] == 0 ? gradient.id() : add(tensor{g_, gradients_[id]}, gradient).id();
        }
    }

    constexpr int outer_sum(int id) {
        for (const outer_gradient& each : outer_gradients_)
            if (each.of == id) return each.sum;
        outer_gradients_.add(
            {id, make_variable(g_, {p_.tensors[id].shape}, p_.blocks[internals::at(g_).block].parent).id()});
        return outer_gradients_.back().sum;
    }

    program& p_;
    graph g_;
    list<int> readers_;
    list<node> written_;
    int next_; ///< The last of those that is not yet reversed.
    list<int> gradients_;
    list<node> late_moves_;
    int next_move_ = -1;                   ///< The last of those that is not yet passed.
    list<outer_gradient> outer_gradients_; ///< Of the innermost If or While.
};

} // namespace ingrain::detail
