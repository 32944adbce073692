/// What every step of one call shares.
#pragma once

#include <ingrain/backend/binding.hpp>
#include <ingrain/backend/call.hpp>
#include <ingrain/base/random.hpp>
#include <ingrain/exec/profile.hpp>
#include <ingrain/ops/update.hpp>

#include <array>
#include <chrono>

namespace ingrain::detail {

template <optimizer Optimizer, std::floating_point Scalar>
using rule_of = decltype(std::declval<const Optimizer&>().template at<Scalar>(1, tuning{}));

template <std::floating_point Scalar> struct frame {
    std::array<std::byte*, region_count> regions{};
    Scalar* controls = nullptr;
    const void* rules = nullptr; ///< The optimizer's, one for each parameter.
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

    INGRAIN_INLINE void* locate(const address& where) const {
        if (where.storage == storage::literal) return nullptr;
        if (where.storage == storage::control) return controls + where.offset;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (where.storage == storage::outside) return reinterpret_cast<void*>(where.offset);
        return regions[static_cast<std::size_t>(where.storage)] + where.offset + where.stride * copies[where.loops];
    }

    INGRAIN_INLINE call_state state_for(const step_setting& step, const std::string_view* layer) const {
        call_state made{samples, step.parallel ? worker : ingrain::worker{}, nullptr, nullptr, fault, layer, random,
                        trip};
        if (step.scratch >= 0) {
            std::byte* const scratch = regions[static_cast<std::size_t>(region::workspace)] + step.scratch;
            made.shared_scratch = scratch;
            made.thread_scratch = scratch + step.shared_scratch + made.worker.index * step.thread_scratch;
        }
        return made;
    }
};

/// Does one step's work with no other beside it, and adds to its time.
template <std::floating_point Scalar, callable Work>
INGRAIN_INLINE void timed(const frame<Scalar>& f, int step, const Work& work) {
    f.worker.sync();
    const auto start = std::chrono::steady_clock::now();
    work();
    f.worker.sync();
    if (f.worker.index != 0 || f.times == nullptr) return;
    ++f.times[step].runs;
    f.times[step].seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace ingrain::detail
