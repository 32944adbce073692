/// The object that call_graph_test.py reads. As a program, it checks that the model is the one that test needs.
#include <ingrain/ingrain.hpp>

#include <iostream>
#include <memory>

namespace ig = ingrain;

/// Written in NCHW, while cpu slides windows in NHWC. The two `twin` layers are equal.
struct mixed_cnn {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 3, 12, 12}, ig::layout::nchw{});
        x = ig::relu(ig::conv2d(x, "stem", {.filters = 16, .kernel = 3, .padding = ig::same}));
        for (const int i : {0, 1})
            x = ig::relu(ig::conv2d(x, {"twin", i}, {.filters = 16, .kernel = 3, .padding = ig::same}));
        x = ig::max_pool2d(x, {.size = 2});
        g.output("logits", ig::dense(ig::flatten(x), "head", {.units = 10}));
    }
};

using default_trainer = ig::trainer<mixed_cnn, ig::cross_entropy, ig::adam, ig::options{.batch = 8}>;
using sharing_trainer =
    ig::trainer<mixed_cnn, ig::cross_entropy, ig::adam, ig::options{.batch = 8, .kernels = ig::kernel_calls::shared}>;
using images = xt::xtensor<float, 4>;
using labels = xt::xtensor<int, 1>;

extern "C" bool default_step(default_trainer& trainer, const images& x, const labels& y) {
    return trainer.try_train(x, y).ok();
}

extern "C" bool sharing_step(sharing_trainer& trainer, const images& x, const labels& y) {
    return trainer.try_train(x, y).ok();
}

/// Allocates, refers to a vtable and calls through a pointer, so that the test can show that it sees all three.
extern "C" void dynamic_step(void (*visit)(const std::exception&)) { visit(*std::make_unique<std::bad_alloc>()); }

int main() {
    const ig::plan plan = default_trainer::plan();
    std::cout << plan;
    const auto steps = plan.steps();
    const auto permutes = [&](ig::stage when) {
        return std::ranges::any_of(steps, [when](const ig::plan::step& step) {
            return step.stage == when && step.operation == "permute" && step.kernel != "copy";
        });
    };
    if (permutes(ig::stage::forward) && permutes(ig::stage::backward) &&
        std::ssize(steps) <= ig::detail::most_inlined_steps)
        return 0;
    std::cerr << "the plan must permute forward and backward, in at most " << ig::detail::most_inlined_steps
              << " steps\n";
    return 1;
}
