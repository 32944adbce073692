/// The program of docs/getting-started.md.
#include <ingrain/ingrain.hpp>

#include <iostream>

namespace ig = ingrain;

struct two_layers {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("bits", {ig::batch, 2});
        x = ig::relu(ig::dense(x, "hidden", {.units = 16}));
        g.output("y", ig::dense(x, "head", {.units = 1}));
    }
};

int main() {
    const xt::xtensor<float, 2> bits{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    const xt::xtensor<float, 2> exclusive_or{{0}, {1}, {1}, {0}};

    ig::trainer<two_layers, ig::mse, ig::adam, ig::options{.batch = 4}> trainer({.optimizer = {.learning_rate = 0.01}});
    for (int step = 0; step < 300; ++step) trainer.train(bits, exclusive_or);

    for (const float y : trainer.predict(bits)) std::cout << y << '\n';
    return trainer.evaluate(bits, exclusive_or) < 1e-3 ? 0 : 1;
}
