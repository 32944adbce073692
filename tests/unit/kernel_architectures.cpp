/// Every kernel family at the narrower vector widths that this processor can run.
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
    }
};

TEST_CASE("kernels of one lane match the reference") {
    support::check_kernels<every_family, 3, ig::backend::cpu<ig::arch::scalar>>();
}

#ifdef __SSE2__
TEST_CASE("SSE2 kernels match the reference") {
    support::check_kernels<every_family, 3, ig::backend::cpu<xsimd::sse2>, ig::layout::nchw>();
}
#endif

#if defined(__AVX2__) && defined(__FMA__)
TEST_CASE("AVX2 kernels match the reference") {
    support::check_kernels<every_family, 3, ig::backend::cpu<xsimd::fma3<xsimd::avx2>>>();
}
#endif

} // namespace kernel_architectures_test
