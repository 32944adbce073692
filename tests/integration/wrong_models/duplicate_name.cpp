// error: dense 'twice': another layer has this name
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 8});
        g.output("y", ig::dense(ig::dense(x, "twice", {.units = 8}), "twice", {.units = 8}));
    }
};

int main() { train<model>(); }
