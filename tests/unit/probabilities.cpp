/// Losses and metrics follow what an output is: logits, probabilities or their logarithms.
#include "support/trainers.hpp"

#include <functional>

namespace probabilities_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;
using ending = std::function<ig::tensor(ig::tensor)>;

/// Of a model that ends this way on [batch, 2, 3].
ig::port_meaning meaning_of(const ending& end) {
    ig::detail::program p;
    ig::graph g(p);
    const ig::tensor y = end(g.input("x", {ig::batch, 2, 3}));
    REQUIRE(p.error.view() == "");
    return {ig::detail::range_of(y).probabilities(), ig::detail::class_axis(y)};
}

TEST_CASE("probabilities are known from the graph, with the axis of their classes") {
    using ig::softmax, ig::sigmoid, ig::tensor;
    constexpr ig::reduce_options frames{.axes = 1}, classes{.axes = 2, .keep_dims = true};
    const std::vector<std::pair<int, ending>> probabilities{
        {1, [&](tensor x) { return ig::mean(softmax(x), frames); }},
        {1, [&](tensor x) { return ig::sum(softmax(x), frames) / 2.0; }},
        {1, [&](tensor x) { return ig::sum(softmax(x) * softmax(x, 1), frames); }},
        {1, [&](tensor x) { return ig::sum(softmax(x) * x, frames) / (ig::sum(x, frames) + 1e-7); }},
        {1, [&](tensor x) { return ig::max(sigmoid(x), frames); }},
        {1, [](tensor x) { return ig::select(softmax(x), 1, -1); }},
        {1, [](tensor x) { return ig::transpose(softmax(x), {0, 2, 1}); }},
        {1, [](tensor x) { return ig::reshape(softmax(x, 1), {ig::batch, 2, 3, 1}); }},
        {2, [](tensor x) { return 0.3 * softmax(x) + 0.7 * softmax(-x); }},
        {2, [](tensor x) { return ig::exp(ig::log_softmax(x)); }},
        {2, [](tensor x) { return ig::attention(x, x, softmax(x)); }},
        {2,
         [&](tensor x) {
             const tensor powers = ig::exp(x);
             return powers / ig::sum(powers, classes);
         }},
        {2, [](tensor x) { return ig::matmul(softmax(ig::matmul(x, x, {.transpose_b = true})), softmax(x)); }},
        {2, [](tensor x) { return ig::tanh(x) * 0.5 + 0.5; }},
        {2, [](tensor x) { return ig::clip(x, 0, 1); }},
        {2, [](tensor x) { return ig::concat({1 - sigmoid(x), sigmoid(x)}); }},
        {2, [](tensor x) {
             return ig::if_else(ig::mean(x) > 0, [&] { return softmax(x); }, [&] { return softmax(-x); });
         }}};
    for (int row = 0; const auto& [axis, end] : probabilities) {
        CAPTURE(row);
        CHECK(meaning_of(end).probabilities);
        CHECK(meaning_of(end).class_axis == axis);
        ++row;
    }
    const std::vector<ending> others{[](tensor x) { return ig::relu(x); },
                                     [](tensor x) { return ig::tanh(x); },
                                     [](tensor x) { return sigmoid(x) * x; },
                                     [](tensor x) { return sigmoid(x) * 10.0; },
                                     [](tensor x) { return ig::log(softmax(x)); },
                                     [](tensor x) { return ig::matmul(softmax(x), x, {.transpose_b = true}); },
                                     [](tensor x) { return ig::dense(softmax(x), "head", {.units = 3}); },
                                     [](tensor x) { return ig::concat({sigmoid(x), x}); }};
    for (int row = 0; const ending& end : others) CHECK_MESSAGE(!meaning_of(end).probabilities, row++);
}

struct five_endings {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 2, 3}) + g.parameter("shift", {3}, ig::init::zeros);
        g.output("frames", ig::mean(ig::softmax(x), {.axes = 1}));
        g.output("turned", ig::transpose(ig::softmax(x), {0, 2, 1}));
        g.output("tags", ig::mean(ig::sigmoid(x), {.axes = 1}));
        g.output("flat", ig::flatten(ig::sigmoid(x)));
        g.output("masked", ig::select(x, 1, 0) + ig::log(g.constant("open", {3}, std::array{1.0, 0.0, 1.0})));
    }
};

TEST_CASE("losses and metrics take probabilities for what they are, and refuse targets that are none") {
    using losses = ig::losses<ig::cross_entropy, ig::cross_entropy, ig::binary_cross_entropy, ig::binary_cross_entropy,
                              ig::soft_cross_entropy>;
    support::trainer<five_endings, losses, ig::sgd> t;
    const auto logarithms = xt::xtensor<double, 3>(xt::log(xt::xtensor<double, 3>{{{1, 3, 4}, {1. / 3, 1, 1. / 4}}}));
    const xt::xtensor<double, 1> label{2};
    const xt::xtensor<double, 2> labels{{2, 1}}, tags{{0, 1, 1}}, each{{0, 1, 1, 0, 0, 0}}, soft{{0.5, 0, 0.5}};
    const ig::readings found = ig::evaluate(t, ig::in_memory(logarithms, label, labels, tags, each, soft),
                                            ig::accuracy{.output = "turned"}, ig::binary_accuracy{.output = "flat"});
    const auto surprise = [](double chance) { return -std::log(chance); };
    check_close("losses", {t.loss(0), t.loss(1), t.loss(2), t.loss(3), t.loss(4)},
                {surprise((4. / 8 + 3. / 19) / 2), (surprise(4. / 8) + surprise(12. / 19)) / 2,
                 surprise(0.625 * 0.625 * 0.5) / 3, surprise(0.5 * 0.75 * 0.8 * 0.75 * 0.5 * 0.8) / 6,
                 surprise(0.2 * 0.8) / 2},
                1e-6);
    CHECK(found["turned.accuracy"] == 1);
    CHECK(found["flat.binary_accuracy"] == 1);
    CHECK(t.try_train(logarithms, label, labels, tags, each, soft).ok());

    const ig::status signs = t.try_train(logarithms, label, labels, xt::xtensor<double, 2>{{1, -1, 1}}, each, soft);
    CHECK(signs.message() == "target 'tags' takes values from 0 to 1; the one at position 1 is negative");
    CHECK(t.try_evaluate(logarithms, label, labels, tags, each, xt::xtensor<double, 2>{{0, 0, 2}}).kind() ==
          ig::failure::out_of_range);
}

