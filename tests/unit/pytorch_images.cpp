/// Convolutions, pools and resizing against PyTorch, written in NCHW and computed in NHWC.
#include "support/cases.hpp"
#include "support/pytorch.hpp"

namespace pytorch_images_test {

namespace ig = ingrain;
using support::tested_backend;

struct convolutions {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor x = c.source({4, 5, 6}, ig::layout::nchw{});
        c.check(ig::conv2d(x, c.next(),
                           {.filters = 3, .kernel = {3, 2}, .stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}}));
        c.check(ig::conv2d(x, c.next(), {.filters = 6, .kernel = 2, .padding = ig::same, .groups = 2, .bias = false}));
        c.check(ig::depthwise_conv2d(x, c.next(), {.kernel = 3, .stride = 2, .padding = 1, .multiplier = 2}));
        const ig::tensor y = c.source({4, 2, 3}, ig::layout::nchw{});
        c.check(ig::conv_transpose2d(y, c.next(),
                                     {.filters = 3, .kernel = 3, .stride = 2, .padding = 1, .output_padding = {1, 0}}));
        c.check(ig::conv_transpose2d(
            y, c.next(),
            {.filters = 6, .kernel = {2, 3}, .stride = {3, 1}, .dilation = {1, 2}, .groups = 2, .bias = false}));
        const ig::tensor signal = c.source({3, 9}, ig::layout::nchw{});
        c.check(ig::conv1d(signal, c.next(), {.filters = 4, .kernel = 3, .stride = 2, .padding = 2, .dilation = 2}));
        c.check(ig::conv_transpose1d(signal, c.next(), {.filters = 2, .kernel = 4, .stride = 2, .padding = ig::same}));
    }
};

struct pools {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor x = c.source({3, 5, 6}, ig::layout::nchw{});
        c.check(ig::max_pool2d(x, {.size = 3, .stride = 2, .padding = 1, .ceil_mode = true}));
        c.check(ig::avg_pool2d(x, {.size = 3, .stride = 2, .padding = 1, .ceil_mode = true}));
        c.check(
            ig::avg_pool2d(x, {.size = {2, 3}, .stride = 2, .padding = 1, .ceil_mode = true, .count_padding = false}));
        const ig::tensor average = ig::global_avg_pool(x);
        c.check(average * ig::global_max_pool(x));
        const ig::tensor signal = c.source({2, 7}, ig::layout::nchw{});
        c.check(ig::max_pool1d(signal, {.size = 2, .ceil_mode = true}));
        c.check(ig::avg_pool1d(signal, {.size = 3, .stride = 2, .padding = 1}));
        const ig::tensor y = c.source({2, 3, 5}, ig::layout::nchw{});
        c.check(ig::resize_nearest(y, {.scale = {2, 1}}));
        c.check(ig::resize_nearest(y, {.size = {7, 3}}));
        c.check(ig::resize_nearest(y, {.size = {7, 3}, .sampling = ig::sampling::centres}));
        c.check(ig::resize_bilinear(y, {.size = {7, 3}}));
        c.check(ig::resize_bilinear(y, {.size = {7, 3}, .sampling = ig::sampling::align_corners}));
    }
};

TEST_CASE("convolutions of every kind equal PyTorch's") {
    support::check_cases<convolutions, tested_backend>("convolutions");
}
TEST_CASE("pools, in ceil mode too, and resizing equal PyTorch's") {
    support::check_cases<pools, tested_backend>("pools");
}

} // namespace pytorch_images_test
