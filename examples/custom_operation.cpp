/// An operation that the library does not have. Written once, it runs on every backend, vectorised and fused.
#include <ingrain/ingrain.hpp>

#include <iostream>

namespace ig = ingrain;
namespace simd = ingrain::simd;

/// y = x / (1 + |x|), so dy/dx = (1 - |y|)^2. The gradient reads y, so x may be overwritten.
struct softsign : ig::differentiable_elementwise<ig::keeps::output> {
    static constexpr std::string_view name = "softsign";
    static auto forward(auto x) { return x / (simd::one_like(x) + simd::abs(x)); }
    static auto backward(auto y, auto dy) {
        const auto rest = simd::one_like(y) - simd::abs(y);
        return dy * rest * rest;
    }
};

template <> struct ig::registry<ig::id_of<softsign>> : ig::registered<softsign> {};

struct curve {
    static constexpr void build(ig::graph& g) {
        const auto hidden = ig::dense(g.input("x", {ig::batch, 1}), "hidden", {.units = 32});
        g.output("y", ig::dense(ig::map<softsign>({hidden}), "head", {.units = 1}));
    }
};

int main() {
    std::vector<float> x;
    std::vector<float> y;
    for (int at = 0; at < 256; ++at) {
        x.push_back(static_cast<float>(at) / 32 - 4);
        y.push_back(std::sin(x.back()));
    }

    ig::trainer<curve, ig::mse, ig::adam, ig::options{.batch = 32}> trainer({.optimizer = {.learning_rate = 1e-2}});
    const double loss = ig::fit(trainer, ig::in_memory(x, y), {.epochs = 200}).history.back()["loss"];
    std::cout << trainer.plan() << "squared error on a sine: " << loss << '\n';
    return loss < 0.01 ? 0 : 1;
}
