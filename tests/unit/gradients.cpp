/// The gradient of every operation against finite differences.
#include "support/gradient_tester.hpp"

namespace gradients_test {

namespace ig = ingrain;
using support::cases;

struct arithmetic {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({2, 3});
        const auto weight = [&](const ig::name& label, const ig::shape& extents) {
            return g.parameter(label, extents, ig::init::uniform(1, 2));
        };
        all.check(-(x + weight("added", {3})) - weight("subtracted", {2, 1}));
        all.check(x * weight("factor", {}) / weight("divisor", {2, 3}));
        all.check(ig::broadcast_to(weight("repeated", {2, 1}), {ig::batch, 2, 3}));
        // Each piece of each rectifier, whatever the seed.
        constexpr std::array<double, 6> pieces{-2, 2, 4, 8, -4, 10};
        const ig::tensor spread = x + g.constant("pieces", {2, 3}, pieces);
        all.check(ig::relu(spread));
        all.check(ig::relu6(spread));
    }
};

struct along_axes {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({2, 3});
        all.check(ig::sum(x, {.axes = 1}));
        all.check(ig::mean(x, {.axes = -1, .keep_dims = true}));
        all.check(ig::mean(x, {.axes = {0, 1}}));
        all.check(ig::softmax(x));
        all.check(ig::log_softmax(x, 1));
        all.check(ig::pad(x, {.before = {0, 1, -1}, .after = {0, 0, 2}, .value = 0.5}));
        all.check(ig::dense(ig::flatten(ig::to_layout(x, ig::layout::nchw{})), "flat", {.units = 2}));
        all.check(ig::dense(x, "rows", {.units = 2, .bias = false}));
    }
};

struct convolutions {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({4, 3, 2});
        // The first of two `same` convolutions gets its gradient only through the second.
        const ig::tensor first =
            ig::conv2d(x, "first", {.filters = 2, .kernel = 2, .padding = ig::same, .dilation = {2, 1}});
        all.check(ig::conv2d(first, "second", {.filters = 1, .kernel = {3, 2}, .stride = 2, .padding = ig::same}));
        const ig::tensor wide = ig::depthwise_conv2d(x, "depthwise", {.kernel = 2, .stride = {2, 1}, .multiplier = 2});
        all.check(ig::conv2d(wide, "grouped", {.filters = 2, .kernel = {1, 2}, .padding = {1, 0, 0, 2}, .groups = 2}));
    }
};

struct pools {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({4, 5, 2});
        all.check(ig::max_pool2d(x, {.size = 3, .stride = {2, 1}, .padding = ig::same}));
        all.check(ig::avg_pool2d(x, {.size = 3, .stride = 2, .padding = ig::same}));
        all.check(ig::avg_pool2d(x, {.size = {3, 2}, .stride = 2, .padding = {1, 0}, .ceil_mode = true}));
        all.check(ig::global_avg_pool(x));
    }
};

struct used_twice {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({3});
        all.check(x + x);
        all.check(x * x);
        const ig::tensor residual = x + ig::dense(x, "tied", {.units = 3});
        all.check(ig::dense(residual, g.find_parameter("tied.weight")));
    }
};

TEST_CASE("gradients of arithmetic and rectifiers, with broadcasting") { support::check_gradients<arithmetic>(); }
TEST_CASE("gradients of reductions, softmax, pad, reshape, permute and dense") {
    support::check_gradients<along_axes>();
}
TEST_CASE("gradients of convolutions") { support::check_gradients<convolutions>(); }
TEST_CASE("gradients of pools, at borders and in ceil mode, through permutes") {
    support::check_gradients<pools, ig::layout::nchw>();
}
TEST_CASE("a tensor or a weight that is used twice gets both gradients") { support::check_gradients<used_twice>(); }

} // namespace gradients_test
