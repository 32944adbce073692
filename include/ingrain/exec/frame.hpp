/// What every step of one call shares.
#pragma once

#include <ingrain/backend/call.hpp>
#include <ingrain/base/random.hpp>
#include <ingrain/exec/profile.hpp>
#include <ingrain/ops/update.hpp>

#include <array>

namespace ingrain::detail {

template <optimizer Optimizer, std::floating_point Scalar>
using rule_of = decltype(std::declval<const Optimizer&>().template at<Scalar>(1, tuning{}));

template <std::floating_point Scalar, std::copyable Rule> struct frame {
    std::array<std::byte*, region_count> regions{};
    Scalar* controls = nullptr;
    const Rule* rules = nullptr; ///< One for each parameter.
    detail::fault* fault = nullptr;
    int samples = 0;
    ingrain::worker worker;
    random_stream random{0};
    step_time* times = nullptr; ///< One for each step, under options.profile.
    int trip = 0;               ///< Of the innermost loop.
    /// For each depth of loops: which copy of a tensor made at that depth belongs to the present trips.
    isize copies[max_nested_loops + 1]{};

    /// The frame for a branch, or for one trip of a loop.
    constexpr frame entering(const block& inner, int at, const ingrain::worker& crew) const {
        frame entered = *this;
        entered.worker = crew;
        if (inner.trips == 0) return entered;
        entered.trip = at;
        entered.random = random.split(static_cast<std::uint64_t>(at));
        entered.copies[inner.loops] = copies[inner.loops - 1] * inner.trips + at;
        return entered;
    }
};

} // namespace ingrain::detail
