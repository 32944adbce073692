/// Puts a permute wherever a node's layout is not the one that its operands were written in. A change of backend alone
/// needs none, because all backends share one arena.
#pragma once

#include <ingrain/compiler/options.hpp>
#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain::detail {

/// A tensor may have a twin: its values in the other layout. A node that changes layout reads and writes twins, and a
/// permute after it restores each output as written. Most of those restore what nobody reads, and go as dead code.
class permute_inserter {
public:
    constexpr explicit permute_inserter(program& p) : p_(p), g_(p), twins_(p.tensors.size(), 0) {}

    constexpr void run(const options& chosen, layout_id compute) {
        list<node> written = take_nodes(p_);
        internals::at(g_).layout = compute;
        for (port& each : p_.ports) {
            if (each.kind == port_kind::input)
                receive(each, chosen.input_layout, p_.tensors[each.tensor].shape.rank == 4);
            if (each.kind == port_kind::target) receive(each, chosen.output_layout, false);
        }
        for (node& step : written) lower(step);
        internals::at(g_) = {.kind = {}, .layout = compute};
        for (port& each : p_.ports) {
            const layout_id order = p_.tensors[each.tensor].layout;
            if (each.kind != port_kind::output || !differs(order, chosen.output_layout)) continue;
            const int rank = p_.tensors[each.tensor].shape.rank;
            if (int& classes = each.meaning.class_axis; classes >= 0) classes = moved_axis(classes, rank, order);
            each.tensor = read_twin(each.tensor, rank, chosen.output_layout);
        }
    }

private:
    static constexpr bool differs(layout_id a, layout_id b) {
        return a != layout_id::none && b != layout_id::none && a != b;
    }

    constexpr void receive(port& each, layout_id given, bool is_image) {
        const layout_id written = is_image ? tensor(g_, each.tensor).layout() : p_.tensors[each.tensor].layout;
        if (!differs(written, given)) return;
        const int original = each.tensor;
        each.tensor = make_twin(original, given);
        restore(original);
    }

    constexpr void lower(node& step) {
        const op_family family = step.op->family;
        const int first = step.tensor_of(role::input, 0), result = step.tensor_of(role::output, 0);
        if (step.op->id == id_of<ops::permute> && p_.tensors[result].layout != tensor(g_, first).layout()) {
            twins_[result] = first;
            if (p_.tensors[first].layout == layout_id::none) p_.tensors[first].layout = tensor(g_, first).layout();
        }
        const layout_id written = family == op_family::image ? tensor(g_, first).layout() : p_.tensors[result].layout;
        if (family == op_family::as_written || family == op_family::view || !differs(written, step.layout)) {
            p_.nodes.add(step);
            return;
        }
        continue_from(g_, step);
        const int rank = p_.tensors[result].shape.rank;
        small_list<int, tensor_list::capacity> outputs;
        for (operand& use : step.operands) {
            if (use.role == role::input && (family != op_family::image || use.index == 0)) {
                use.tensor = read_twin(use.tensor, rank, step.layout);
            } else if (use.role == role::output && p_.tensors[use.tensor].shape.rank == rank) {
                outputs.add(use.tensor);
                use.tensor = make_twin(use.tensor, step.layout);
            }
        }
        step.op->move_axes(step.options, rank, written);
        p_.nodes.add(step);
        for (const int output : outputs) restore(output);
    }

    /// An operand of lower rank, which broadcasts, first gets leading axes of extent 1.
    constexpr int read_twin(int id, int rank, layout_id wanted) {
        const tensor x{g_, id};
        if (x.rank() == 0) return id;
        if (x.rank() == rank && twins_[id] != 0 && p_.tensors[twins_[id]].layout == wanted &&
            p_.within(internals::at(g_).block, p_.tensors[twins_[id]].block))
            return twins_[id];
        shape full;
        full.batched = x.shape().batched;
        for (int axis = -rank; axis < 0; ++axis) full.append(x.extent(axis));
        const int twin = permuted(reshape(x, full), other_layout(wanted), wanted).id();
        if (x.rank() == rank) twins_[id] = twin;
        return twin;
    }

    constexpr int make_twin(int id, layout_id order) {
        tensor_record twin = p_.tensors[id];
        twin.shape = moved_shape(twin.shape, other_layout(order));
        twin.layout = order;
        return twins_[id] = p_.add_tensor(twin);
    }

    /// Computes a tensor from its twin.
    constexpr void restore(int id) {
        const layout_id order = p_.tensors[twins_[id]].layout;
        permuted({g_, twins_[id]}, order, other_layout(order));
        p_.nodes.back().operands[1].tensor = id;
    }

    program& p_;
    graph g_;
    list<int> twins_;
};

} // namespace ingrain::detail
