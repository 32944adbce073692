// error: dense 'head': the builtin backend owns no weights
#include "train.hpp"

struct model {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 2}));
    }
};

int main() {
    train<model, ig::options{.batch = 4},
          ig::resolver<ig::backend::cpu<>, ig::by_name<"head", ig::backend::builtin<>>>>();
}
