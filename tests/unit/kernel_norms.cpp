/// Normalisation layers, extremes and smooth functions on the cpu backend against the reference.
#include "support/kernel_tester.hpp"

namespace kernel_norms_test {

namespace ig = ingrain;
using support::cases;

struct norms {
    static constexpr void build(ig::graph& g) {
        cases all(g);
        // The sum of squares of a normalised tensor is constant, so each is bent first.
        const auto check = [&all](ig::tensor y) { all.check(ig::relu(y)); };
        const ig::tensor x = all.source({3, 5, 18}), tall = all.source({150, 21, 33});
        check(ig::batch_norm(tall, all.next()) + tall);
        check(ig::batch_norm(all.source({7, 9, 1}), all.next()));

        check(ig::layer_norm(tall, all.next()));
        check(ig::layer_norm(x, all.next(), {.axes = 2}));
        check(ig::rms_norm(x, all.next()));
        check(ig::group_norm(x, all.next(), {.groups = 2}));
        all.check(ig::max(tall, {.axes = {1, 2}}));
        all.check(ig::min(x, {.axes = -1}));
        all.check(ig::gelu(x * 3) + ig::tanh(x) * ig::softplus(x));
        all.check(ig::dropout(tall, 0.3));
    }
};

TEST_CASE("cpu normalisations, extremes and smooth functions match the reference") {
    support::check_kernels<norms, 3>();
}

} // namespace kernel_norms_test
