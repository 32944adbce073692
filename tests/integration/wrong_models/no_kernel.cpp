// error: dense 'head': backend 'bare' has no kernel for dense
#include "train.hpp"

struct bare {
    static constexpr std::string_view name = "bare";
};

struct model {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2}));
    }
};

int main() { train<model, ig::options{.batch = 4}, ig::resolver<ig::backend::cpu<>, ig::by_name<"head", bare>>>(); }
