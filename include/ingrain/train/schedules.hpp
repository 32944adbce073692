/// Learning-rate schedules, equal to PyTorch's. Each is a pure function of the number of updates so far, so a resumed
/// run needs no state for it. One with a length below 1 gives NaN, which every optimizer refuses.
#pragma once

#include <ingrain/train/callbacks.hpp>

#include <cmath>
#include <numbers>

namespace ingrain {

/// schedule(0) is the rate of the first update. A lambda will do.
template <class Schedule>
concept rate_schedule =
    std::copy_constructible<Schedule> && std::is_invocable_r_v<double, const Schedule&, std::int64_t>;

namespace detail {

inline constexpr double no_rate = std::numeric_limits<double>::quiet_NaN();

constexpr double share(std::int64_t part, std::int64_t whole) {
    return whole < 1 ? no_rate : static_cast<double>(part) / static_cast<double>(whole);
}

} // namespace detail

namespace schedule {

/// from * factor^floor(t / every): StepLR, or ExponentialLR if `every` is 1.
struct step {
    double from = 0;
    std::int64_t every = 0;
    double factor = 0.1;

    double operator()(std::int64_t t) const {
        if (every < 1) return detail::no_rate;
        const std::int64_t drops = t / every;
        return from * std::pow(factor, static_cast<double>(drops));
    }
};

/// to + (from - to) * (1 + cos(pi * t / steps)) / 2: CosineAnnealingLR. Like that, it rises again after `steps`.
struct cosine {
    double from = 0;
    double to = 0;
    std::int64_t steps = 0;

    double operator()(std::int64_t t) const {
        return to + (from - to) * (1 + std::cos(std::numbers::pi * detail::share(t, steps))) / 2;
    }
};

/// A straight line that reaches `to` at `steps` and stays there: LinearLR.
struct linear {
    double from = 0;
    double to = 0;
    std::int64_t steps = 0;

    double operator()(std::int64_t t) const { return from + (to - from) * detail::share(std::min(t, steps), steps); }
};

/// `first` for some steps, and then `second` from its own step 0: SequentialLR.
template <rate_schedule First, rate_schedule Second> auto sequence(First first, std::int64_t steps, Second second) {
    return [=](std::int64_t t) -> double {
        if (steps < 0) return detail::no_rate;
        return t < steps ? first(t) : second(t - steps);
    };
}

/// Rises in a line from `start` times the first rate of `then`, and after `steps` follows `then` from its step 0.
template <rate_schedule Then> auto warm_up(std::int64_t steps, Then then, double start = 0) {
    return sequence(linear{start * then(0), then(0), steps}, steps, then);
}

/// One schedule times another, which holds factors: ChainedScheduler.
template <rate_schedule Rates, rate_schedule Factors> auto product(Rates rates, Factors factors) {
    return [=](std::int64_t t) -> double { return rates(t) * factors(t); };
}

/// Starts again after every `steps`. Of a cosine of that length, it is CosineAnnealingWarmRestarts.
template <rate_schedule Inner> auto repeat(std::int64_t steps, Inner inner) {
    return [=](std::int64_t t) -> double { return steps < 1 ? detail::no_rate : inner(t % steps); };
}

/// Moves `inner` on once an epoch, as a PyTorch loop does that steps its scheduler after each.
template <rate_schedule Inner> auto by_epoch(std::int64_t steps_per_epoch, Inner inner) {
    return [=](std::int64_t t) -> double { return steps_per_epoch < 1 ? detail::no_rate : inner(t / steps_per_epoch); };
}

} // namespace schedule

/// A callback that sets the optimizer's learning rate before each batch.
template <rate_schedule Schedule> class scheduler {
public:
    explicit scheduler(Schedule rates) : rates_(std::move(rates)) {}

    template <any_trainer Trainer> status before_batch(Trainer& trainer, const fit_run& /*run*/) const {
        const double rate = rates_(trainer.steps());
        if (!(rate >= 0))
            return status(failure::invalid_argument, "the schedule's rate at step ", trainer.steps(),
                          " is negative or NaN; its lengths must be at least 1");
        trainer.optimizer().learning_rate = rate;
        return {};
    }

private:
    Schedule rates_;
};

} // namespace ingrain
