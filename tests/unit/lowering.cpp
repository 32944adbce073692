/// What the passes make of a model: backends, layouts, permutes, the cut backward pass and the printed plan.
/// They run at run time here, so no kernel is compiled.
#include <ingrain/ingrain.hpp>

#include <doctest/doctest.h>

#include <sstream>

namespace lowering_test {

namespace ig = ingrain;
using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using ig::layout::nchw;
using ig::layout::nhwc;
using model = void (*)(ig::graph&);

ig::tensor image(ig::graph& g, const ig::name& label = "image", int channels = 3) {
    return g.input(label, {ig::batch, 6, 4, channels}, nhwc{});
}
ig::tensor conv(ig::tensor x, const ig::name& label) {
    return ig::conv2d(x, label, {.filters = 5, .kernel = 3, .padding = ig::same});
}

void cnn(ig::graph& g) {
    const ig::tensor x = ig::max_pool2d(conv(ig::relu(conv(image(g), "conv1")), "conv2"), {.size = 2}, "pool");
    g.output("logits", ig::dense(ig::flatten(x), "head", {.units = 7}));
}

void one_conv(ig::graph& g) { g.output("y", conv(image(g), "conv")); }

template <class Backend, class Layout = nhwc>
ig::plan lower(model build, ig::purpose use = ig::purpose::predict, const ig::options& chosen = {.batch = 2}) {
    ig::plan made = ig::make_plan<ig::mse, ig::adam, Backend, Layout>(build, chosen, use);
    REQUIRE(made.error() == "");
    return made;
}

/// "backend/layout" of each named layer's first step.
std::string placement(const ig::plan& compiled) {
    std::string text;
    for (const ig::plan::step& step : compiled.steps())
        if (!step.layer.empty() && step.operation != "permute")
            text += ig::name{text.empty() ? "" : " ", step.backend, "/", step.layout}.view();
    return text;
}

/// The operations of one stage in order, without those that were fused. A permute shows its kernel.
std::string work(const ig::plan& compiled, ig::stage when = ig::stage::forward) {
    std::string text;
    for (const ig::plan::step& step : compiled.steps())
        if (step.stage == when)
            text +=
                ig::name{text.empty() ? "" : ", ", step.operation == "permute" ? step.kernel : step.operation}.view();
    return text;
}

long permutes(const ig::plan& compiled, ig::stage when) {
    return std::ranges::count_if(compiled.steps(), [when](const ig::plan::step& step) {
        return step.stage == when && step.operation == "permute";
    });
}

/// A bit for each of a layer's inputs (x, weight, bias) whose gradient is computed.
unsigned gradients(const ig::plan& compiled, std::string_view layer) {
    unsigned all = 0;
    for (const ig::plan::step& step : compiled.steps())
        if (step.layer == layer) all |= step.gradients;
    return all;
}

/// A name beats a kind, and among equals the last wins.
using overrides = ig::resolver<cpu, ig::by_name<"conv*", cpu>, ig::by_name<"conv2, head", reference>,
                               ig::by_kind<ig::ops::conv2d, reference, nchw>, ig::by_kind<ig::ops::max_pool2d, cpu>,
                               ig::by_kind<ig::ops::max_pool2d, reference, nchw>>;

TEST_CASE("every layer goes to the default backend and layout, if it has a kernel there") {
    CHECK(placement(lower<reference, nchw>(cnn)) == "reference/nchw reference/nchw reference/nchw reference/nchw");
    CHECK(placement(lower<cpu>(cnn)) == "cpu/nhwc cpu/nhwc cpu/nhwc cpu/nhwc");
    CHECK(placement(lower<cpu, nchw>(cnn)) == "cpu/nhwc cpu/nhwc cpu/nhwc cpu/nchw");
}

TEST_CASE("a resolver overrides the default by kind and by name") {
    CHECK(placement(lower<overrides>(cnn)) == "cpu/nhwc reference/nhwc reference/nchw reference/nhwc");
}

TEST_CASE("a layer's gradients are computed where the layer is") {
    int seen = 0;
    for (const ig::plan::step& step : lower<overrides>(cnn, ig::purpose::train).steps()) {
        if (step.gradients == 0 || (step.operation != "conv2d" && step.operation != "max_pool2d")) continue;
        CHECK(step.backend == (step.layer == "conv1" ? "cpu" : "reference"));
        CHECK(step.layout == (step.layer == "pool" ? nchw::id : nhwc::id));
        ++seen;
    }
    CHECK(seen == 2 + 3 + 1);
}

TEST_CASE("a backend's context lists its own kernels and tensors, and builtin owns no tensor") {
    const ig::plan compiled = lower<overrides>(cnn, ig::purpose::train);
    using pool = ig::context<reference, nchw>;
    REQUIRE(pool::kernels(compiled).size() == 2);
    CHECK(pool::kernels(compiled)[0].stage == ig::stage::forward);
    CHECK(pool::kernels(compiled)[1].stage == ig::stage::backward);
    CHECK(pool::tensors(compiled).size() == 3);          // its input, its output and the winners
    CHECK(pool::training_tensors(compiled).size() == 2); // the gradients of the first two

    using moving = ig::context<ig::backend::builtin<>, nchw>;
    CHECK(moving::kernels(compiled).size() == 4);
    CHECK(moving::tensors(compiled).empty());
    CHECK(moving::training_tensors(compiled).empty());
}

TEST_CASE("a permute goes only where the layout changes") {
    CHECK(work(lower<reference>(cnn)) == "conv2d, relu, conv2d, max_pool2d, dense");
    CHECK(work(lower<reference, nchw>(cnn)) == "nhwc to nchw, conv2d, relu, conv2d, max_pool2d, nchw to nhwc, dense");
    CHECK(work(lower<overrides>(cnn)) == "conv2d, conv2d, nhwc to nchw, max_pool2d, nchw to nhwc, dense");
}

TEST_CASE("the caller's layout adds a permute or saves one") {
    constexpr ig::options first{.batch = 2, .input_layout = nchw{}, .output_layout = nchw{}};
    CHECK(work(lower<reference>(one_conv, ig::purpose::predict, first)) == "nchw to nhwc, conv2d, nhwc to nchw");
    CHECK(work(lower<reference, nchw>(one_conv, ig::purpose::predict, first)) == "conv2d");
}

TEST_CASE("a permute that moves nothing emits no step") {
    const model thin = [](ig::graph& g) {
        g.output("y", ig::conv2d(image(g, "grey", 1), "conv", {.filters = 5, .kernel = {6, 4}}));
    };
    CHECK(work(lower<reference, nchw>(thin)) == "conv2d");
}

TEST_CASE("a tensor is permuted once for all its readers, and neighbouring permutes are one step") {
    const model shared = [](ig::graph& g) {
        const ig::tensor x = image(g);
        g.output("y", conv(x, "left") + conv(x, "right"));
    };
    CHECK(permutes(lower<reference, nchw>(shared), ig::stage::forward) == 2);
    const model pair = [](ig::graph& g) { g.output("y", image(g, "a") + image(g, "b")); };
    CHECK(work(lower<reference, nchw>(pair)) == "nhwc to nchw, add, nchw to nhwc");
}

TEST_CASE("a permute has no backward step where there is no gradient") {
    const ig::plan compiled = lower<reference, nchw>(cnn, ig::purpose::train);
    CHECK(permutes(compiled, ig::stage::forward) == 2);
    CHECK(permutes(compiled, ig::stage::backward) == 1);
}

TEST_CASE("training skips the permute of an output that only the loss needs") {
    // The other two are the input's and the target's.
    CHECK(permutes(lower<reference, nchw>(one_conv, ig::purpose::train), ig::stage::forward) == 2);
    CHECK(permutes(lower<reference, nchw>(one_conv, ig::purpose::train, {.batch = 2, .keep_outputs = true}),
                   ig::stage::forward) == 3);
}

TEST_CASE("the backward pass stops at the lowest layer that trains, and memory shrinks with it") {
    const auto with = [](const ig::options& chosen) { return lower<cpu>(cnn, ig::purpose::train, chosen); };
    const ig::plan all = with({.batch = 16}), middle = with({.batch = 16, .frozen = "conv2, *.bias"}),
                   top = with({.batch = 16, .train_only = "head"});
    CHECK(gradients(all, "conv1") == 0b110);
    CHECK(gradients(all, "conv2") == 0b111);
    CHECK(gradients(middle, "conv1") == 0b010);
    CHECK(gradients(middle, "conv2") == 0b001);
    CHECK(gradients(top, "head") == 0b110);
    for (const std::string_view below : {"conv1", "conv2", "pool"}) CHECK(gradients(top, below) == 0);

    CHECK(top.parameter_count() == all.parameter_count());
    CHECK(top.bytes(ig::region::workspace) < all.bytes(ig::region::workspace));
    CHECK(top.bytes(ig::region::trainable_weights) < all.bytes(ig::region::trainable_weights));
    CHECK(top.bytes(ig::region::optimizer_state) == ig::adam::state_slots * top.bytes(ig::region::trainable_weights));
}

TEST_CASE("eager updates lie in the backward pass, and only deferred ones keep gradients") {
    const ig::plan eager = lower<cpu>(cnn, ig::purpose::train),
                   deferred = lower<cpu>(cnn, ig::purpose::train, {.batch = 2, .updates = ig::updates::deferred});
    CHECK(work(eager, ig::stage::update) == "");
    CHECK(work(deferred, ig::stage::update) != "");
    CHECK(deferred.bytes(ig::region::optimizer_state) ==
          eager.bytes(ig::region::optimizer_state) + eager.bytes(ig::region::trainable_weights));
}

TEST_CASE("the layout of an output's target does not become that of an input that states none") {
    const auto build = [](ig::graph& g) {
        g.output("y", ig::to_layout(ig::conv2d(g.input("x", {ig::batch, 4, 5, 3}), "conv", {.filters = 2, .kernel = 1}),
                                    ig::layout::nchw{}));
    };
    const ig::plan::step first = ig::make_plan<ig::mse, ig::sgd, cpu>(build, {.batch = 2}).steps()[0];
    CHECK(first.operation == "conv2d");
    CHECK(first.result.extents[3] == 2);
}

TEST_CASE("the printed plan has a line for each step, and the memory") {
    std::ostringstream out;
    const ig::plan compiled = lower<reference, nchw>(one_conv);
    const ig::isize workspace = compiled.bytes(ig::region::workspace);
    out << compiled;
    CHECK(out.str().substr(0, out.str().find("\nthe workspace is")) ==
          "rank  stage    subgraph  layer  work     result        backend    layout  kernel        threads\n"
          "0     forward  0         conv   permute  [2, 3, 6, 4]  builtin    nchw    nhwc to nchw  one\n"
          "1     forward  0         conv   conv2d   [2, 5, 6, 4]  reference  nchw    loops         one\n"
          "2     forward  0         conv   permute  [2, 6, 4, 5]  builtin    nchw    nchw to nhwc  one\n"
          "140 parameters; " +
              std::to_string(640 + workspace) + " bytes: 0 frozen weights, 640 trainable weights, 0 optimizer state, " +
              std::to_string(workspace) + " workspace\n");

    const std::string training = to_string(lower<cpu>(cnn, ig::purpose::train));
    CHECK(training.find("conv2d + relu") != std::string::npos);
    CHECK(training.find("conv2d d1 + update") != std::string::npos);
}

TEST_CASE("a mistake in a model or its options is the plan's error") {
    const auto mistake = [](model build, const ig::options& chosen = {.batch = 2}) {
        return to_string(ig::make_plan<ig::mse, ig::adam, overrides, nhwc>(build, chosen));
    };
    CHECK(mistake([](ig::graph& g) {
              const ig::tensor x = image(g);
              g.output("y", ig::add(x, conv(x, "conv"), "skip"));
          }) == "error: add 'skip': shapes [2, 6, 4, 3] and [2, 6, 4, 5] do not broadcast\n");
    CHECK(mistake([](ig::graph& g) { image(g); }) == "error: the model has no output: call g.output\n");
    using by_parameter = ig::resolver<ig::backend::reference, ig::by_name<"conv2.weight", ig::backend::reference>>;
    CHECK(ig::make_plan<ig::mse, ig::adam, by_parameter>(cnn).error() ==
          "the resolver names 'conv2.weight', which matches no layer");
    CHECK(mistake(one_conv) == "error: the resolver names 'conv2', which matches no layer\n");
    CHECK(mistake(cnn, {.frozen = "conv3"}) == "error: options.frozen names 'conv3', which matches no parameter\n");
    CHECK(mistake(cnn, {.frozen = "*"}) ==
          "error: nothing to train: no loss depends on a parameter that is not frozen\n");
    CHECK(mistake(cnn, {.precision = ig::precision::float64}) ==
          "error: backend 'cpu' computes in float32 only; use backend::reference for float64\n");
}

} // namespace lowering_test
