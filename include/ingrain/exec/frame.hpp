/// What every step of one call shares.
#pragma once

#include <ingrain/backend/call.hpp>
#include <ingrain/base/random.hpp>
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
};

} // namespace ingrain::detail
