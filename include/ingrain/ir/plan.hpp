/// A compiled model as a run-time value, to print and inspect.
#pragma once

#include <ingrain/ir/program.hpp>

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
        shape result;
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

    explicit plan(detail::program tables) : tables_(std::move(tables)) {}

    /// The model's first mistake; empty if it has none.
    std::string_view error() const { return tables_.error; }

    isize bytes(region which) const { return tables_.region_bytes[static_cast<int>(which)]; }
    isize memory_bytes() const { return tables_.memory_bytes(); }
    /// Weights, frozen ones included; neither running statistics nor constants.
    isize parameter_count() const { return detail::count_weights(tables_.parameters); }

    std::vector<step> steps() const {
        std::vector<step> all;
        for (const detail::node& node : tables_.nodes) all.push_back(describe_step(node, static_cast<int>(all.size())));
        return all;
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
                  tables_.tensors[node.operands[node.result()].tensor].shape};
        for (int at = node.op->family == op_family::elementwise ? 1 : 0; at < node.instructions.size(); ++at)
            for (const detail::op_descriptor* kind : tables_.kinds)
                if (kind->id == node.instructions[at].op) made.fused.push_back(kind->name);
        return made;
    }

    detail::program tables_;
};

} // namespace ingrain
