// error: nothing to train: no loss depends on a parameter that is not frozen
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2}));
    }
};

int main() { train<model, ig::options{.batch = 4, .frozen = "*"}>(); }
