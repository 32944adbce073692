// error: add 'block.sum': shapes [4, 8] and [4, 6] do not broadcast
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 8});
        g.output("y", ig::add(x, ig::dense(x, "narrow", {.units = 6}), "block.sum"));
    }
};

int main() { train<model>(); }
