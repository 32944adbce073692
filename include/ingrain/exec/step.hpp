/// One node of a plan, bound to its kernel and its addresses.
#pragma once

#include <ingrain/exec/frame.hpp>
#include <ingrain/exec/manifest.hpp>

namespace ingrain {

template <backend_choice Backend, layout_tag Layout, detail::compiled_plan Plan, int Subgraph> class executor;

} // namespace ingrain

namespace ingrain::detail {

template <compiled_plan Plan> using frame_of = frame<typename Plan::scalar>;

template <compiled_plan Plan, int Rank> class step {
public:
    INGRAIN_INLINE static void run(const frame_of<Plan>& f) {
        if constexpr (Plan::options.profile) {
            timed(f, Rank, [&]() INGRAIN_INLINE_LAMBDA { work(f); });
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

    using op = operation_of<Plan::tables.nodes[Rank].op->id>;
    using backend =
        typename resolution<typename Plan::backend_type>::backends::template at<Plan::tables.nodes[Rank].backend>;
    using layout = layout_of<Plan::tables.nodes[Rank].layout>;

    static constexpr binding facts = context<backend, layout>::bind(Plan::tables, Rank);
    static constexpr std::string_view layer =
        facts.changed < 0 ? manifest<Plan>::layer_of(Rank)
                          : manifest<Plan>::parameters[static_cast<std::size_t>(facts.changed)].name;

    using scalar = typename Plan::scalar;
    using rule = std::conditional_t<(facts.updated >= 0), rule_of<typename Plan::optimizer_type, scalar>, no_rule>;
    using call_type = call<signature_of(Plan::tables, Plan::tables.nodes[Rank]), scalar, rule>;
    using function = typename context<backend, layout>::generator::template function<op, call_type>;

    template <int Block> INGRAIN_INLINE static auto body(const frame_of<Plan>& f, const worker& crew) {
        return [&](int trip) INGRAIN_INLINE_LAMBDA {
            constexpr block inner = Plan::tables.blocks[Block];
            executor<typename Plan::backend_type, typename Plan::layout_type, Plan,
                     Block>::template run<Plan::tables.nodes[Rank].stage>(f.entering(inner, trip, crew));
        };
    }

    template <int... At>
    INGRAIN_INLINE static call_type bind(const frame_of<Plan>& f, std::integer_sequence<int, At...> /*operands*/) {
        call_type c{f.state_for(facts, &layer), {f.locate(facts.operands[At])...}, {}};
        if constexpr (facts.updated >= 0) c.rule = static_cast<const rule*>(f.rules)[facts.updated];
        return c;
    }
};

} // namespace ingrain::detail
