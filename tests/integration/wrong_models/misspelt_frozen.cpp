// error: options.frozen names 'haed', which matches no parameter
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2}));
    }
};

int main() { train<model, ig::options{.batch = 4, .frozen = "haed"}>(); }
