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

/// Products for dense_product.hpp and dense_gradient.hpp, at a batch of 7.
template <int Lanes> struct row_tiles {
    /// Widths whose panels have three vectors, and whose last panel is narrow and ends within a vector.
    static constexpr int thirds = (Lanes < 8 ? 27 : 9) * Lanes, ragged = (Lanes < 8 ? 19 : 11) * Lanes - 3;

    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_dense(all, {19, 64}, 64);                // one band
        add_dense(all, {83, ragged}, thirds, false); // several chunks
        add_dense(all, {20, thirds}, ragged);
        add_dense(all, {38, 1201}, 127); // several slabs, and several bands in one chunk
        add_dense(all, {19, 1024}, 64);  // rows that would share cache sets
        const ig::tensor image = all.source({3, 7, 64}, ig::layout_id::nhwc);
        all.check(ig::relu(ig::conv2d(image, all.next(), {.filters = 64, .kernel = 1})) + image);
        all.check(ig::conv_transpose2d(image, all.next(), {.filters = ragged, .kernel = 1}));
    }
};

/// Updates that are fused into a table's gradient, and into a product's with one chunk and with several.
struct updated {
    static constexpr void build(ig::graph& g) {
        const ig::tensor tokens = g.input("tokens", {ig::batch, 67}, ig::dtype::integer);
        const ig::tensor x = ig::embedding(tokens, "table", {.entries = 900, .width = 127});
        const ig::tensor y = ig::dense(ig::dense(x, "small", {.units = 64}), "wide", {.units = 2048});
        g.output("y", y);
        g.loss("y", ig::mean(ig::square(y + 0.5)));
    }
};

template <ig::updates Schedule> support::numbers weights_after_steps(int threads) {
    support::trainer<updated, ig::own_losses, ig::adam, ig::options{.batch = 4, .updates = Schedule}> learner(
        {.seed = 7, .threads = threads});
    for (const std::size_t samples : {4U, 1U, 3U}) {
        std::vector<std::int32_t> tokens(samples * 67);
        for (std::size_t at = 0; at < tokens.size(); ++at) tokens[at] = static_cast<std::int32_t>(at * at % 900);
        learner.train(tokens);
    }
    return support::weights_of(learner);
}

TEST_CASE("large products match the reference at the edges of their tiles, bands and slabs") {
    support::check_kernels_by_lanes<row_tiles, 7>();
}

TEST_CASE("large products and tables train to the same bits on any threads and under either schedule") {
    const support::numbers alone = weights_after_steps<ig::updates::eager>(1);
    CHECK(support::same_bits(alone, weights_after_steps<ig::updates::eager>(4)));
    CHECK(support::same_bits(alone, weights_after_steps<ig::updates::deferred>(2)));
}

TEST_CASE("threads' shares of a product cover it once, and keep to their rows where those are many") {
    using ig::detail::cpu::share_product;
    for (const int threads : {1, 2, 6, 7})
        for (const ig::isize rows : {1, 12, 13, 200})
            for (const ig::isize panels : {1, 5, 40}) {
                std::vector<int> visits(static_cast<std::size_t>(rows * panels));
                for (int index = 0; index < threads; ++index) {
                    const auto mine = share_product({index, threads}, rows, 6, panels);
                    for (ig::isize row = mine.rows.begin; row < mine.rows.end; ++row)
                        for (ig::isize panel = mine.panels.begin; panel < mine.panels.end; ++panel)
                            ++visits.at(static_cast<std::size_t>(row * panels + panel));
                }
                CHECK(std::ranges::count(visits, 1) == rows * panels);
            }
    CHECK(share_product({1, 2}, 1200, 6, 24).rows.begin == 600);
    CHECK(share_product({1, 2}, 12, 6, 24).panels.begin == 12);
}

TEST_CASE("cpu dense matches the reference at every width") { support::check_kernels_by_lanes<widths, 13>(); }
TEST_CASE("cpu dense matches the reference when its work is split") { support::check_kernels<large, 7>(); }

} // namespace kernel_dense_test
