/// One node of a plan, bound to its kernel and its addresses.
#pragma once

#include <ingrain/backend/kernel_generator.hpp>
#include <ingrain/exec/frame.hpp>
#include <ingrain/exec/manifest.hpp>

#include <chrono>

namespace ingrain {

template <backend_choice Backend, layout_tag Layout, detail::compiled_plan Plan, int Subgraph> class executor;

} // namespace ingrain

namespace ingrain::detail {

struct address {
    detail::storage storage = storage::literal; ///< Also for an operand that the kernel does not use.
    isize offset = 0;
    isize stride = 0; ///< From one trip's copy to the next.
    int loops = 0;
};

/// What the code of a step needs besides the signature.
struct step_facts {
    op_id op = 0;
    int backend = 0;
    layout_id layout = layout_id::none;
    address operands[max_operands]{};
    isize scratch = -1;
    isize shared_scratch = 0;
    isize thread_scratch = 0;
    int updated = -1; ///< The parameter that it updates.
    int changed = -1; ///< That, or the statistic that it moves.
    bool parallel = false;
    bool waits = false; ///< For the other threads, before it starts.
};

template <tensor_tables Tables> constexpr step_facts facts_of(const Tables& tables, int rank) {
    const node& step = tables.nodes[rank];
    step_facts facts{step.op->id,
                     step.backend,
                     step.layout,
                     {},
                     step.scratch == 0 ? -1 : tables.tensors[step.scratch].offset,
                     step.shared_scratch,
                     step.thread_scratch};
    for (int at = 0; at < step.operands.size(); ++at) {
        const tensor_record& record = tables.tensors[tables.tensors[step.operands[at].tensor].base];
        if (step.operands[at].access == access::none) continue;
        facts.operands[at] = {record.storage, record.offset};
        if (record.copies > 1)
            facts.operands[at] = {record.storage, record.offset, tables.bytes_of(record),
                                  tables.blocks[record.block].loops};
    }
    for (const instruction& each : step.instructions) {
        if (lasting_results(each).bits != 0)
            facts.changed = tables.tensors[step.operands[each.result].tensor].parameter;
        if (each.op == id_of<ops::update>) facts.updated = facts.changed;
    }
    facts.parallel = step.parallel;
    // An If or a While has its own steps, those of later blocks, just before it; and it meets the others itself.
    int before = rank - 1;
    while (step.op->control && before >= 0 && tables.nodes[before].block >= step.options.as<bodies>().first) --before;
    if (before >= 0 && tables.nodes[before].block == step.block && tables.nodes[before].stage == step.stage)
        facts.waits = step.parallel || tables.nodes[before].parallel;
    return facts;
}

template <compiled_plan Plan>
using frame_of = frame<typename Plan::scalar, rule_of<typename Plan::optimizer_type, typename Plan::scalar>>;

template <compiled_plan Plan, int Rank> class step {
public:
    INGRAIN_INLINE static void run(const frame_of<Plan>& f) {
        if constexpr (Plan::options.profile) {
            f.worker.sync();
            const auto start = std::chrono::steady_clock::now();
            work(f);
            f.worker.sync();
            if (f.worker.index != 0 || f.times == nullptr) return;
            ++f.times[Rank].runs;
            f.times[Rank].seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        } else {
            if constexpr (facts.waits) f.worker.sync();
            work(f);
        }
    }

private:
    INGRAIN_INLINE static void work(const frame_of<Plan>& f) {
        if constexpr (Plan::tables.threaded && !facts.parallel)
            if (f.worker.index != 0) return;
        const call_type c = bind(f, std::make_integer_sequence<int, call_type::signature.operands.size()>{});
        if constexpr (std::derived_from<op, control_operation>) {
            constexpr auto blocks = call_type::signature.options.template as<bodies>();
            trainable_op<op, backend, layout>::run(c, body<blocks.first>(f, c.worker),
                                                   body<blocks.second>(f, c.worker));
        } else if constexpr (Plan::shares_kernels) {
            function::run_shared(c);
        } else {
            function::run(c);
        }
    }

    static constexpr step_facts facts = facts_of(Plan::tables, Rank);
    static constexpr std::string_view layer =
        facts.changed < 0 ? manifest<Plan>::layer_of(Rank)
                          : manifest<Plan>::parameters[static_cast<std::size_t>(facts.changed)].name;

    using scalar = typename Plan::scalar;
    using rule = std::conditional_t<(facts.updated >= 0), rule_of<typename Plan::optimizer_type, scalar>, no_rule>;
    using call_type = call<signature_of(Plan::tables, Plan::tables.nodes[Rank]), scalar, rule>;
    using op = operation_of<facts.op>;
    using backend = typename resolution<typename Plan::backend_type>::backends::template at<facts.backend>;
    using layout = layout_of<facts.layout>;
    using function = typename kernel_generator<backend, layout>::template function<op, call_type>;

    template <int Block> INGRAIN_INLINE static auto body(const frame_of<Plan>& f, const worker& crew) {
        return [&](int trip) INGRAIN_INLINE_LAMBDA {
            constexpr block inner = Plan::tables.blocks[Block];
            executor<typename Plan::backend_type, typename Plan::layout_type, Plan,
                     Block>::template run<Plan::tables.nodes[Rank].stage>(f.entering(inner, trip, crew));
        };
    }

    template <address Where> INGRAIN_INLINE static void* locate(const frame_of<Plan>& f) {
        if constexpr (Where.storage == storage::literal)
            return nullptr;
        else if constexpr (Where.storage == storage::control)
            return f.controls + Where.offset;
        else
            return f.regions[static_cast<std::size_t>(Where.storage)] + Where.offset +
                   Where.stride * f.copies[Where.loops];
    }

    template <int... At>
    INGRAIN_INLINE static call_type bind(const frame_of<Plan>& f, std::integer_sequence<int, At...> /*operands*/) {
        call_type c{{locate<address{facts.operands[At]}>(f)...},
                    f.samples,
                    facts.parallel ? f.worker : worker{},
                    nullptr,
                    nullptr,
                    {},
                    f.fault,
                    &layer,
                    f.random,
                    f.trip};
        if constexpr (facts.scratch >= 0) {
            std::byte* const scratch = f.regions[static_cast<std::size_t>(region::workspace)] + facts.scratch;
            c.shared_scratch = scratch;
            c.thread_scratch = scratch + facts.shared_scratch + c.worker.index * facts.thread_scratch;
        }
        if constexpr (facts.updated >= 0) c.rule = f.rules[facts.updated];
        return c;
    }
};

} // namespace ingrain::detail
