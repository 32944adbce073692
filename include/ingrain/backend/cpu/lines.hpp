/// Walking a tensor along one axis, for kernels that reduce each line and then rewrite it.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/ops/axes.hpp>

namespace ingrain::detail::cpu {

/// A tensor as [outer, extent, inner].
struct line_plan {
    batched_count outer;
    isize extent = 1;
    isize inner = 1;
    bool contiguous = inner == 1;
};

constexpr line_plan plan_lines(const shape& whole, int axis) {
    const axis_split split = split_at(whole, axis);
    return {{split.outer, whole.batched ? whole[0] : 0}, split.extent, split.inner};
}

/// Along the last axis, this is one line cut into vectors. Along any other it is `width` lines, one in each lane.
template <simd::value Value, bool Contiguous> struct lines {
    isize start;
    isize extent;
    isize stride;
    isize width;

    /// Calls body(offset, count) for each vector.
    template <callable<isize, isize> Body> INGRAIN_INLINE void each(const Body& body) const {
        if constexpr (Contiguous)
            simd::for_each_vector<Value>(extent,
                                         [&](isize at, isize count) INGRAIN_INLINE_LAMBDA { body(start + at, count); });
        else
            for (isize at = 0; at < extent; ++at) body(start + at * stride, width);
    }

    /// Combines term(offset, count) over each line. Every lane of the result holds its own line's.
    template <callable<Value, Value> Combine, callable<isize, isize> Term>
    INGRAIN_INLINE Value fold(Value neutral, Combine combine, const Term& term) const {
        Value total = neutral;
        each([&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            total = combine(total, Contiguous ? simd::first_lanes(term(at, count), count, neutral) : term(at, count));
        });
        return Contiguous ? simd::across(total, combine) : total;
    }

    template <callable<isize, isize> Term> INGRAIN_INLINE Value sum(const Term& term) const {
        return fold(simd::splat<Value>(0), [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return a + b; }, term);
    }
};

/// Calls body(lines) on this thread's share of the tensor.
template <simd::value Value, kernel_call Call, handle_of<line_plan> Plan, generic_lambda Body>
INGRAIN_INLINE void for_each_line(const Call& c, Plan plan, const Body& body) {
    with_constant<false, true>(member<&line_plan::contiguous>(plan), [&]<bool Contiguous>() INGRAIN_INLINE_LAMBDA {
        constexpr isize lanes = simd::lanes<Value>;
        const isize extent = plan->extent, inner = Contiguous ? 1 : plan->inner, vectors = divide_up(inner, lanes);
        const interval jobs = c.worker.share(plan->outer(c.samples) * vectors);
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize column = job % vectors * lanes;
            body(lines<Value, Contiguous>{job / vectors * extent * inner + column, extent, inner,
                                          inner % lanes == 0 ? lanes : lesser(lanes, inner - column)});
        }
    });
}

} // namespace ingrain::detail::cpu
