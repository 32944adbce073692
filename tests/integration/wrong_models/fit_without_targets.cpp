// error in a call: a data set must hold each of the model's inputs, then each target
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2}));
    }
};

int main() {
    ig::trainer<model, ig::mse, ig::sgd> trainer;
    const xt::xtensor<float, 2> data;
    ig::fit(trainer, ig::in_memory(data));
}
