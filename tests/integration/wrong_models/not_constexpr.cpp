// error from the compiler: constexpr
#include "train.hpp"

struct model {
    static void build(ig::graph& g) { g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2})); }
};

int main() { ig::trainer<model, ig::mse, ig::sgd>().train(std::vector<float>(8), std::vector<float>(2)); }
