/// What the code of a step needs besides its signature.
#pragma once

#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/control.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

struct address {
    detail::storage storage = storage::literal; ///< Also for an operand that the kernel does not use.
    isize offset = 0;
    isize stride = 0; ///< From one trip's copy to the next.
    int loops = 0;
};

/// Where a step's scratch lies, and how it takes its turn among the threads.
struct step_setting {
    isize scratch = -1;
    isize shared_scratch = 0;
    isize thread_scratch = 0;
    int updated = -1; ///< The parameter that it updates.
    int changed = -1; ///< That, or the statistic that it moves.
    bool parallel = false;
    bool waits = false; ///< For the other threads, before it starts.
};

/// That, and where its tensors lie.
struct binding : step_setting {
    address operands[max_operands]{};
};

template <tensor_tables Tables> constexpr binding binding_of(const Tables& tables, int rank) {
    const node& step = tables.nodes[rank];
    binding bound{
        {step.scratch == 0 ? -1 : tables.tensors[step.scratch].offset, step.shared_scratch, step.thread_scratch}};
    for (int at = 0; at < step.operands.size(); ++at) {
        const tensor_record& record = tables.tensors[tables.tensors[step.operands[at].tensor].base];
        // Stated even for an unused operand: in a constant, g++ 12 may zero such an array and skip its initialisers.
        bound.operands[at] = {storage::literal};
        if (step.operands[at].access == access::none) continue;
        bound.operands[at] = {record.storage, record.offset};
        if (record.copies > 1)
            bound.operands[at] = {record.storage, record.offset, tables.bytes_of(record),
                                  tables.blocks[record.block].loops};
    }
    for (const instruction& each : step.instructions) {
        if (lasting_results(each).bits != 0)
            bound.changed = tables.tensors[step.operands[each.result].tensor].parameter;
        if (each.op == id_of<ops::update>) bound.updated = bound.changed;
    }
    bound.parallel = step.parallel;
    // An If or a While has its own steps, those of later blocks, just before it; and it meets the others itself.
    int before = rank - 1;
    while (step.op->control && before >= 0 && tables.nodes[before].block >= step.options.as<bodies>().first) --before;
    if (before >= 0 && tables.nodes[before].block == step.block && tables.nodes[before].stage == step.stage)
        bound.waits = step.parallel || tables.nodes[before].parallel;
    return bound;
}

} // namespace ingrain::detail
