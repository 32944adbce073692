/// Normalisation layers, extremes and smooth functions on the cpu backend against the reference.
#include "support/kernel_tester.hpp"

namespace kernel_norms_test {

namespace ig = ingrain;
using support::cases;

struct norms {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        // The sum of squares of a normalised tensor is constant, so each is bent first.
        const auto check = [&all](ig::tensor y) { all.check(ig::relu(y)); };
        const ig::tensor x = all.source({3, 5, 18}), tall = all.source({150, 21, 33});
        check(ig::batch_norm(tall, all.next()) + tall);
        check(ig::batch_norm(all.source({7, 9, 1}), all.next()));

        check(ig::layer_norm(tall, all.next()));
        check(ig::layer_norm(x, all.next(), {.axes = 2}));
        check(ig::rms_norm(x, all.next()));
        check(ig::group_norm(x, all.next(), {.groups = 2}));
        all.check(ig::max(tall, {.axes = {1, 2}}));
        all.check(ig::min(x, {.axes = -1}));
        all.check(ig::gelu(x * 3) + ig::tanh(x) * ig::softplus(x));
        all.check(ig::dropout(tall, 0.3));
    }
};

TEST_CASE("cpu normalisations, extremes and smooth functions match the reference") {
    support::check_kernels<norms, 3>();
}

/// Norms before convolutions. One whose result is `Shown` as an output keeps its own steps.
template <bool Shown> struct before_convolutions {
    static constexpr int with_prologues = 15;

    static constexpr void build(ig::graph& g) {
        cases all(g);
        int count = 0;
        const auto norm = [&](const ig::shape& sample, const ig::batch_norm_options& options = {}) {
            const ig::tensor y = ig::batch_norm(all.source(sample), {"norm", count++}, options);
            if (Shown) g.output({"shown", count}, y);
            return y;
        };
        const auto conv = [&](ig::tensor x, const ig::conv2d_options& options) {
            all.check(ig::conv2d(x, all.next(), options));
        };
        const auto depthwise = [&](ig::tensor x, const ig::depthwise_conv2d_options& options) {
            all.check(ig::depthwise_conv2d(x, all.next(), options));
        };
        conv(ig::relu(norm({23, 19, 33})), {.filters = 17, .kernel = 1});
        conv(ig::relu6(norm({9, 15, 203})), {.filters = 50, .kernel = 1, .bias = false});
        conv(ig::relu(norm({9, 11, 131})), {.filters = 64, .kernel = 1}); // in row tiles
        conv(norm({3, 3, 7}), {.filters = 2, .kernel = 1});
        conv(ig::relu(norm({37, 21, 5})), {.filters = 6, .kernel = 3, .stride = 2, .padding = {0, 1, 3, 2}});
        conv(ig::relu6(norm({8, 9, 197})), {.filters = 3, .kernel = {2, 3}, .stride = 2, .padding = 1});
        conv(ig::relu(norm({9, 8, 16})), {.filters = 3, .kernel = 2, .stride = 3});
        conv(ig::relu(norm({4, 5, 1}, {.affine = false})), {.filters = 3, .kernel = 2});

        depthwise(ig::relu6(norm({29, 17, 35})), {.kernel = 3, .padding = 1});
        depthwise(ig::relu(norm({12, 9, 15})), {.kernel = 5, .stride = 2, .padding = ig::same});
        depthwise(ig::relu(norm({11, 7, 8})), {.kernel = 2, .stride = 3, .padding = 3});
        depthwise(norm({3, 8, 17}), {.kernel = 3, .padding = ig::same, .dilation = {4, 2}});
        depthwise(ig::relu(norm({3, 2, 9})), {.kernel = 1});
        const ig::tensor twice = ig::relu6(norm({6, 6, 4}));
        depthwise(twice, {.kernel = 3});
        conv(twice, {.filters = 2, .kernel = 1});

        // These have none, since the result is read by something else too, or the norm has no weights.
        const ig::tensor shortcut = ig::relu(norm({5, 5, 6}));
        all.check(ig::conv2d(shortcut, all.next(), {.filters = 6, .kernel = 1}) + shortcut);
        all.check(ig::dense(ig::relu6(norm({21})), all.next(), {.units = 3}));
        conv(ig::relu(norm({4, 4, 3}, {.affine = false})), {.filters = 2, .kernel = 1});
    }
};

