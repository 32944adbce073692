/// A model whose shapes vary from call to call, over one set of weights.
#include "support/aligned_bytes.hpp"
#include "support/allocations.hpp"
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

namespace varying_shapes_test {

namespace ig = ingrain;
using ig::runtime::input_shapes;
using support::check_close, support::check_failure, support::cpu_trainer, support::flat, support::numbers;
using support::same_bits, support::weights_of;
using values = ig::array<float>;

/// Attention and a loop over any number of steps.
void tagger(ig::graph& g, input_shapes shapes) {
    ig::tensor x = g.input("x", shapes.empty() ? ig::shape{ig::batch, 4, 6} : shapes[0]);
    x = ig::dense(x, "embed", {.units = 8});
    x = ig::layer_norm(x + ig::multi_head_attention(x, "attention", {.heads = 2, .causal = true}), "norm");
    g.output("y", ig::dense(ig::gru(x, "gru", {.units = 5}).output, "head", {.units = 6}));
}

/// Its first convolution is Winograd's only on larger images.
void filter(ig::graph& g, input_shapes shapes) {
    ig::tensor x = g.input("x", shapes.empty() ? ig::shape{ig::batch, 3, 2, 8} : shapes[0]);
    x = ig::relu(ig::conv2d(x, "conv", {.filters = 18, .kernel = 3, .padding = 1, .bias = false}));
    x = ig::batch_norm(ig::depthwise_conv2d(x, "depthwise", {.kernel = 3, .padding = 1, .bias = false}), "norm");
    g.output("y", ig::conv2d(x, "mix", {.filters = 8, .kernel = 1}));
}

values wave(const std::vector<std::size_t>& extents) {
    auto x = values::from_shape(extents);
    for (std::size_t at = 0; at < x.size(); ++at) x.data()[at] = std::sin(static_cast<float>(at * at % 1009));
    return x;
}

support::runtime_settings usual(const ig::options& chosen = {.batch = 3}) {
    return {.loss = ig::mse{}, .options = chosen, .optimizer = ig::sgd{.learning_rate = 0.1}};
}

/// Each step and prediction must be that of a model that was written for just that shape.
void check_follows_fixed(void (*model)(ig::graph&, input_shapes), const std::vector<values>& batches) {
    for (const ig::updates schedule : {ig::updates::eager, ig::updates::deferred}) {
        support::runtime_settings chosen = usual({.batch = 3, .updates = schedule});
        chosen.threads = 2;
        cpu_trainer varying(model, chosen);
        for (const values& x : batches) {
            CAPTURE(x.shape()[1]);
            ig::shape extents{ig::batch};
            for (std::size_t axis = 1; axis < x.dimension(); ++axis) extents.append(static_cast<int>(x.shape()[axis]));
            cpu_trainer fixed([&](ig::graph& g) { model(g, {&extents, 1}); }, usual());
            ig::copy_weights(fixed, varying);
            CHECK(varying.train(x, x) == fixed.train(x, x));
            CHECK(same_bits(weights_of(varying), weights_of(fixed)));
            CHECK(varying.evaluate(x, x) == fixed.evaluate(x, x));
            CHECK(varying.predict(x) == fixed.predict(x));
            CHECK(varying.outputs().at(0).shape[1] == extents[1]);
        }
    }
}

TEST_CASE("each length trains as a model of that length would") {
    check_follows_fixed(tagger, {wave({3, 4, 6}), wave({2, 33, 6}), wave({3, 1, 6}), wave({1, 33, 6})});
}

TEST_CASE("each size of image trains as a model of that size would, whichever kernel it gets") {
    check_follows_fixed(filter, {wave({3, 24, 20, 8}), wave({2, 3, 2, 8}), wave({3, 1, 1, 8}), wave({1, 13, 16, 8})});
}

TEST_CASE("the optimizer's state carries from one shape to the next") {
    support::runtime_settings chosen = usual({.batch = 3, .updates = ig::updates::deferred});
    chosen.optimizer = ig::sgd_momentum{.learning_rate = 1, .momentum = 0.5};
    cpu_trainer t(tagger, chosen);
    numbers expected = flat(t.parameter("head.weight")), velocity(expected.size());
    for (const std::size_t length : {4U, 9U, 2U}) {
        t.train(wave({2, length, 6}), wave({2, length, 6}));
        const numbers gradient = flat(t.gradient("head.weight"));
        for (std::size_t at = 0; at < expected.size(); ++at)
            expected[at] -= velocity[at] = 0.5 * velocity[at] + gradient[at];
    }
    check_close("head", flat(t.parameter("head.weight")), expected, 1e-6);
}

TEST_CASE("gradients accumulate over batches of different shapes, while the workspace grows") {
    cpu_trainer t(tagger, usual({.batch = 3, .reduction = ig::reduction::sum, .updates = ig::updates::deferred}));
    const values brief = wave({3, 2, 6}), lengthy = wave({2, 40, 6});
    t.accumulate(brief, brief);
    numbers expected = flat(t.gradient("embed.weight"));
    const std::size_t before = t.bytes(ig::region::workspace);
    t.accumulate(lengthy, lengthy);
    CHECK(t.bytes(ig::region::workspace) > before);
    const numbers both = flat(t.gradient("embed.weight"));

    t.discard_gradients();
    t.accumulate(lengthy, lengthy);
    std::ranges::transform(expected, flat(t.gradient("embed.weight")), expected.begin(), std::plus{});
    check_close("sum", both, expected, 1e-6);
}

TEST_CASE("a shape that was seen before allocates nothing, at any batch") {
    cpu_trainer t(tagger, usual());
    std::vector<values> seen{wave({3, 9, 6}), wave({3, 4, 6}), wave({3, 20, 6})};
    std::vector<values> again{wave({1, 20, 6}), wave({2, 9, 6}), wave({3, 4, 6})};
    const auto use = [&](std::vector<values>& batches) {
        for (values& x : batches) {
            t.train(x, x);
            t.evaluate(x, x);
            t.predict_into(x, x);
        }
    };
    use(seen);
    const long before = support::allocations();
    use(again);
    CHECK(support::allocations() == before);
}

TEST_CASE("flat data has the model's own shapes, and a predictor varies over its trainer's weights") {
    cpu_trainer t(tagger, usual());
    support::cpu_predictor follower(tagger, t, {.options = {.batch = 3}});
    const values x = wave({2, 7, 6}), own = wave({2, 4, 6});
    t.train(x, x);
    CHECK(follower.predict(x) == t.predict(x));
    CHECK(t.predict(flat(own)) == t.predict(own));
    check_failure(t.try_predict(flat(x)), {"[batch, 4, 6]"});
}

TEST_CASE("shapes that the model, its budget or its buffer cannot take are refused, and change nothing") {
    const values own = wave({3, 4, 6}), lengthy = wave({3, 200, 6});
    const auto refused = [&](cpu_trainer t, const values& x, const values& y,
                             std::initializer_list<std::string_view> parts) {
        cpu_trainer calm(tagger, usual());
        check_failure(t.try_train(x, y), parts);
        CHECK(t.steps() == 0);
        CHECK(t.train(own, own) == calm.train(own, own));
        CHECK(same_bits(weights_of(t), weights_of(calm)));
    };
    const auto plain = [] { return cpu_trainer(tagger, usual()); };
    refused(plain(), wave({3, 4, 7}), own, {"with inputs of [batch, 4, 7]", "other parameters"});
    refused(plain(), wave({3, 0, 6}), own, {"with inputs of [batch, 0, 6]"});
    refused(plain(), wave({3, 24}), own, {"input 'x' is [3, 24]"});
    refused(plain(), wave({4, 5, 6}), wave({4, 5, 6}), {"a batch of 1 to 3"});
    refused(plain(), lengthy, own, {"target 'y' is [3, 4, 6]", "[3, 200, 6]"});

    const auto budget = static_cast<ig::isize>(plain().memory_bytes());
    refused(cpu_trainer(tagger, usual({.batch = 3, .memory_budget = budget})), lengthy, lengthy,
            {"with inputs of [batch, 200, 6]", "memory_budget"});

    const support::aligned_bytes workspace(plain().bytes(ig::region::workspace));
    support::runtime_settings lent = usual();
    lent.buffers.workspace = workspace.span();
    refused(cpu_trainer(tagger, lent), lengthy, lengthy, {"buffer workspace has", "these shapes need"});
    CHECK(workspace.guard_intact());
}

} // namespace varying_shapes_test