/// Of a model that ends this way on a layer's output of [batch, 2, 3].
ig::output_kind kind_of(const ending& end) {
    ig::detail::program p;
    ig::graph g(p);
    const ig::tensor y = end(ig::dense(g.input("x", {ig::batch, 2, 3}), "body", {.units = 3}));
    REQUIRE(p.error.view() == "");
    return ig::detail::output_kind_of(y, ig::detail::range_of(y));
}

ig::tensor fixed(ig::tensor beside, const ig::shape& extents, const numbers& values) {
    return beside.graph().constant("fixed", extents, values);
}

TEST_CASE("constants keep probabilities known, a gate leaves logits, and what is left may be either") {
    using ig::softmax, ig::sigmoid, ig::tensor;
    using enum ig::output_kind;
    constexpr ig::reduce_options members{.axes = 1};
    const auto given = [](tensor x) { return x.graph().input("mask", {ig::batch, 2, 3}); };
    const std::vector<std::pair<ig::output_kind, ending>> cases{
        {probabilities, [&](tensor x) { return ig::sum(softmax(x) * fixed(x, {2, 1}, {0.7, 0.3}), members); }},
        {probabilities, [&](tensor x) { return ig::sum(fixed(x, {2, 1}, {0.7, 0.3}) * sigmoid(x), members); }},
        {probabilities, [](tensor x) { return ig::gather(softmax(x), ig::arange(x.graph(), 2), 2); }},
        {probabilities, [](tensor x) { return ig::dense(softmax(x), fixed(x, {2, 3}, {1, 1, 0, 0, 0, 1}), {}); }},
        {probabilities, [](tensor x) { return sigmoid(x) * fixed(x, {3}, {1, 0, 1}); }},
        {probabilities, [](tensor x) { return sigmoid(x) / fixed(x, {3}, {1, 2, 4}); }},
        {probabilities, [](tensor x) { return ig::exp(-ig::softplus(-x)); }},
        {probabilities, [](tensor x) { return ig::sqrt(sigmoid(x) * softmax(x)); }},
        {proportions, [](tensor x) { return softmax(x) * fixed(x, {3}, {1, 2, 4}); }},
        {logits, [](tensor x) { return sigmoid(x) * x; }},
        {logits, [](tensor x) { return sigmoid(x) * ig::tanh(x); }},
        {logits, [](tensor x) { return sigmoid(x) * 10.0 - 5.0; }},
        {logits, [&](tensor x) { return ig::sum(softmax(x, 1) * ig::dense(x, "experts", {.units = 3}), members); }},
        {logits, [](tensor x) { return ig::matmul(softmax(ig::matmul(x, x, {.transpose_b = true})), x); }},
        {logits, [](tensor x) { return ig::dense(sigmoid(x), "head", {.units = 3}) * 2.0; }},
        {logits, [](tensor x) { return ig::dense(sigmoid(x), fixed(x, {2, 3}, {1, -2, 3, 4, 5, -6}), {}); }},
        {logits, [](tensor x) { return ig::layer_norm(sigmoid(x), "norm"); }},
        {logits, [](tensor x) { return ig::batch_norm(ig::flatten(sigmoid(x)), "norm"); }},
        {logits, [&](tensor x) { return ig::log(softmax(x) * given(x)); }},
        {either, [&](tensor x) { return sigmoid(x) * given(x); }},
        {either, [](tensor x) { return sigmoid(x) + sigmoid(-x) - sigmoid(x) * sigmoid(-x); }},
        {either, [](tensor x) { return softmax(x) * x.graph().parameter("mix", {2, 1}, ig::init::ones); }},
        {either, [](tensor x) { return ig::concat({sigmoid(x), x}); }},
        {probabilities, [&](tensor x) { return ig::holding(sigmoid(x) * given(x), probabilities); }},
        {logits, [&](tensor x) { return ig::holding(sigmoid(x) * given(x), logits); }}};
    for (int row = 0; const auto& [kind, end] : cases) CHECK_MESSAGE(kind_of(end) == kind, row++);
}

TEST_CASE("a cross-entropy refuses an output that may be either, and names the remedy") {
    for (const auto loss : {ig::cross_entropy::of, ig::soft_cross_entropy::of, ig::binary_cross_entropy::of}) {
        ig::detail::program p;
        ig::graph g(p);
        loss({ig::softmax(g.input("x", {ig::batch, 3})) * g.input("mask", {ig::batch, 3}), "y"});
        CHECK(p.error.view().find("holding(y, output_kind::probabilities)") != std::string_view::npos);
    }
}

} // namespace probabilities_test
