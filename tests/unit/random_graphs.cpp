/// Seeded random graphs through every pass: no buffer is overwritten while a later step needs it.
#include "support/plan_simulator.hpp"
#include "support/random_graph.hpp"

#include <ingrain/ingrain.hpp>

#include <doctest/doctest.h>

namespace random_graphs_test {

namespace ig = ingrain;
using support::plan_simulator;
using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using mix = ig::resolver<cpu, ig::by_name<"early", reference, ig::layout::nchw>, ig::by_kind<ig::ops::relu, reference>>;

/// The seed also chooses the options, the purpose, the backend and the layout.
support::traced_program random_program(std::uint64_t seed) {
    support::dice random(seed);
    const auto any_layout = [&] { return static_cast<ig::layout_id>(random.below(3)); };
    const ig::options chosen{.batch = 1 + random.below(9),
                             .reduction = static_cast<ig::reduction>(random.below(3)),
                             .updates = random.one_in(3) ? ig::updates::deferred : ig::updates::eager,
                             .frozen = std::array{"", "", "early", "late"}[static_cast<std::size_t>(random.below(4))],
                             .input_layout = any_layout(),
                             .output_layout = any_layout(),
                             .keep_outputs = random.one_in(2),
                             .max_threads = 1 + random.below(4)};
    const ig::detail::job task{chosen,
                               random.one_in(4) ? static_cast<ig::purpose>(random.below(2)) : ig::purpose::train,
                               random.below(3), random.one_in(3) ? 1 + random.below(20'000) : 0};
    const ig::layout_id order = random.one_in(3) ? ig::layout_id::nchw : ig::layout_id::nhwc;
    const auto build = [&](ig::graph& g) { support::random_graph(g, random).build(); };
    switch (random.below(4)) {
    case 0: return support::trace<ig::mse, reference>(build, task, order);
    case 1: return support::trace<ig::mse, mix>(build, task, order);
    default: return support::trace<ig::mse, cpu>(build, task, order);
    }
}

TEST_CASE("in random graphs no two live buffers overlap, and no weight is read after its update") {
    int threaded = 0, in_place = 0, repeating = 0, nested = 0;
    for (std::uint64_t seed = 0; seed < 1000; ++seed) {
        CAPTURE(seed);
        const support::traced_program traced = random_program(seed);
        CHECK(traced.tables.error.view() == "");
        if (traced.tables.failed()) continue;
        CHECK(plan_simulator::first_fault(traced) == "");
        repeating += std::ranges::any_of(traced.tables.nodes, &ig::detail::node::repeats) ? 1 : 0;
        nested += std::ranges::count(traced.tables.blocks, 2, &ig::detail::block::loops) > 0 ? 1 : 0;
        threaded += traced.tables.threaded ? 1 : 0;
        in_place +=
            std::ranges::equal(traced.values, traced.tables.tensors, {}, {}, &ig::detail::tensor_record::base) ? 0 : 1;
    }
    // The graphs reach what makes placement hard.
    CHECK(threaded >= 20);
    CHECK(nested >= 30);
    CHECK(repeating >= 100);
    CHECK(in_place >= 500);
}

TEST_CASE("the simulator notices buffers that overlap or leave the workspace") {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
        CAPTURE(seed);
        support::traced_program piled = random_program(seed), cramped = piled;
        for (ig::detail::tensor_record& record : piled.tables.tensors)
            if (record.storage == ig::detail::storage::workspace) record.offset = 0;
        CHECK(plan_simulator::first_fault(piled) != "");
        cramped.tables.region_bytes[static_cast<int>(ig::region::workspace)] -= ig::memory_alignment;
        CHECK(plan_simulator::first_fault(cramped).ends_with("outside its region"));
    }
}

} // namespace random_graphs_test
