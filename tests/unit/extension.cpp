/// Operations and a backend defined outside the library, and the integer and boolean tensors that they can use.
#include "support/gradient_tester.hpp"

namespace ig = ingrain;

namespace user {

/// Elementwise, so every backend can run and fuse it.
struct cube : ig::differentiable_elementwise<ig::keeps::inputs> {
    static constexpr std::string_view name = "user.cube";
    static auto forward(auto x) { return x * x * x; }
    static auto backward(auto x, auto dy) { return ig::simd::like(x, 3) * x * x * dy; }
};

/// It has no gradient.
struct above : ig::elementwise {
    static constexpr std::string_view name = "user.above";
    static auto forward(auto a, auto b) {
        return ig::simd::select(a > b, ig::simd::like(a, 1), ig::simd::zero_like(a));
    }
};

/// The running sum along the last axis. It needs a kernel.
struct running_sum {
    static constexpr std::string_view name = "user.running_sum";
    static constexpr void derive(ig::derivation& d) { d.by_kernel(ig::positions::all()); }
};

template <class Base> struct backend : ig::backend::extending<Base> {
    static constexpr std::string_view name = "user";
};

} // namespace user

template <> struct ig::registry<ig::id_of<user::cube>> : ig::registered<user::cube> {};
template <> struct ig::registry<ig::id_of<user::above>> : ig::registered<user::above> {};
template <> struct ig::registry<ig::id_of<user::running_sum>> : ig::registered<user::running_sum> {};

template <class Base, ig::layout_tag Layout> struct ig::trainable_op<user::running_sum, user::backend<Base>, Layout> {
    static constexpr kernel_plan plan(const signature& /*unused*/) { return {.name = "scan"}; }

    static void forward(const kernel_call auto& c) {
        const auto x = input<0>(c);
        auto* const y = output<0>(c).data;
        for (isize at = 0; at < x.shape.size(); ++at) y[at] = x.data[at] + (at % x.shape[-1] == 0 ? 0 : y[at - 1]);
    }
    static void backward(const kernel_call auto& c) {
        const auto dy = output_gradient<0>(c);
        auto* const dx = input_gradient<0>(c).data;
        for (isize at = dy.shape.size() - 1; at >= 0; --at)
            dx[at] = dy.data[at] + ((at + 1) % dy.shape[-1] == 0 ? 0 : dx[at + 1]);
    }
};

namespace {

using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using support::flat;
using support::numbers;

struct extended {
    static constexpr void build(ig::graph& g) {
        const ig::tensor cubed =
            ig::map<user::cube>({g.input("x", {ig::batch, 3}) * g.parameter("gain", {3}, ig::init::ones)});
        g.output("y", g.apply<user::running_sum>({cubed}, cubed.type()));
    }
};

struct typed {
    static constexpr void build(ig::graph& g) {
        const ig::tensor count = g.input("count", {ig::batch, 2}, ig::dtype::integer);
        const ig::tensor mask = g.input("mask", {ig::batch, 2}, ig::dtype::boolean);
        const ig::tensor w = g.parameter("w", {2}, ig::init::constant(1.5));
        const ig::tensor large = ig::map<user::above>({count, w}, ig::dtype::boolean);
        g.output("next", count * 2 + mask);
        g.output("large", large);
        g.output("half", count / 2);
        g.loss("masked", ig::sum(w * mask + 10 * w * large));
    }
};

} // namespace

TYPE_TO_STRING(cpu);
TYPE_TO_STRING(reference);

TEST_CASE("a user's backend runs a user's operation, and leaves the rest to the backend that it extends") {
    ig::trainer<extended, ig::mse, ig::sgd, support::exact_options<3>, user::backend<reference>> trainer;
    const numbers x{1, 2, -1, 0.5, 1, 2}, target{1, 2, 3, 4, 5, 6};
    support::check_gradients_of(trainer, x, target);
    trainer.accumulate(x, target);
    CHECK(flat(trainer.output()) == numbers{1, 9, 8, 0.125, 1.125, 9.125});

    for (const ig::plan::step& step : trainer.plan().steps()) {
        CAPTURE(step.operation);
        const bool own = step.operation == user::running_sum::name;
        CHECK(step.backend == (own ? "user" : "reference"));
        CHECK((step.kernel == "scan") == own);
    }
}

TEST_CASE("a resolver sends a user's operation to a user's backend, while cpu fuses a user's elementwise one") {
    using choice = ig::resolver<cpu, ig::by_kind<user::running_sum, user::backend<reference>>>;
    ig::trainer<extended, ig::mse, ig::sgd, ig::options{.reduction = ig::reduction::sum}, choice> trainer(
        {.optimizer = {.learning_rate = 0.125}});
    // y is (1, 9, 8) and its gradient (0, 0, 2), so the gains' gradients are 2 * 3 * x^3.
    CHECK(trainer.train(numbers{1, 2, -1}, numbers{1, 9, 7}) == 1);
    CHECK(flat(trainer.parameter("gain")) == numbers{0.25, -5, 1.75});

    const std::vector<ig::plan::step> steps = trainer.plan().steps();
    CHECK(steps.at(0).backend == "cpu");
    CHECK(steps.at(0).fused == std::vector{user::cube::name});
    CHECK(steps.at(1).backend == "user");
}

TEST_CASE_TEMPLATE("integers stay exact, booleans are 0 or 1, and neither passes a gradient", Backend, cpu, reference) {
    ig::trainer<typed, ig::own_losses, ig::sgd, ig::options{.batch = 3}, Backend> trainer(
        {.optimizer = {.learning_rate = 1}});
    const std::vector<int> count{1, 0x1000001, -3, 2}, mask{0, 256, 1, 1}; // no float is 0x1000001, and no byte 256
    const auto [next, large, half] = trainer.predict(count, mask);
    static_assert(std::same_as<decltype(next), const xt::xtensor<std::int32_t, 2>>);
    static_assert(std::same_as<decltype(large), const xt::xtensor<std::uint8_t, 2>>);
    CHECK(flat(next) == numbers{2, 0x2000003, -5, 5});
    CHECK(flat(large) == numbers{0, 1, 0, 1});
    CHECK(flat(half) == numbers{0.5, 0x800000, -1.5, 1});

    CHECK(trainer.train(count, mask) == 1.5F * 3 + 15 * 2);
    CHECK(flat(trainer.parameter("w")) == numbers{1.5 - 1, 1.5 - 2 - 20});
}
