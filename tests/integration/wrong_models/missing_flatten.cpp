// error in a call: dense 'head': its input [4, 3, 4, 2] is not flat, so target 'y' is [4, 3, 4, 10], and the data has
// rank 2
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 5, 6, 3}, ig::layout::nhwc{});
        g.output("y", ig::dense(ig::conv2d(x, "conv", {.filters = 2, .kernel = 3}), "head", {.units = 10}));
    }
};

int main() { train<model>(); }
