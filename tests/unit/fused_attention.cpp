/// `attention`, and the chains that exporters write, on the fused kernel: against the reference and the composed form.
#include "support/gradient_tester.hpp"
#include "support/kernel_tester.hpp"

namespace fused_attention_test {

namespace ig = ingrain;
using support::cases;

constexpr double infinity = std::numeric_limits<double>::infinity(), lowest = std::numeric_limits<float>::lowest();

/// Masks come from weights that the loss reads too, so that every weight has a gradient.
struct masks {
    cases& all;

    constexpr ig::tensor numbers(const ig::shape& sample) const {
        const ig::tensor x = all.source(sample);
        all.check(ig::mean(x));
        return ig::stop_gradient(x);
    }
    constexpr ig::tensor booleans(const ig::shape& sample) const { return numbers(sample) > 0.01; }
};

/// A second reader keeps each softmax out of the fused kernel.
constexpr void keep_composed(ig::graph& g) {
    const ig::detail::program& p = ig::detail::internals::tables(g);
    // NOLINTNEXTLINE(modernize-loop-convert): the loop adds nodes
    for (int at = 0, count = p.nodes.size(); at < count; ++at)
        if (p.nodes[at].op->name == "softmax") ig::neg({g, p.nodes[at].operands[1].tensor});
}

constexpr ig::tensor composed_twin(ig::tensor y) {
    const ig::detail::producer made(ig::detail::before_reshapes(y));
    ig::tensor_list inputs;
    while (inputs.size() <= ig::attending::bias) inputs.add(made.input(inputs.size()));
    return ig::reshape(ig::detail::composed_attention(inputs, made.options<ig::attending>()), y.shape());
}

template <bool Fused, int Long> struct layers {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const masks mask{all};
        const auto attend = [&](const ig::shape& query, const ig::shape& key, int value_width,
                                const ig::attention_options& options) {
            const ig::tensor q = all.source(query), k = all.source(key), v = all.source(key.with(-1, value_width));
            const ig::tensor y = ig::attention(q, k, v, options);
            all.check(Fused ? y : composed_twin(y));
        };
        attend({Long, 3}, {Long + 1, 3}, 2, {.causal = true, .mask = mask.booleans({1, Long + 1})});
        attend({4, 5, 2}, {2, Long, 2}, 3, {.mask = mask.numbers({4, 1, Long}), .dropout = 0.3, .scale = 2});
        attend({2, Long + 2, 2}, {1, 3, 2}, 1, {.causal = true, .window = 2});
        attend({2, 2, 4, 2}, {2, 2, 3, 2}, 2, {.mask = mask.booleans({2, 1, 4, 1})});
        attend({1, Long, 2}, {1, Long, 2}, 2,
               {.causal = true, .mask = ig::where(mask.booleans({1, Long, Long}), 0.5, -infinity), .dropout = 0.1});
        const ig::tensor matrix = g.parameter("matrix", {5, 3}, ig::init::uniform(-1, 1));
        const ig::tensor y = ig::attention(matrix, matrix, matrix);
        all.check(Fused ? y : composed_twin(y));
        keep_composed(g);
    }
};

template <bool Fused> struct chains {
    static constexpr int count = 8;
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const masks mask{all};
        const auto heads = [&](int length) { return ig::transpose(all.source({length, 2, 3}), {0, 2, 1, 3}); };
        const auto scores = [&] {
            const ig::tensor q = heads(5);
            return ig::matmul(q, heads(6), {.transpose_b = true});
        };
        const auto finish = [&](ig::tensor weights) {
            all.check(ig::transpose(ig::matmul(weights, heads(6)), {0, 2, 1, 3}));
        };
        // Under `rows`, some queries see nothing.
        const ig::tensor keys = mask.booleans({1, 1, 6}), rows = mask.booleans({2, 5, 1});
        const ig::tensor bias = mask.numbers({2, 5, 6});
        finish(ig::softmax(ig::where(rows, 0.0, lowest) + scores() / 1.7));
        finish(ig::dropout(ig::softmax(ig::where(rows, 0.5 * scores(), -1e9) + ig::where(keys, 0.0, -1e10)), 0.2));
        finish(ig::softmax(ig::where(keys, -2.0, scores() + bias)));
        finish(ig::softmax(ig::where(bias, scores(), 3.0) + bias));
        const ig::tensor undefined = ig::softmax(scores() + ig::where(rows, 0.0, -infinity));
        finish(ig::where(ig::not_equal(undefined, undefined), 0.0, undefined));
        finish(ig::where(rows, ig::softmax(ig::where(rows, scores() + bias, lowest)), 0.0));

        const ig::tensor q = all.source({3, 4}), k = all.source({3, 7}), v = all.source({2, 7});
        all.check(ig::matmul(ig::softmax(ig::matmul(q, k, {.transpose_a = true})), v, {.transpose_b = true}));
        const ig::tensor x = all.source({4, 2, 3}), by_head = ig::transpose(x, {0, 2, 1, 3});
        all.check(ig::matmul(ig::softmax(ig::matmul(by_head, ig::transpose(x, {0, 2, 3, 1}))), by_head));
        if (!Fused) keep_composed(g);
    }
};

