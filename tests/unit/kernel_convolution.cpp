/// Convolutions on the cpu backend against the reference: windows, strides and their remainders, groups and bands.
#include "support/kernel_tester.hpp"

namespace kernel_convolution_test {

namespace ig = ingrain;
using support::cases;

constexpr void add_conv(cases& all, const ig::shape& sample, const ig::conv2d_options& options) {
    all.check(ig::conv2d(all.source(sample), all.next(), options));
}

struct windows {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_conv(all, {7, 15, 1}, {.filters = 17, .kernel = 3, .padding = ig::same});
        add_conv(all, {6, 5, 3}, {.filters = 33, .kernel = {2, 4}, .bias = false});
        add_conv(all, {5, 4, 17}, {.filters = 3, .kernel = 1});
        add_conv(all, {9, 8, 2}, {.filters = 5, .kernel = 3, .padding = ig::same, .dilation = {2, 3}});
        add_conv(all, {2, 3, 5}, {.filters = 65, .kernel = 2, .padding = {3, 0, 1, 4}});
        add_conv(all, {4, 4, 6}, {.filters = 34, .kernel = 3, .padding = 1, .groups = 2});
    }
};

struct strides {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_conv(all, {8, 7, 3}, {.filters = 4, .kernel = 3, .stride = 2, .padding = ig::same});
        add_conv(all, {9, 10, 18}, {.filters = 2, .kernel = 2, .stride = 3});
        add_conv(all, {6, 5, 4}, {.filters = 7, .kernel = 1, .stride = 2});
        add_conv(all, {11, 12, 2}, {.filters = 3, .kernel = {3, 4}, .stride = {4, 3}, .padding = 2, .dilation = 2});
        add_conv(all, {2, 3, 3}, {.filters = 2, .kernel = 1, .stride = 3, .padding = 2});
    }
};

/// Several bands for each image, read in place and through a padded copy, and a weight of several slabs.
struct large {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_conv(all, {37, 21, 5}, {.filters = 18, .kernel = 3, .padding = 1});
        add_conv(all, {41, 27, 3}, {.filters = 16, .kernel = 5, .stride = 2});
        add_conv(all, {3, 3, 130}, {.filters = 70, .kernel = 3, .padding = 1});
    }
};

/// Patches that overhang the image, panels that are not full, and each way of sharing transforms between threads.
struct transformed {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        add_conv(all, {21, 24, 9}, {.filters = 17, .kernel = 3, .padding = {0, 1, 3, 2}});
        add_conv(all, {13, 16, 8}, {.filters = 50, .kernel = 3, .padding = 1, .bias = false});
    }
};

TEST_CASE("cpu convolutions match the reference for every kind of window") { support::check_kernels<windows, 3>(); }
TEST_CASE("cpu convolutions match the reference for every stride and remainder") {
    support::check_kernels<strides, 2>();
}
TEST_CASE("cpu convolutions match the reference when their work is split") { support::check_kernels<large, 3>(); }
TEST_CASE("Winograd convolutions match the reference") {
    const support::trainer<transformed, ig::own_losses, ig::sgd, ig::options{.batch = 3}> trainer;
    CHECK(std::ranges::count(trainer.plan().steps(), "winograd", &ig::plan::step::kernel) == 6);
    support::check_kernels<transformed, 3>();
}

} // namespace kernel_convolution_test
