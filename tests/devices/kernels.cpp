/// The main families of kernels in one model, at the target's own vector width.
#include "support/kernel_tester.hpp"

namespace {

namespace ig = ingrain;

#ifdef INGRAIN_EXPECTED_LANES
static_assert(ig::simd::lanes<ig::simd::floats<ig::arch::native>> == INGRAIN_EXPECTED_LANES);
#endif

struct families {
    static constexpr void build(ig::graph& g) {
        support::cases all(g);
        ig::tensor x = all.source({7, 6, 3});
        x = ig::relu(ig::conv2d(x, "conv", {.filters = 37, .kernel = 3, .padding = ig::same}));
        x = ig::max_pool2d(ig::depthwise_conv2d(x, "depthwise", {.kernel = 2}), {.size = 2});
        all.check(ig::log_softmax(ig::dense(ig::tanh(ig::global_avg_pool(x)), "dense", {.units = 9})));
    }
};

} // namespace

TEST_CASE("the target's kernels match the reference") { support::check_kernels<families, 3>(); }

TEST_CASE("denormals are flushed during a call, and only then") {
    volatile float least = std::numeric_limits<float>::min(), half = 1;
    {
        const ig::detail::flush_to_zero guard;
        half = least / 2;
    }
    CHECK(half == 0);
    half = least / 2;
    CHECK(half > 0);
}
