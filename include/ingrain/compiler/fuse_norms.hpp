/// Spares a batch norm and its rectifier their own passes over memory. Their gradients find the rectifier's slope from
/// the norm's input, and a convolution that follows applies both to what it reads. Then only that input is kept.
#pragma once

#include <ingrain/compiler/assign_backends.hpp>
#include <ingrain/compiler/rectify_late.hpp>
#include <ingrain/ops/standardize.hpp>

#include <limits>

namespace ingrain::detail {

/// It must run before updates are scheduled, for it gives a norm's weight and bias later readers. The steps that it
/// makes needless are left to remove_dead_nodes.
class norm_fuser {
public:
    constexpr norm_fuser(program& p, const targets& all)
        : p_(p), g_(p), all_(all), first_use_(p.tensors.size(), -1), is_port_(p.tensors.size(), false) {
        for (const port& each : p.ports) is_port_[p.tensors[each.tensor].base] = true;
        for (int rank = p.nodes.size() - 1; rank >= 0; --rank)
            for (const operand& use : p.nodes[rank].operands)
                if (int& first = first_use_[p.tensors[use.tensor].base]; reads(use.access))
                    first = uses_.add({rank, use, first});
    }

    constexpr void run() {
        for (const node& norm : p_.nodes) {
            if (norm.op->id != id_of<ops::standardize> || !is_fusable(norm)) continue;
            const int plain = norm.tensor_of(role::output, 0);
            const use_list next = uses_of(plain);
            if (next.size() == 1 && is_rectifier(p_.nodes[next[0].rank]))
                fuse_rectified(norm, p_.nodes[next[0].rank]);
            else
                make_prologues(norm, next, -endless, endless);
        }
    }

private:
    static constexpr double endless = std::numeric_limits<double>::infinity();

    struct use_record {
        int rank;
        detail::operand operand;
        int next;
    };
    using use_list = small_list<use_record, 8>;

    template <operation Op> constexpr const op_descriptor* known() {
        p_.note_kind(descriptor_of<Op>);
        return &descriptor_of<Op>;
    }

    /// None if a port, a view, a branch or a loop reads the tensor, or too many steps do.
    constexpr use_list uses_of(int tensor) const {
        use_list found;
        if (is_port_[tensor]) return {};
        for (int at = first_use_[tensor]; at >= 0; at = uses_[at].next) {
            if (found.size() == found.capacity || uses_[at].operand.tensor != tensor ||
                p_.nodes[uses_[at].rank].block != 0)
                return {};
            found.add(uses_[at]);
        }
        return found;
    }

    constexpr kernel_plan planned(const node& step) const {
        const kernel_offer offer = all_.offer(step.backend, step.op->id, step.layout);
        return offer.exists ? offer.plan(signature_of(p_, step)) : kernel_plan{};
    }

    /// Whether it has one weight and bias for each mean of the batch, on a backend that runs any elementwise operation.
    constexpr bool is_fusable(const node& norm) const {
        const shape& each = p_.tensors[norm.tensor_of(role::input, 1)].shape;
        if (norm.block != 0 || each.batched || each.rank == 0) return false;
        for (int at = 2; at <= 4; ++at)
            for (int axis = -each.rank; axis < 0; ++axis)
                if (p_.tensors[norm.tensor_of(role::input, at)].shape[axis] != each[axis]) return false;
        return planned(norm).fusion == fusion::any;
    }

    constexpr void fuse_rectified(const node& norm, const node& rectifier) {
        if (rectifier.backend != norm.backend) return;
        const bool capped = rectifier.op->id == id_of<ops::relu6>;
        use_list others;
        for (const use_record& use : uses_of(rectifier.tensor_of(role::output, 0))) {
            const node& reader = p_.nodes[use.rank];
            const bool is_slope = reader.op->id == rectifier.op->id && use.operand.role == role::output;
            if (!is_slope || !fuse_slope(norm, reader, capped)) others.add(use);
        }
        make_prologues(norm, others, 0, capped ? 6 : endless);
    }

    /// Has the norm's gradients take in the rectifier's, if nothing else reads that.
    constexpr bool fuse_slope(const node& norm, const node& slope, bool capped) {
        const use_list readers = uses_of(slope.tensor_of(role::input_gradient, 0));
        for (const use_record& use : readers)
            if (const node& reader = p_.nodes[use.rank];
                (reader.op->id != id_of<ops::gradient_moments> && reader.op->id != id_of<ops::standardize_gradient>) ||
                use.operand.index != 0 || reader.tensor_of(role::input, 2) != norm.tensor_of(role::input, 1) ||
                p_.tensors[reader.tensor_of(role::input, 4)].storage != storage::literal)
                return false;

        for (const use_record& use : readers) {
            node& reader = p_.nodes[use.rank];
            const node old = reader;
            reader.operands = {};
            const auto take = [&](int tensor) {
                reader.operands.add({tensor, role::input, reader.operands.size(), access::read});
            };
            take(slope.tensor_of(role::output_gradient, 0));
            for (int at = 0; at <= 4; ++at) take(norm.tensor_of(role::input, at));
            const bool sums = old.op->id == id_of<ops::gradient_moments>;
            if (sums)
                take(g_.scalar(capped ? 6 : endless).id());
            else
                for (const int mean : {6, 7}) take(old.tensor_of(role::input, mean));
            for (const operand& each : old.operands)
                if (each.role == role::output) reader.operands.add(each);

            reader.op = sums     ? known<ops::rectified_moments>()
                        : capped ? known<ops::relu6_norm_gradient>()
                                 : known<ops::relu_norm_gradient>();
            reader.instructions = {};
            if (!sums) add_own_instruction(reader, -1);
        }
        return !readers.empty();
    }

    /// Only if all readers can have one, for otherwise the result lies in memory anyway.
    constexpr void make_prologues(const node& norm, const use_list& readers, double lowest, double highest) {
        const shape& each = p_.tensors[norm.tensor_of(role::input, 1)].shape;
        if (each.size() != p_.tensors[norm.tensor_of(role::input, 0)].shape[-1] || each.size() != each[-1]) return;
        for (const use_record& use : readers) {
            const node& reader = p_.nodes[use.rank];
            if (use.operand.role != role::input || use.operand.index != 0 || reader.op->family != op_family::image)
                return;
            // A backward step follows its forward one, which is among the readers too.
            if (reader.gradients == 0 && !planned(reader).prologue) return;
        }
        for (const use_record& use : readers) {
            node& reader = p_.nodes[use.rank];
            reader.operands[reader.find(role::input, 0)].tensor = norm.tensor_of(role::input, 0);
            for (int at = 0; at < 4; ++at)
                reader.operands.add(
                    {norm.tensor_of(role::input, 1 + at), role::input, prologue_input::centre + at, access::read});
            reader.operands.add({g_.scalar(lowest).id(), role::input, prologue_input::lowest, access::read});
            reader.operands.add({g_.scalar(highest).id(), role::input, prologue_input::highest, access::read});
        }
    }

    program& p_;
    graph g_;
    const targets& all_;
    list<use_record> uses_; ///< The reads of each tensor, as linked lists.
    list<int> first_use_;
    list<bool> is_port_;
};

constexpr void fuse_norms(program& p, const targets& all) {
    if (has_kind(p, id_of<ops::moments>)) norm_fuser(p, all).run();
}

} // namespace ingrain::detail
