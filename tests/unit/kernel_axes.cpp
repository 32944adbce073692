/// Reductions, softmax, padding, broadcasting and fusion on the cpu backend against the reference.
#include "support/kernel_tester.hpp"

namespace kernel_axes_test {

namespace ig = ingrain;
using support::cases;

struct along_axes {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({3, 5, 17}), tall = all.source({700, 33});
        all.check(ig::mean(x, {.axes = -1}));
        all.check(ig::sum(x, {.axes = {0, 2}}));
        all.check(ig::mean(x, {.axes = {1, 3}, .keep_dims = true}));
        all.check(ig::mean(x));
        all.check(ig::sum(tall, {.axes = 1}));
        all.check(ig::mean(tall, {.axes = {0, 1}}));
        for (const int axis : {1, 3}) {
            all.check(ig::softmax(x, axis));
            all.check(ig::log_softmax(x, axis));
        }
        all.check(ig::pad(x, {.before = {0, 1, -2}, .after = {0, 0, 3}, .value = 0.5}));
        all.check(ig::pad(x, {.before = {0, 0, 0, -3}, .after = {0, 2, 0, 1}}));
    }
};

struct chains {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor x = all.source({4, 3, 17});
        const auto weight = [&](const ig::name& label, const ig::shape& extents) {
            return g.parameter(label, extents, ig::init::uniform(1, 2));
        };
        all.check(ig::relu6(x * weight("channel", {17}) * 4 - weight("row", {4, 1, 1})) / weight("cell", {4, 3, 1}));
        // A convolution whose kernel also scales, adds its own input and rectifies, and whose plain result is read too.
        const ig::tensor y = ig::conv2d(x, "conv", {.filters = 17, .kernel = 3, .padding = ig::same});
        all.check(ig::relu(y * weight("gain", {17}) + x));
        all.check(ig::flatten(ig::max_pool2d(y, {.size = 2}) * weight("one", {})) - 1);
    }
};

TEST_CASE("cpu kernels along axes match the reference") { support::check_kernels<along_axes, 5>(); }
TEST_CASE("fused chains match the reference") { support::check_kernels<chains, 3>(); }

} // namespace kernel_axes_test
