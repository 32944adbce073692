/// Every kernel family in one chain: at the vector width under test, and with one lane.
#include "support/kernel_tester.hpp"

namespace kernel_architectures_test {

namespace ig = ingrain;

struct every_family {
    static constexpr void build(ig::graph& g) {
        support::cases all(g);
        ig::tensor x = all.source({7, 6, 3});
        x = ig::relu(ig::conv2d(x, "conv", {.filters = 21, .kernel = 3, .padding = ig::same}));
        x = ig::max_pool2d(ig::depthwise_conv2d(x, "depthwise", {.kernel = 2}), {.size = 2});
        all.check(ig::log_softmax(ig::dense(ig::global_avg_pool(x), "dense", {.units = 9})));
        const ig::tensor heads = all.source({2, 5, 4}), angles = ig::arange(g, 2, ig::dtype::real);
        const ig::tensor turned = ig::rotary(heads, ig::cos(angles), ig::sin(angles), {.interleaved = true});
        all.check(ig::attention(turned, heads, heads, {.causal = true, .mask = ig::arange(g, 5) < 4, .dropout = 0.2}));
    }
};

TEST_CASE("a chain of every kernel family matches the reference, in both layouts") {
    support::check_kernels<every_family, 3>();
    support::check_kernels<every_family, 3, ig::layout::nchw>();
}

TEST_CASE("kernels of one lane match the reference") {
    using scalar = ig::backend::cpu<ig::arch::scalar>;
    support::check_kernels_of<ig::trainer<every_family, ig::own_losses, ig::sgd, support::swept<3>, scalar>>();
}

} // namespace kernel_architectures_test
