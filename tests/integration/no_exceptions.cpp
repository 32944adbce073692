/// Without exceptions or RTTI, bad data is reported and changes nothing.
#include <ingrain/ingrain.hpp>

#include <iostream>

#if defined(__cpp_exceptions) || defined(__cpp_rtti)
#error "compile this with -fno-exceptions -fno-rtti"
#endif

namespace ig = ingrain;

namespace {

struct classifier {
    static constexpr void build(ig::graph& g) {
        g.output("logits", ig::dense(g.input("x", {ig::batch, 3}), "head", {.units = 5}));
    }
};

bool expect(bool holds, std::string_view what) {
    if (!holds) std::cerr << "expected " << what << '\n';
    return holds;
}

bool reports(const ig::status& outcome, ig::failure kind, std::string_view came, std::string_view wanted) {
    const std::string_view message = outcome.message();
    std::cout << message << '\n';
    return expect(outcome.kind() == kind, "another kind of failure") &&
           expect(message.find(came) != std::string_view::npos, came) &&
           expect(message.find(wanted) != std::string_view::npos, wanted);
}

} // namespace

int main() {
    ig::trainer<classifier, ig::cross_entropy, ig::adam, ig::options{.batch = 2}> trainer({.seed = 1});
    const xt::xtensor<float, 2> x{{1, 2, 3}, {4, 5, 6}};
    const xt::xtensor<float, 2> too_wide{{1, 2, 3, 4}, {5, 6, 7, 8}};
    const xt::xtensor<int, 1> labels{0, 4};
    const xt::xtensor<int, 1> bad_labels{0, 7};

    const auto weights = [&] { return std::pair{trainer.parameter("head.weight"), trainer.parameter("head.bias")}; };
    const auto start = weights();
    const auto untouched = [&] { return weights() == start && trainer.steps() == 0; };

    const bool passed =
        reports(trainer.try_train(too_wide, labels), ig::failure::wrong_shape, "[2, 4]", "[batch, 3]") &&
        expect(untouched(), "no change after a wrong shape") &&
        reports(trainer.try_train(x, bad_labels), ig::failure::out_of_range, " 7 ", "0 to 4") &&
        expect(untouched(), "no change after a bad label") &&
        expect(trainer.try_train(x, labels).ok() && weights() != start, "good data to train");
    return passed ? 0 : 1;
}
