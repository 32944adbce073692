// error in a call: pass each of the model's inputs, then each target
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("left", {ig::batch, 8}) + g.input("right", {ig::batch, 8});
        g.output("y", ig::dense(x, "head", {.units = 2}));
    }
};

int main() { ig::trainer<model, ig::mse, ig::sgd>().train(std::vector<float>(8), std::vector<float>(2)); }
