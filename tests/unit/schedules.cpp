/// Learning-rate schedules against the rates that torch.optim.lr_scheduler gives.
#include <ingrain/train/schedules.hpp>

#include <doctest/doctest.h>

namespace schedules_test {

namespace schedule = ingrain::schedule;

void check_rates(const ingrain::rate_schedule auto& rates, std::initializer_list<double> expected) {
    for (std::int64_t step = 0; const double rate : expected) {
        CAPTURE(step);
        CHECK(std::abs(rates(step++) - rate) < 1e-9);
    }
}

TEST_CASE("schedules give PyTorch's rates") {
    // In each comment, o is an optimizer with lr=0.1.

    // StepLR(o, 3, 0.5)
    check_rates(schedule::step{.from = 0.1, .every = 3, .factor = 0.5},
                {0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.025, 0.025, 0.025});

    // StepLR(o, 4)
    check_rates(schedule::step{.from = 0.1, .every = 4}, {0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01, 0.001});

    // ExponentialLR(o, 0.9)
    check_rates(schedule::step{.from = 0.1, .every = 1, .factor = 0.9},
                {0.1, 0.09, 0.081, 0.0729, 0.06561, 0.059049, 0.0531441, 0.04782969, 0.043046721});

    // CosineAnnealingLR(o, 6, 0.01)
    check_rates(schedule::cosine{.from = 0.1, .to = 0.01, .steps = 6},
                {0.1, 0.0939711432, 0.0775, 0.055, 0.0325, 0.0160288568, 0.01, 0.0160288568, 0.0325});

    // LinearLR(o, 0.25, 0.75, 5)
    check_rates(schedule::linear{.from = 0.025, .to = 0.075, .steps = 5},
                {0.025, 0.035, 0.045, 0.055, 0.065, 0.075, 0.075, 0.075, 0.075});

    // SequentialLR(o, [LinearLR(o, 0.1, 1, 3), CosineAnnealingLR(o, 5)], [3])
    check_rates(schedule::warm_up(3, schedule::cosine{.from = 0.1, .steps = 5}, 0.1),
                {0.01, 0.04, 0.07, 0.1, 0.0904508497, 0.0654508497, 0.0345491503, 0.0095491503, 0});

    // SequentialLR(o, [ExponentialLR(o, 0.5), StepLR(o, 2)], [4])
    check_rates(schedule::sequence(schedule::step{0.1, 1, 0.5}, 4, schedule::step{0.1, 2}),
                {0.1, 0.05, 0.025, 0.0125, 0.1, 0.1, 0.01, 0.01, 0.001});

    // ChainedScheduler([ExponentialLR(o, 0.9), LinearLR(o, 0.5, 1, 4)])
    check_rates(schedule::product(schedule::step{0.1, 1, 0.9}, schedule::linear{0.5, 1, 4}),
                {0.05, 0.05625, 0.06075, 0.0637875, 0.06561, 0.059049, 0.0531441, 0.04782969, 0.043046721});

    // CosineAnnealingWarmRestarts(o, 4)
    check_rates(schedule::repeat(4, schedule::cosine{.from = 0.1, .steps = 4}),
                {0.1, 0.0853553391, 0.05, 0.0146446609, 0.1, 0.0853553391, 0.05, 0.0146446609, 0.1});
}

TEST_CASE("a warm-up starts from 0, and a schedule may be a lambda or move once an epoch") {
    check_rates(schedule::warm_up(2, [](std::int64_t) { return 0.5; }), {0, 0.25, 0.5, 0.5});
    check_rates(schedule::warm_up(0, schedule::step{1, 1}), {1, 0.1});
    check_rates(schedule::by_epoch(3, schedule::step{1, 1}), {1, 1, 1, 0.1, 0.1, 0.1, 0.01});
}

TEST_CASE("a schedule without a length gives NaN and does not divide by zero") {
    const schedule::step sound{1, 1};
    for (const std::int64_t step : {0, 1}) {
        CHECK(std::isnan(schedule::step{.from = 1}(step)));
        CHECK(std::isnan(schedule::cosine{.from = 1}(step)));
        CHECK(std::isnan(schedule::linear{.from = 1}(step)));
        CHECK(std::isnan(schedule::linear{.from = 1, .to = 1}(step)));
        CHECK(std::isnan(schedule::repeat(0, sound)(step)));
        CHECK(std::isnan(schedule::by_epoch(0, sound)(step)));
        CHECK(std::isnan(schedule::warm_up(-1, sound)(step)));
    }
}

} // namespace schedules_test
