/// Finds the tensors that follow from one sample's inputs and from nothing that trains, moves or is random.
#pragma once

#include <ingrain/compiler/sample_mixing.hpp>
#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/dropout.hpp>

#include <vector>

namespace ingrain::detail {

/// One graph, with its losses, as a list of pieces: a node, or an If or a While with all that is inside it.
class frozen_graph {
public:
    frozen_graph(const program& p, list<int> numbers)
        : p_(p), numbers_(std::move(numbers)), states_(p.tensors.size(), state::constant),
          writers_(p.tensors.size(), 0), made_(p.tensors.size(), -1), last_use_(p.tensors.size(), -1) {
        for (bool open = false; const node& step : p.nodes) {
            if (!std::exchange(open, step.block != 0)) pieces_.emplace_back();
            add_to_piece(step);
        }
        for (const port& each : p.ports)
            if (each.kind >= port_kind::output) last_use_[each.tensor] = std::ssize(pieces_);
        for (isize at = std::ssize(pieces_) - 1; at >= 0; --at) {
            piece& each = pieces_[static_cast<std::size_t>(at)];
            each.live = std::ranges::any_of(each.written, [&](int id) {
                return last_use_[id] >= 0 || p.tensors[id].storage != storage::workspace;
            });
            for (const int id : each.read)
                if (each.live) last_use_[id] = greater(last_use_[id], at);
        }
    }

    /// Marks what follows from the inputs alone. That excludes whatever `other`, the graph that evaluates, lacks.
    void mark(const frozen_graph& other) {
        std::vector<int> shared(other.numbers_.begin(), other.numbers_.end());
        std::ranges::sort(shared);
        for (int id = 1; id < p_.tensors.size(); ++id)
            if (const storage home = p_.tensors[id].storage; home == storage::trainable_weights ||
                                                             home == storage::control ||
                                                             !std::ranges::binary_search(shared, numbers_[id]))
                states_[id] = state::moving;
        for (const port& each : p_.ports)
            if (each.kind <= port_kind::target)
                states_[each.tensor] = each.kind == port_kind::input ? state::of_sample : state::moving;
        // A variable is written more than once, and has the state of its worst writer.
        for (bool changed = true; std::exchange(changed, false);)
            for (piece& each : pieces_) {
                for (const std::vector<int>* ids : {&each.read, &each.written})
                    for (const int id : *ids) each.state = std::max(each.state, states_[id]);
                if (each.state == state::of_sample && each.pools) each.state = state::moving;
                for (const int id : each.written)
                    changed = std::exchange(states_[id], each.state) != each.state || changed;
            }
    }

    struct cut {
        std::vector<int> frontier; ///< Tensors, in the order in which they were made.
        double flops = 0;          ///< Of what is no longer run, in one forward pass of a whole batch.
        double bytes = 0;          ///< Of the frontier.
    };

    isize size() const { return std::ssize(pieces_); }
    double flops() const {
        double total = 0;
        for (const piece& each : pieces_) total += each.live ? each.flops : 0;
        return total;
    }

    /// What crosses over if the frozen pieces before `end` are no longer run. Nothing if a variable would.
    cut cut_at(isize end) const {
        cut made;
        list<bool> crosses(p_.tensors.size(), false);
        const auto use = [&](int id) { crosses[id] = states_[id] == state::of_sample && made_[id] < end; };
        for (isize at = 0; const piece& each : pieces_) {
            const bool skipped = at++ < end && each.state == state::of_sample;
            if (each.live && skipped) made.flops += each.flops;
            if (each.live && !skipped) std::ranges::for_each(each.read, use);
        }
        for (const port& each : p_.ports)
            if (each.kind >= port_kind::output) use(each.tensor);
        for (int id = 1; id < p_.tensors.size(); ++id) {
            if (!crosses[id]) continue;
            const tensor_record& record = p_.tensors[id];
            if (writers_[id] > 1 || !record.shape.batched || record.element == dtype::byte) return {};
            made.frontier.push_back(id);
            made.bytes += static_cast<double>(record.shape.size() * greater(p_.element_bytes(record.element), 4));
        }
        return made;
    }
    bool is_frozen(isize at) const { return pieces_[static_cast<std::size_t>(at)].state == state::of_sample; }

    /// Whether the results need the inputs only by way of the tensors that have these numbers.
    bool is_cut_by(const std::vector<int>& frontier) const {
        list<bool> needed(p_.tensors.size(), false);
        const auto need = [&](int id) { needed[id] = std::ranges::count(frontier, numbers_[id]) == 0; };
        for (const port& each : p_.ports)
            if (each.kind >= port_kind::output) need(each.tensor);
        for (std::size_t at = pieces_.size(); at-- > 0;)
            if (std::ranges::any_of(pieces_[at].written, [&](int id) { return needed[id]; }))
                std::ranges::for_each(pieces_[at].read, need);
        return std::ranges::none_of(
            p_.ports, [&](const port& each) { return each.kind == port_kind::input && needed[each.tensor]; });
    }
    int number_of(int id) const { return numbers_[id]; }

private:
    enum class state : std::uint8_t { constant, of_sample, moving };

    struct piece {
        std::vector<int> read, written;
        frozen_graph::state state = frozen_graph::state::constant;
        bool pools = false; ///< Whether it puts samples together.
        bool live = false;
        double flops = 0;
    };

    void add_to_piece(const node& step) {
        piece& last = pieces_.back();
        bool from_batch = false;
        for (const operand& use : step.operands)
            from_batch = from_batch || (reads(use.access) && p_.tensors[use.tensor].shape.batched);
        double flops = 2 * static_cast<double>(step.op->multiply_adds(signature_of(p_, step), step.layout));
        for (const operand& use : step.operands) {
            if (reads(use.access)) last.read.push_back(use.tensor);
            if (!writes(use.access)) continue;
            last.written.push_back(use.tensor);
            writers_[use.tensor] += step.block == 0 ? 1 : 2;
            made_[use.tensor] = size() - 1;
            last.pools = last.pools || (from_batch && !p_.tensors[use.tensor].shape.batched);
            if (step.op->family != op_family::view) flops += static_cast<double>(p_.tensors[use.tensor].shape.size());
        }
        for (int block = step.block; block != 0; block = p_.blocks[block].parent)
            flops *= std::max(p_.blocks[block].trips, 1);
        last.flops += flops;
        last.pools = last.pools || attends_across_samples(step);
        if (step.op->id == id_of<ops::random_mask> || step.stage != stage::forward ||
            (step.op->id == id_of<ops::attention> && step.options.as<attending>().dropout.threshold != 0))
            last.state = state::moving;
    }

    const program& p_;
    list<int> numbers_;
    std::vector<piece> pieces_;
    // By tensor.
    list<state> states_;
    list<int> writers_;
    list<isize> made_; ///< The piece that last writes it, or -1.
    list<isize> last_use_;
};

} // namespace ingrain::detail
