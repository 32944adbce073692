/// The learning rate of each step.
#pragma once

#include "step_limit.hpp"

namespace ingrain::cli {

/// The steps that a run will have taken at its end. `done` of them came before its start.
inline std::int64_t steps_in_all(const fit_options& chosen, std::size_t size, std::int64_t done) {
    const auto batch_size = static_cast<std::size_t>(chosen.batch_size);
    const std::size_t used = size - (chosen.drop_last ? size % batch_size : 0);
    const auto batches = [&](std::size_t count) {
        return static_cast<std::int64_t>((count + batch_size - 1) / batch_size);
    };
    return done + batches(used - std::min(used, chosen.start.sample)) +
           batches(used) * (chosen.epochs - chosen.start.epoch - 1);
}

/// As --warm-up and --schedule ask. A schedule falls to 0 over the steps that follow the warm-up.
inline std::function<double(std::int64_t)> rate_schedule_of(const train_request& request, double rate,
                                                            std::int64_t steps) {
    const std::string& kind = request.schedule;
    const std::int64_t rise = request.warm_up.value_or(0), fall = std::max<std::int64_t>(steps - rise, 1);
    const bool falls = kind == "linear" || kind == "cosine";
    if (falls && rise > 0 && rise >= steps)
        refuse("--warm-up ", rise, " leaves none of the run's ", steps, " steps for --schedule ", kind);
    std::function<double(std::int64_t)> then = schedule::linear{rate, falls ? 0 : rate, fall};
    if (kind == "cosine") then = schedule::cosine{rate, 0, fall};
    return rise > 0 ? schedule::warm_up(rise, then) : then;
}

/// The schedule, and the factors on it.
struct rate_plan {
    std::function<double(std::int64_t)> rates;
    rate_factors factors; ///< As they were at the first step.
    bool grow = false;    ///< Whether those are the factors of limit_steps.

    rate_factors factors_at(std::int64_t step) const {
        rate_factors now = factors;
        if (grow)
            for (auto& [label, each] : now) each.learning_rate = std::min(each.learning_rate * limit_growth(step), 1.0);
        return now;
    }
};

} // namespace ingrain::cli