/// How many steps of a plan run this operation, forward or backward.
int steps_of(std::string_view operation, void (*build)(ig::graph&), ig::options chosen = {.batch = 2}) {
    const ig::plan made = ig::make_plan<ig::own_losses, ig::sgd, ig::backend::cpu<>>(build, chosen);
    REQUIRE(made.error().empty());
    return static_cast<int>(std::ranges::count(made.steps(), operation, &ig::plan::step::operation));
}

template <class Fused, class Composed> void check_same_function() {
    support::exact_trainer<Fused, ig::own_losses, 3> fused({.seed = 7});
    support::exact_trainer<Composed, ig::own_losses, 3> composed({.seed = 7});
    fused.accumulate(cases::input(2));
    composed.accumulate(cases::input(2));
    const support::named_numbers made = support::results_of(fused), expected = support::results_of(composed);
    for (std::size_t at = 0; at < expected.size(); ++at)
        support::check_close(expected[at].first, made.at(at).second, expected[at].second, 1e-11);
    CHECK(steps_of("softmax", Fused::build) == 0);
    CHECK(steps_of("attention", Composed::build) == 0);
}

TEST_CASE("attention under masks, windows, groups and dropout matches the reference") {
    support::check_kernels<layers<true, 66>, 3>();
}

TEST_CASE("attention gives what the composed form gives, with the same dropout") {
    check_same_function<layers<true, 5>, layers<false, 5>>();
}

TEST_CASE("a chain of products, masks and a softmax is fused, and keeps its meaning where a query sees nothing") {
    check_same_function<chains<true>, chains<false>>();
    CHECK(steps_of("attention", chains<true>::build) == 2 * chains<true>::count);
    support::check_kernels<chains<true>, 3>();
}

struct one_layer {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 8, 6}), mask = g.input("mask", {ig::batch, 1, 1, 8});
        g.loss("loss", ig::sum(ig::multi_head_attention(x, "layer", {.heads = 2, .mask = mask})));
    }
};

TEST_CASE("heads are read where they lie, and a mask that needs a gradient gets the composed form") {
    CHECK(steps_of("attention", one_layer::build) == 2);
    CHECK(steps_of("transpose", one_layer::build) == 0);
    CHECK(steps_of("attention", one_layer::build, {.batch = 2, .input_gradients = true}) == 0);
}

struct left_composed {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        const ig::tensor q = all.source({4, 4, 2}), kv = all.source({2, 3, 2});
        all.check(ig::attention(q, kv, kv, {.causal = true, .mask = all.source({4, 1, 3}), .window = 2}));
        all.check(ig::attention(all.source({2, 1, 2}), kv, kv));
        all.check(ig::attention(g.parameter("latents", {4, 2}, ig::init::uniform(-1, 1)), kv, kv));
    }
};

TEST_CASE("a learnt mask, a single query and shared queries have the right gradients") {
    support::check_gradients<left_composed>();
}

struct unguarded {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 4, 1});
        const ig::tensor scores = ig::where(x > 0, ig::matmul(x, x, {.transpose_b = true}), -infinity);
        g.output("y", ig::matmul(ig::softmax(scores), x));
    }
};

TEST_CASE("a fused chain gives NaN where its softmax would") {
    support::predictor<unguarded> net;
    const support::numbers y = support::flat(net.predict(std::vector<float>{1, -1, 2, 0}));
    for (std::size_t at = 0; at < 4; ++at) CHECK(std::isnan(y.at(at)) == (at % 2 == 1));
}

} // namespace fused_attention_test
