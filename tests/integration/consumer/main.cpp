/// A user's program, built outside the checkout: learns exclusive or.
#include <ingrain/ingrain.hpp>

#include <iostream>

namespace ig = ingrain;

struct exclusive_or {
    static constexpr void build(ig::graph& g) {
        const auto hidden = ig::relu(ig::dense(g.input("bits", {ig::batch, 2}), "hidden", {.units = 16}));
        g.output("logits", ig::dense(hidden, "head", {.units = 2}));
    }
};

int main() {
    const xt::xtensor<float, 2> bits{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    const xt::xtensor<int, 1> labels{0, 1, 1, 0};
    ig::trainer<exclusive_or, ig::cross_entropy, ig::adam, ig::options{.batch = 4}> trainer(
        {.optimizer = {.learning_rate = 0.05}, .seed = 1});

    const float first = trainer.train(bits, labels);
    float last = first;
    for (int step = 0; step < 200; ++step) last = trainer.train(bits, labels);
    std::cout << "loss " << first << " to " << last << '\n';
    return first > 0.5F && last < 0.01F ? 0 : 1;
}
