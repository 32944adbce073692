/// Every cpu driver once with its plan as a constant, as the compiled executor has it. The sweeps walk their edges.
#include "support/kernel_tester.hpp"

#include <set>

namespace compiled_kernels_test {

namespace ig = ingrain;

struct every_driver {
    static constexpr void build(ig::graph& g) {
        support::cases all(g);
        const ig::tensor image = all.source({13, 16, 8});
        const ig::tensor wide = ig::conv2d(image, "winograd", {.filters = 18, .kernel = 3, .padding = 1});
        ig::tensor x = ig::conv2d(ig::relu(wide), "strided", {.filters = 19, .kernel = 3, .stride = 2, .padding = 1});
        x = ig::depthwise_conv2d(x, "depthwise", {.kernel = 3, .padding = 1, .bias = false});
        x = ig::max_pool2d(ig::tanh(ig::batch_norm(x, "norm")), {.size = 2});
        x = ig::conv_transpose2d(x, "up", {.filters = 5, .kernel = 2, .stride = 2, .bias = false});
        x = ig::avg_pool2d(ig::resize_bilinear(x, {.size = {5, 7}}), {.size = 2, .stride = 1});
        all.check(ig::to_layout(x, ig::layout::nchw{}));

        const ig::tensor normalised = ig::relu6(ig::batch_norm(all.source({3, 4, 9}), "prologue"));
        all.check(ig::depthwise_conv2d(normalised, "filter", {.kernel = 2, .bias = false}));

        const ig::tensor rows = ig::reshape(x, {ig::batch, 6, 20});
        const ig::tensor_list parts =
            ig::split(ig::dense(ig::layer_norm(rows, "rows"), "dense", {.units = 21}), {17, 4});
        ig::tensor y = ig::concat({ig::softmax(ig::matmul(parts[0], parts[0], {.transpose_b = true})), parts[1]});
        y = ig::slice(ig::transpose(ig::pad(y, {.before = {0, 1}}), {0, 2, 1}), {.step = -2});
        y = ig::gather(ig::dropout(y, 0.25), ig::arange(g, 3), 1);
        all.check(ig::max(y, {.axes = 1}));
        all.check(ig::pick(y, ig::cast(ig::full(g, {ig::batch, 3}, 1), ig::dtype::integer)));

        const ig::tensor table = ig::embedding(ig::arange(g, 43), "table", {.entries = 44, .width = 127});
        all.check(ig::dense(all.source({43, 1}) * table, "large", {.units = 127}));
    }
};

using trainer = ig::trainer<every_driver, ig::own_losses, ig::sgd, support::swept<3>>;

TEST_CASE("each cpu driver matches the reference under the compiled executor") {
    std::set<std::string_view> used;
    for (const ig::plan::step& step : trainer::plan().steps()) used.insert({step.operation, step.kernel});
    for (const std::string_view each :
         {"conv2d",     "winograd",    "conv_transpose2d",  "dense",     "matmul",      "max_pool2d",
          "avg_pool2d", "resize",      "permute",           "softmax",   "standardize", "pad",
          "concat",     "split",       "transpose",         "slice",     "gather",      "pick",
          "arange",     "random_mask", "rectified_moments", "row tiles", "sum by row"})
        CHECK_MESSAGE(used.contains(each), each);
    support::check_kernels_of<trainer>();
}

TEST_CASE("the outputs of a norm that nothing reads are stored nowhere, so gradients change no weight") {
    trainer learner({.seed = 7});
    const auto weights = [&learner] {
        support::numbers all;
        for (const ig::parameter_info& each : learner.parameters())
            for (const double value : support::flat(learner.parameter(each.name)))
                if (each.kind == ig::parameter_kind::weight) all.push_back(value);
        return all;
    };
    const support::numbers before = weights();
    learner.accumulate(support::cases::input(3));
    CHECK(support::same_bits(weights(), before));
}

} // namespace compiled_kernels_test
