/// Walking a tensor along one axis, for kernels that reduce each line and then rewrite it.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/axes.hpp>

namespace ingrain::detail::cpu {

/// Along the last axis, this is one line cut into vectors. Along any other it is `width` lines, one in each lane.
template <simd::value Value, isize Extent, isize Inner> struct lines {
    isize start;
    isize width;

    /// Calls body(offset, count) for each vector.
    template <callable<isize, isize> Body> INGRAIN_INLINE void each(const Body& body) const {
        if constexpr (Inner == 1)
            simd::for_each_vector<Value>(Extent,
                                         [&](isize at, isize count) INGRAIN_INLINE_LAMBDA { body(start + at, count); });
        else
            for (isize at = 0; at < Extent; ++at) body(start + at * Inner, width);
    }

    /// Combines term(offset, count) over each line. Every lane of the result holds its own line's.
    template <callable<Value, Value> Combine, callable<isize, isize> Term>
    INGRAIN_INLINE Value fold(Value neutral, Combine combine, const Term& term) const {
        Value total = neutral;
        each([&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            total = combine(total, Inner == 1 ? simd::first_lanes(term(at, count), count, neutral) : term(at, count));
        });
        return Inner == 1 ? simd::across(total, combine) : total;
    }

    template <callable<isize, isize> Term> INGRAIN_INLINE Value sum(const Term& term) const {
        return fold(simd::splat<Value>(0), [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return a + b; }, term);
    }
};

/// Calls body(lines) on this thread's share of a tensor of [outer, Extent, Inner].
template <simd::value Value, isize Extent, isize Inner, callable<lines<Value, Extent, Inner>> Body>
INGRAIN_INLINE void for_each_line(isize outer, const worker& self, const Body& body) {
    constexpr isize lanes = simd::lanes<Value>, vectors = divide_up(Inner, lanes);
    const interval jobs = self.share(outer * vectors);
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize column = job % vectors * lanes;
        body(lines<Value, Extent, Inner>{job / vectors * Extent * Inner + column,
                                         Inner % lanes == 0 ? lanes : lesser(lanes, Inner - column)});
    }
}

} // namespace ingrain::detail::cpu
