/// Single operations against PyTorch.
#include "support/cases.hpp"
#include "support/pytorch.hpp"

namespace pytorch_operations_test {

namespace ig = ingrain;
using support::tested_backend;

/// Each function has a parameter of its own, which the fixture sets to its corners and tails.
struct functions {
    static constexpr void build(ig::graph& g) {
        const ig::tensor weights = g.input("weights", {19});
        int count = 0;
        const auto x = [&] { return g.parameter({"x", count}, {19}, ig::init::ones); };
        const auto check = [&](ig::tensor y) {
            g.output({"case", count}, y);
            g.loss({"case", count++}, ig::sum(y * weights));
        };
        check(ig::relu(x()));
        check(ig::relu6(x()));
        check(ig::sigmoid(x()));
        check(ig::tanh(x()));
        check(ig::gelu(x()));
        check(ig::gelu_tanh(x()));
        check(ig::silu(x()));
        check(ig::leaky_relu(x()));
        check(ig::elu(x(), 0.7));
        check(ig::softplus(x()));
        check(ig::softplus(x(), 2));
        check(ig::hard_swish(x()));
        check(ig::hard_sigmoid(x()));
        check(ig::clip(x(), -1, 2));
        check(ig::erf(x()));
        check(ig::abs(x()));
        check(-x());
        check(ig::pow(x(), 3));
        const ig::tensor twice = x();
        check(ig::stop_gradient(twice) * twice);
        check(ig::exp(x() / 4));
        check(ig::log(x()));
        check(ig::sqrt(x()));
        check(ig::pow(x(), -1.5));
        check(ig::pow(2, x()));
        check(1 / x());
    }
};

struct broadcasting {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor a = c.source({3, 1}), b = c.source({1, 5}), row = g.parameter("row", {5}, ig::init::ones);
        c.check(a + b);
        c.check(a - row);
        c.check(a * b);
        c.check(a / row);
        c.check(ig::pow(row, a));
        c.check(ig::maximum(a, b) + ig::minimum(a, row - 1.5));
        c.check(ig::maximum(a, a) * ig::minimum(a, a));
        c.check(ig::where(a > b, a, row));
        c.check(ig::clip(a, b, row - 1));
        c.check(ig::logical_and(a <= b, a >= 0) * b + ig::logical_or(a < 0, ig::equal(ig::relu(b), 0)) * a +
                ig::not_equal(ig::relu(b), 0));
        c.check(ig::prelu(b, c.next()));
        c.check(ig::prelu(b, c.next(), {.per_channel = true}));
    }
};

struct along_axes {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor x = c.source({3, 4, 5});
        c.check(ig::sum(x, {.axes = {1, 3}}));
        c.check(ig::mean(x, {.axes = {0, 2}, .keep_dims = true}));
        c.check(ig::max(x, {.axes = -1}));
        c.check(ig::min(ig::relu(x), {.axes = {1, 2}}) + ig::min(x, {.axes = {1, 2}}));
        const ig::tensor y = c.source({3, 5});
        c.check(ig::softmax(y, 1) * y);
        c.check(ig::log_softmax(y));
        const ig::tensor z = c.source({3, 4, 5});
        c.check(ig::transpose(z, {0, 3, 1, 2}));
        c.check(ig::pad(z, {.before = {0, -1, 0, 1}, .after = {0, 1, 0, 2}, .value = 0.5}));
        c.check(ig::flatten(ig::slice(z, {.axis = 2, .start = 1, .stop = -1}), 2));
        c.check(ig::slice(ig::slice(z, {.step = -1}), {.start = 1, .step = 2}));
        c.check(ig::select(z, 1, -1));
        const ig::tensor_list parts = ig::split(c.source({6, 2}), {1, 2, 3}, 1);
        c.check(ig::concat({parts[2], parts[0], parts[2]}, 1));
    }
};

struct products {
    static constexpr void build(ig::graph& g) {
        support::cases c(g);
        const ig::tensor a = c.source({2, 3, 4}), b = c.source({2, 4, 3});
        c.check(ig::matmul(a, b));
        c.check(ig::matmul(a, b, {.transpose_a = true, .transpose_b = true}));
        c.check(ig::matmul(a, g.parameter("matrix", {4, 2}, ig::init::ones)));
        const ig::tensor stack = g.parameter("stack", {2, 2, 4}, ig::init::ones);
        c.check(ig::matmul(stack, c.source({1, 4, 3})));
        c.check(ig::gather(a, g.input("columns", {2, 3}, ig::dtype::integer), -1));

        const ig::tensor tokens = g.input("tokens", {ig::batch, 6}, ig::dtype::integer);
        ig::tensor x = ig::embedding(tokens, "embedding", {.entries = 5, .width = 4});
        x = x * g.constant("constant", {4}, std::array{0.5, -0.25, 0.125, 0.25});
        c.check(ig::dense(x, g.find_parameter("embedding.weight")));

        c.check(ig::dense(a, "adapted", {.units = 3, .lora = {.rank = 2, .alpha = 3}}));
    }
};

TEST_CASE("activations and functions equal PyTorch's, at their corners too") {
    support::check_cases<functions, tested_backend>("functions");
}
TEST_CASE("arithmetic and comparisons broadcast as in PyTorch") {
    support::check_cases<broadcasting, tested_backend>("broadcasting", 0.001);
}
TEST_CASE("reductions, softmax and movement equal PyTorch's") {
    support::check_cases<along_axes, tested_backend>("along_axes", 0.001);
}
TEST_CASE("products, lookups, tied weights and LoRA equal PyTorch's") {
    support::check_cases<products, tested_backend>("products", 0.001);
}

TEST_CASE("a constant starts with its values, and a new LoRA adapter adds nothing and trains alone") {
    const support::trainer<products, ig::own_losses, ig::sgd, support::observed<>, tested_backend> fresh;
    CHECK(support::flat(fresh.parameter("constant")) == support::numbers{0.5, -0.25, 0.125, 0.25});
    CHECK(support::flat(fresh.parameter("adapted.lora_B.weight")) == support::numbers(6));
    CHECK(support::flat(fresh.parameter("adapted.lora_A.weight")) != support::numbers(8));
    CHECK(support::flat(fresh.parameter("adapted.lora_scale")) == support::numbers{1.5});
    for (const ig::parameter_info& each : fresh.parameters())
        if (each.name.starts_with("adapted"))
            CHECK(each.frozen == !(each.name.ends_with("A.weight") || each.name.ends_with("B.weight")));
}

} // namespace pytorch_operations_test