TEST_CASE("a norm and a rectifier give the same bits inside a convolution as in steps of their own") {
    constexpr int batch = 3;
    using fused = support::trainer<before_convolutions<false>, ig::own_losses, ig::sgd, support::swept<batch>>;
    using apart = support::trainer<before_convolutions<true>, ig::own_losses, ig::sgd, support::swept<batch>>;
    const auto count = [](const auto& learner, const auto& what, auto member) {
        return std::ranges::count(learner.plan().steps(), what, member);
    };
    for (const int samples : {batch, 2, 1}) {
        CAPTURE(samples);
        apart plain({.seed = 7, .threads = 1});
        support::aligned_bytes workspace(fused().bytes(ig::region::workspace));
        fused fast({.threads = samples, .buffers = {.workspace = workspace.span()}});
        CHECK(count(fast, true, &ig::plan::step::prologue) == 2 * before_convolutions<false>::with_prologues);
        CHECK(count(fast, "rectified_moments", &ig::plan::step::operation) == 14);
        CHECK(count(plain, true, &ig::plan::step::prologue) == 0);
        CHECK(count(plain, "rectified_moments", &ig::plan::step::operation) == 0);
        for (const ig::parameter_info& each : plain.parameters()) {
            support::numbers values = support::flat(plain.parameter(each.name));
            // Of both signs, and wide enough to pass 6.
            for (std::size_t at = 0; at < values.size() && each.name.starts_with("norm"); ++at)
                values[at] = 5 * std::sin(static_cast<double>(at + each.name.size()));
            plain.set_parameter(each.name, values);
            fast.set_parameter(each.name, values);
        }
        workspace.poison();
        fast.accumulate(cases::input(samples));
        plain.accumulate(cases::input(samples));
        support::named_numbers expected = support::results_of(plain);
        std::erase_if(expected, [](const auto& each) { return each.first.starts_with("shown"); });
        const support::named_numbers found = support::results_of(fast);
        REQUIRE(found.size() == expected.size());
        for (std::size_t at = 0; at < found.size(); ++at)
            CHECK_MESSAGE(support::same_bits(found[at].second, expected[at].second), found[at].first);
        CHECK(workspace.guard_intact());
    }
}

/// Convolutions that widen a large image, each with a norm. The second is written in NCHW.
struct expansions {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const auto expand = [&](ig::tensor x, const ig::name& label, int filters) {
            const ig::tensor wide = ig::conv2d(x, label, {.filters = filters, .kernel = 1, .bias = false});
            // A norm's gradient cancels whatever is linear in its result, so the slope is made to swing.
            return ig::sin(ig::batch_norm(wide, {label, ".norm"}) * 3);
        };
        // Its mean is far from 0, and its channels are much alike.
        const ig::tensor alike = all.source({47, 53, 1}) + 3 + all.source({47, 53, 3}) * 0.5;
        all.check(expand(ig::to_layout(alike, ig::layout_id::nhwc), "first", 71));
        all.check(expand(all.source({5, 41, 43}, ig::layout_id::nchw), "second", 100));
    }
};

TEST_CASE("a norm that is folded into a convolution matches the reference, and so do its running statistics") {
    using trainer = support::trainer<expansions, ig::own_losses, ig::sgd, support::swept<3>>;
    const trainer learner;
    CHECK(std::ranges::count(learner.plan().steps(), "fold_norm", &ig::plan::step::operation) == 2);
    support::check_kernels_of<trainer>();
}

struct differences {
    static constexpr int side = 64, filters = 129;

    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, side, side, 2}, ig::layout::nhwc{});
        const ig::tensor wide = ig::conv2d(x, "conv", {.filters = filters, .kernel = 1, .bias = false});
        g.loss("y", ig::mean(ig::relu(ig::batch_norm(wide, "norm", {.momentum = 1}))));
    }
};

TEST_CASE("a folded norm finds the variance of a small difference between large channels") {
    support::trainer<differences, ig::own_losses, ig::sgd, support::swept<1>> learner;
    REQUIRE(std::ranges::count(learner.plan().steps(), "fold_norm", &ig::plan::step::operation) == 1);
    constexpr int pixels = differences::side * differences::side;
    std::vector<float> x, weight;
    for (int at = 0; at < pixels; ++at) {
        const auto common = static_cast<float>(at * 7919 % 4001);
        x.insert(x.end(), {common, common + (at % 2 == 0 ? 0.0625F : -0.0625F)});
    }
    for (int filter = 0; filter < differences::filters; ++filter) weight.insert(weight.end(), {1, -1});
    learner.set_parameter("conv.weight", weight);
    learner.accumulate(x);
    for (const double variance : support::flat(learner.parameter("norm.running_var")))
        CHECK(variance * 256 == doctest::Approx(pixels / (pixels - 1.0)).epsilon(1e-5));
}

} // namespace kernel_norms_test
