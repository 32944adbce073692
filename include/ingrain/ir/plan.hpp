/// A compiled model as a run-time value, to print and inspect.
#pragma once

#include <ingrain/ir/lifetimes.hpp>
#include <ingrain/ir/program.hpp>
#include <ingrain/ir/signature.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace ingrain {

class plan {
public:
    struct step {
        int rank = 0; ///< Its place in the schedule.
        ingrain::stage stage = stage::forward;
        int subgraph = 0;
        std::string layer; ///< Empty if it has no name.
        std::string_view operation;
        unsigned gradients = 0;              ///< A bit for each input whose gradient it computes.
        std::vector<std::string_view> fused; ///< Operations applied to its result before that is stored.
        std::string_view backend;
        layout_id layout = layout_id::none;
        std::string_view kernel;
        bool parallel = false;
        bool repeats = false; ///< Whether it makes again what an earlier step made, to save memory.
        shape result;
        isize flops = 0;            ///< Two for each multiply-add of a product or convolution, at the largest batch.
        isize bytes = 0;            ///< Of all that it reads and writes.
        std::vector<int> sources{}; ///< The ranks of the steps whose results it reads.
        bool prologue = false; ///< Whether it applies a batch norm, and any rectifier, to its input as it reads it.
    };

    struct buffer {
        ingrain::region region = region::workspace;
        isize offset = 0;
        isize bytes = 0;
        int first_step = 0; ///< Ranks of the steps that use it.
        int last_step = 0;
        bool for_training = false; ///< No forward step uses it.
        /// Of the first step that uses it and is not builtin, for the builtin backend owns nothing.
        std::string_view backend;
        layout_id layout = layout_id::none;
    };

    /// What the workspace holds when it is fullest.
    struct peak {
        int step = 0;
        isize bytes = 0;
        std::vector<buffer> buffers; ///< From the largest down. An input has -1 for its first step.
    };

    explicit plan(detail::program tables) : tables_(std::move(tables)) {}

    /// The model's first mistake; empty if it has none.
    std::string_view error() const { return tables_.error; }

    isize bytes(region which) const { return tables_.region_bytes[static_cast<int>(which)]; }
    isize memory_bytes() const { return tables_.memory_bytes(); }
    /// Weights, frozen ones included; neither running statistics nor constants.
    isize parameter_count() const { return detail::count_weights(tables_.parameters); }

    std::vector<step> steps() const {
        std::vector<step> all;
        detail::list<int> writer(tables_.tensors.size(), -1);
        for (const detail::node& node : tables_.nodes) {
            step& made = all.emplace_back(describe_step(node, static_cast<int>(all.size())));
            for (const detail::operand& use : node.operands) {
                int& source = writer[tables_.tensors[use.tensor].base];
                if (detail::reads(use.access) && source >= 0 && source != made.rank &&
                    std::count(made.sources.begin(), made.sources.end(), source) == 0)
                    made.sources.push_back(source);
                if (detail::writes(use.access)) source = made.rank;
            }
        }
        return all;
    }

    peak fullest() const {
        const detail::list<detail::lifetime> lives = detail::lifetimes_of(tables_);
        detail::list<int> first(tables_.tensors.size(), 0);
        for (int id = 0; id < lives.size(); ++id) first[id] = lives[id].first;
        for (const detail::port& each : tables_.ports)
            if (each.kind <= port_kind::target) first[tables_.tensors[each.tensor].base] = -1;
        peak most;
        for (int rank = 0; rank < tables_.nodes.size(); ++rank) {
            peak now{rank, 0, {}};
            for (int id = 1; id < lives.size(); ++id) {
                const detail::tensor_record& record = tables_.tensors[id];
                if (record.storage != detail::storage::workspace || rank < lives[id].first || lives[id].last < rank)
                    continue;
                now.bytes += tables_.bytes_of(id);
                now.buffers.push_back({region::workspace,
                                       record.offset,
                                       tables_.bytes_of(id),
                                       first[id],
                                       lives[id].last,
                                       tables_.nodes[lives[id].first].stage != stage::forward,
                                       {}});
            }
            if (now.bytes > most.bytes) most = std::move(now);
        }
        std::sort(most.buffers.begin(), most.buffers.end(), [](const buffer& a, const buffer& b) {
            return a.bytes != b.bytes ? a.bytes > b.bytes : a.first_step < b.first_step;
        });
        return most;
    }

    /// Everything that a step reads or writes, in order of first use.
    std::vector<buffer> buffers() const {
        std::vector<buffer> all;
        detail::list<int> entry(tables_.tensors.size(), -1);
        for (int rank = 0; rank < tables_.nodes.size(); ++rank) {
            const detail::node& node = tables_.nodes[rank];
            detail::for_each_buffer(tables_, node, [&](int id, access /*use*/) {
                const detail::tensor_record& record = tables_.tensors[id];
                if (record.storage > detail::storage::workspace) return;
                if (entry[id] < 0) {
                    entry[id] = static_cast<int>(all.size());
                    all.push_back({static_cast<region>(record.storage),
                                   record.offset,
                                   tables_.bytes_of(id),
                                   rank,
                                   rank,
                                   node.stage != stage::forward,
                                   {}});
                }
                buffer& known = all[static_cast<std::size_t>(entry[id])];
                known.last_step = rank;
                if (!known.backend.empty() || node.op->builtin) return;
                known.backend = tables_.backends[node.backend];
                known.layout = node.layout;
            });
        }
        return all;
    }

private:
    step describe_step(const detail::node& node, int rank) const {
        step made{rank,
                  node.stage,
                  node.block,
                  std::string(node.named ? tables_.name(node.layer) : ""),
                  node.op->name,
                  node.gradients,
                  {},
                  tables_.backends[node.backend],
                  node.layout,
                  node.kernel,
                  node.parallel,
                  node.repeats,
                  tables_.tensors[node.operands[node.result()].tensor].shape};
        made.prologue =
            node.op->family == op_family::image && node.find(role::input, detail::prologue_input::highest) >= 0;
        made.flops = 2 * node.op->multiply_adds(detail::signature_of(tables_, node), node.layout);
        for (const detail::operand& use : node.operands)
            if (const detail::tensor_record& record = tables_.tensors[use.tensor]; use.access != access::none)
                made.bytes += record.shape.size() * tables_.element_bytes(record.element) *
                              (use.access == access::update ? 2 : 1);
        for (int at = node.op->family == op_family::elementwise ? 1 : 0; at < node.instructions.size(); ++at)
            for (const detail::op_descriptor* kind : tables_.kinds)
                if (kind->id == node.instructions[at].op) made.fused.push_back(kind->name);
        return made;
    }

    detail::program tables_;
};

} // namespace ingrain
