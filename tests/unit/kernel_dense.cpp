/// Dense layers on the cpu backend against the reference, across the edges of vectors, panels, tiles and bands.
#include "support/kernel_tester.hpp"

namespace kernel_dense_test {

namespace ig = ingrain;
using support::cases;

constexpr void add_dense(cases& all, const ig::shape& sample, int units, bool bias = true) {
    all.check(ig::dense(all.source(sample), all.next(), {.units = units, .bias = bias}));
}

template <int Lanes> struct widths {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_dense(all, {1}, 1);
        add_dense(all, {Lanes + 1}, std::max(Lanes - 1, 1));
        add_dense(all, {std::max(Lanes - 1, 1)}, Lanes + 1, false);
        add_dense(all, {Lanes}, 4 * Lanes);
        add_dense(all, {4 * Lanes + 1}, 4 * Lanes - 1);
        add_dense(all, {7 * Lanes - 1}, 4 * Lanes + 1);
        add_dense(all, {3, 5}, 9 * Lanes);
    }
};

/// Enough rows for several bands and chunks, and a weight of several slabs and sections.
struct large {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_dense(all, {101, 19}, 35);
        add_dense(all, {1100}, 70);
        // A computed weight is repacked, and an input without a batch has rows of its own.
        const ig::tensor weight = g.parameter("w", {18, 5}, ig::init::uniform(-1, 1));
        all.check(ig::dense(g.parameter("rows", {7, 5}, ig::init::uniform(-1, 1)), weight * 2));
    }
};

TEST_CASE("cpu dense matches the reference at every width") { support::check_kernels_by_lanes<widths, 13>(); }
TEST_CASE("cpu dense matches the reference when its work is split") { support::check_kernels<large, 7>(); }

} // namespace kernel_dense_test
