/// The two executors against each other, on random graphs. tests/slow/random_models.sh does the same for any seeds.
#include "support/random_model.hpp"

namespace executors_test {

namespace ig = ingrain;

TEST_CASE("both executors take the same steps on a random graph with a branch, dropout and running statistics") {
    support::check_executors_agree<59, ig::options{.batch = 3}>();
}

TEST_CASE("both executors take the same steps on a random graph with a loop, under the deferred schedule") {
    support::check_executors_agree<46, ig::options{.batch = 64, .updates = ig::updates::deferred}>();
}

} // namespace executors_test
