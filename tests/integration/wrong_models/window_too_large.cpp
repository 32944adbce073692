// error: conv2d 'wide': a window of 7x7 does not fit input [4, 5, 6, 3]
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 5, 6, 3}, ig::layout::nhwc{});
        g.output("y", ig::conv2d(x, "wide", {.filters = 2, .kernel = 7}));
    }
};

int main() { train<model>(); }
