/// Compiles and runs the random graph of one seed, which the suite does for only two. See random_models.sh.
#include "support/random_model.hpp"
#include "support/gradient_tester.hpp"

#ifndef SEED
#define SEED 0
#endif

namespace {

namespace ig = ingrain;
using support::flat;
using support::numbers;

using model = support::random_model<SEED>;
using support::bounded;

constexpr int largest = 1 + SEED % 4, samples = std::max(largest - 1, 1);
using exact = support::exact_trainer<model, bounded, largest, ig::layout::nchw>;
using fast = ig::trainer<model, bounded, ig::sgd, ig::options{.batch = largest}>;

/// All weights, end to end, as read(name) gives them.
numbers joined(const exact& owner, auto read) {
    numbers all;
    for (const ig::parameter_info& each : owner.parameters())
        if (each.kind == ig::parameter_kind::weight) std::ranges::copy(read(each.name), std::back_inserter(all));
    return all;
}

} // namespace

TEST_CASE("a random model's gradient is its loss's slope, and cpu takes the same step") {
    const ig::detail::random_stream random(SEED);
    const numbers x = support::random_input(exact(), samples, SEED);
    std::uint64_t drawn = x.size();

    // A new trainer for each loss, so that dropout draws the same masks.
    const auto moved = [&](double distance, const numbers& direction) {
        exact t;
        auto next = direction.begin();
        for (const ig::parameter_info& each : t.parameters()) {
            if (each.kind != ig::parameter_kind::weight) continue;
            numbers values = flat(t.parameter(each.name));
            for (double& value : values) value += distance * *next++;
            t.set_parameter(each.name, values);
        }
        return t.accumulate(x);
    };
    exact t;
    const double loss = t.accumulate(x);
    const numbers gradient = joined(t, [&](std::string_view name) { return t.gradient(name); });
    numbers direction = gradient;
    double slope = 0;
    for (double& value : direction) {
        const double step = random.normal(drawn++);
        slope += std::exchange(value, step) * step;
    }
    support::check_close("slope", {(moved(1e-8, direction) - moved(-1e-8, direction)) / 2e-8}, {slope}, 1e-4);

    constexpr double rate = 1024; // so that the change is not lost in the weights' rounding
    fast other({.optimizer = {.learning_rate = rate}, .threads = 2});
    support::check_close("loss", {other.train(x)}, {loss}, 1e-4);
    support::check_close("step",
                         joined(t,
                                [&](std::string_view name) {
                                    numbers change = flat(t.parameter(name));
                                    std::ranges::transform(
                                        change, flat(other.parameter(name)), change.begin(),
                                        [](double before, double after) { return (before - after) / rate; });
                                    return change;
                                }),
                         gradient, 1e-3);
}

TEST_CASE("the two executors take the same steps") {
    support::check_executors_agree<SEED, ig::options{.batch = largest}>();
}
