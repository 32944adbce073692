/// Matrix products, resizing, transposed convolutions and what only moves elements, on the cpu backend against the
/// reference.
#include "support/kernel_tester.hpp"

namespace kernel_movement_test {

namespace ig = ingrain;
using support::cases;

struct products {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        // With their gradients, these three take every pair of transposes.
        all.check(ig::matmul(all.source({3, 67, 48}), all.source({3, 48, 81})));
        all.check(ig::matmul(all.source({5, 17}), all.source({1, 17}), {.transpose_b = true}));
        all.check(ig::matmul(all.source({3, 7}), all.source({33, 3}), {.transpose_a = true, .transpose_b = true}));
        all.check(ig::conv_transpose2d(all.source({4, 5, 17}), all.next(),
                                       {.filters = 9, .kernel = 3, .stride = 2, .padding = 1, .output_padding = 1}));
        all.check(ig::conv_transpose2d(all.source({3, 2, 9}), all.next(),
                                       {.filters = 9, .kernel = 2, .stride = {3, 2}, .groups = 9}));
        all.check(ig::resize_bilinear(all.source({40, 30, 17}), {.size = {57, 19}}));
        all.check(ig::resize_nearest(all.source({3, 2, 5}), {.scale = {2, 3}}));
    }
};

struct moves {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({3, 17, 9}), large = all.source({67, 33, 65});
        all.check(ig::transpose(large, {0, 2, 1, 3}));
        all.check(ig::transpose(large, {0, 3, 2, 1}));
        all.check(ig::slice(large, {.axis = 2, .start = 1, .step = 2}));
        all.check(ig::slice(x, {.start = -2, .step = -3}));
        const ig::tensor_list parts = ig::split(large, {17, 1, 47});
        all.check(ig::concat({parts[2], large, parts[0]}));
        const ig::tensor indices = ig::concat({ig::arange(g, 3), ig::arange(g, 2)});
        all.check(ig::gather(x, indices, 2));
        all.check(ig::gather(x, indices, 3));
        // Tables with rows that are taken twice, once and never. Threads share the last, which has two uses.
        for (const int width : {15, 16, 35})
            all.check(ig::embedding(indices, all.next(), {.entries = 4, .width = width}) * all.source({5, 1}));
        const ig::tensor table = g.parameter("table", {1100, 67}, ig::init::uniform(-1, 1));
        all.check(ig::gather(table, ig::arange(g, 1099)) * ig::sum(ig::gather(table, indices)) * all.source({1, 1}));
    }
};

TEST_CASE("cpu products and resizes match the reference") { support::check_kernels<products, 3>(); }
TEST_CASE("cpu transposes, slices, joins and lookups match the reference") { support::check_kernels<moves, 3>(); }

} // namespace kernel_movement_test
