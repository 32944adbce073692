/// Depthwise convolutions and pools on the cpu backend against the reference.
#include "support/kernel_tester.hpp"

namespace kernel_windows_test {

namespace ig = ingrain;
using support::cases;

struct depthwise {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const auto add = [&](const ig::shape& sample, const ig::depthwise_conv2d_options& options) {
            all.check(ig::depthwise_conv2d(all.source(sample), all.next(), options));
        };
        add({29, 17, 33}, {.kernel = 3, .padding = ig::same});
        add({8, 9, 16}, {.kernel = 3, .stride = 2, .padding = 1, .bias = false});
        add({9, 11, 2}, {.kernel = 5, .stride = {1, 3}, .dilation = {2, 1}});
        add({3, 2, 15}, {.kernel = 1});
        add({5, 4, 3}, {.kernel = {3, 2}, .padding = ig::same, .multiplier = 2});
        add({6, 7, 9}, {.kernel = 3, .dilation = 2, .multiplier = 3});
        add({4, 3, 2}, {.kernel = 2, .stride = 2, .multiplier = 2}); // as groups
    }
};

struct pools {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const auto add = [&](const ig::shape& sample, const ig::pool2d_options& options) {
            const ig::tensor x = all.source(sample);
            all.check(ig::max_pool2d(x, options));
            all.check(ig::avg_pool2d(x, options));
        };
        add({4, 6, 16}, {.size = 2});
        add({7, 5, 17}, {.size = 2});
        add({7, 6, 3}, {.size = 3, .stride = 2, .padding = ig::same});
        add({8, 7, 1}, {.size = {3, 2}, .stride = {2, 3}, .padding = {1, 0}, .ceil_mode = true});
        add({17, 18, 15}, {.size = 17, .stride = 1}); // more cells than a byte can number
    }
};

TEST_CASE("cpu depthwise convolutions match the reference") { support::check_kernels<depthwise, 3>(); }
TEST_CASE("cpu pools match the reference") { support::check_kernels<pools, 3>(); }

} // namespace kernel_windows_test
