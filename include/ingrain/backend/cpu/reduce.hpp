/// Reductions over any axes. A long one is cut into chunks that its shape fixes, and these are combined in order.
#pragma once

#include <ingrain/backend/cpu/elementwise.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain {
namespace detail::cpu {

/// The input as `results` x `terms` runs of `width` contiguous elements. If the last axis is kept, each result is a
/// row of that width; otherwise it is one number.
struct reduction_plan {
    merged_axes axes; ///< Operand 0 is the input and operand 1 the result.
    bool keeps_last = false;
    isize width = 1;
    isize results = 1;
    isize terms = 1;
    isize chunks = 1;
    isize cycles = 0;

    constexpr bool kept(int axis) const { return axes.follows[axis].has(1); }
    constexpr isize result_width() const { return keeps_last ? width : 1; }
    constexpr isize scratch_bytes() const { return chunks > 1 ? chunks * results * result_width() * float_bytes : 0; }
    /// `most` of something, in a call of `samples`, if the batch is part of it.
    constexpr isize now(isize most, bool has_batch, isize samples) const {
        return has_batch && axes.batch > 0 ? most / axes.batch * samples : most;
    }
};

/// `to` broadcasts to `from`.
constexpr reduction_plan plan_reduction(const shape& from, const shape& to, const machine& m) {
    reduction_plan plan{.axes = {.batch = from.batched && from[0] > 1 ? from[0] : 0},
                        .cycles = from.size() * 2 / m.lanes};
    for (int axis = -from.rank; axis < 0; ++axis)
        if (from[axis] > 1) plan.axes.add(from[axis], to[axis] > 1 ? positions{0, 1} : positions{0});
    if (plan.axes.rank == 0) plan.axes.add(1, {0});
    plan.keeps_last = plan.kept(plan.axes.rank - 1);
    plan.width = plan.axes.extents[plan.axes.rank - 1];
    for (int axis = 0; axis + 1 < plan.axes.rank; ++axis)
        (plan.kept(axis) ? plan.results : plan.terms) *= plan.axes.extents[axis];
    if (plan.results < machine::jobs) plan.chunks = bounded(plan.terms / 64, 1, machine::jobs_for(plan.cycles));
    return plan;
}

/// Where result or term number `index` starts in the input.
template <reduction_plan Plan, bool Kept, int Axis = Plan.axes.rank - 2> INGRAIN_INLINE isize run_start(isize index) {
    if constexpr (Axis < 0) {
        return 0;
    } else if constexpr (Plan.kept(Axis) != Kept) {
        return run_start<Plan, Kept, Axis - 1>(index);
    } else { // kept and reduced axes alternate, so the first two are the outermost of their kinds
        constexpr isize stride = Plan.axes.stride(0, Axis), extent = Plan.axes.extents[Axis];
        return (Axis < 2 ? index : index % extent) * stride + run_start<Plan, Kept, Axis - 1>(index / extent);
    }
}

/// Combines term(0) to term(count - 1) in blocks of four chains, which hides latency and bounds rounding error.
template <reduction_operation Op, simd::value Value, std::invocable<isize> Term>
INGRAIN_INLINE Value fold(isize count, const Term& term) {
    constexpr isize block = 256;
    const Value start = simd::splat<Value>(Op::start);
    Value total = start;
    for (isize first = 0; first < count; first += block) {
        const isize end = lesser(count, first + block);
        Value a = start, b = start, c = start, d = start;
        isize at = first;
        for (; at + 4 <= end; at += 4) {
            a = Op::combine(a, term(at));
            b = Op::combine(b, term(at + 1));
            c = Op::combine(c, term(at + 2));
            d = Op::combine(d, term(at + 3));
        }
        INGRAIN_ROLLED
        for (; at < end; ++at) a = Op::combine(a, term(at));
        total = Op::combine(total, Op::combine(Op::combine(a, b), Op::combine(c, d)));
    }
    return total;
}

/// Combines `size` contiguous elements into every lane's partial result.
template <reduction_operation Op, simd::value Value> INGRAIN_INLINE Value fold_run(const float* run, isize size) {
    constexpr isize lanes = simd::lanes<Value>;
    const isize rest = size % lanes;
    const Value whole = fold<Op, Value>(
        size / lanes, [=](isize at) INGRAIN_INLINE_LAMBDA { return simd::load<Value>(run + at * lanes); });
    if (rest == 0) return whole;
    return Op::combine(
        whole, simd::first_lanes(simd::load<Value>(run + size - rest, rest), rest, simd::splat<Value>(Op::start)));
}

/// Calls emit(value, column, count) with one result's combination of the terms in `part`.
template <reduction_operation Op, simd::value Value, reduction_plan Plan, std::invocable<Value, isize, isize> Emit>
INGRAIN_INLINE void reduce_terms(const float* x, interval part, isize width, const Emit& emit) {
    if constexpr (Plan.keeps_last) {
        simd::for_each_vector<Value>(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
            const auto term = [=](isize at) INGRAIN_INLINE_LAMBDA {
                return simd::load<Value>(x + run_start<Plan, false>(part.begin + at) + column, count);
            };
            emit(fold<Op, Value>(part.size(), term), column, count);
        });
    } else {
        Value total = simd::splat<Value>(Op::start);
        for (isize at = part.begin; at < part.end; ++at)
            total = Op::combine(total, fold_run<Op, Value>(x + run_start<Plan, false>(at), width));
        emit(simd::across(total, [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return Op::combine(a, b); }), isize{0},
             isize{1});
    }
}

/// Delivers the reduction of x. Needs Plan.scratch_bytes() of shared scratch.
template <reduction_operation Op, simd::value Value, reduction_plan Plan, kernel_call Call>
INGRAIN_INLINE void reduce(const Call& c, const float* x) {
    constexpr bool one_axis = Plan.axes.rank == 1;
    constexpr isize row = Plan.result_width();
    const isize width = Plan.now(Plan.width, one_axis, c.samples);
    const isize results = Plan.now(Plan.results, !one_axis && Plan.kept(0), c.samples);
    const isize terms = Plan.now(Plan.terms, !one_axis && !Plan.kept(0), c.samples);
    const auto finish = [&](Value total, isize result, isize column, isize count) INGRAIN_INLINE_LAMBDA {
        if constexpr (Op::averages) total = total / simd::splat<Value>(Plan.keeps_last ? terms : terms * width);
        deliver(c, total, result * row, column, count);
    };
    auto* const partial = static_cast<float*>(c.shared_scratch);

    const interval jobs = c.worker.share(results * Plan.chunks);
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize result = job / Plan.chunks;
        reduce_terms<Op, Value, Plan>(x + run_start<Plan, true>(result),
                                      piece_of(terms, job % Plan.chunks, Plan.chunks), width,
                                      [&](Value total, isize column, isize count) INGRAIN_INLINE_LAMBDA {
                                          if constexpr (Plan.chunks == 1)
                                              finish(total, result, column, count);
                                          else
                                              simd::store(partial + job * row + column, total, count);
                                      });
    }
    if constexpr (Plan.chunks > 1) {
        c.worker.sync();
        const interval mine = c.worker.share(results);
        for (isize result = mine.begin; result < mine.end; ++result)
            simd::for_each_vector<Value>(row, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                const auto chunk = [=](isize at) INGRAIN_INLINE_LAMBDA {
                    return simd::load<Value>(partial + (result * Plan.chunks + at) * row + column, count);
                };
                finish(fold<Op, Value>(Plan.chunks, chunk), result, column, count);
            });
    }
}

constexpr kernel_plan kernel_plan_of(const reduction_plan& plan) {
    return {.name = plan.keeps_last ? "reduce columns" : "reduce rows",
            .shared_scratch = plan.scratch_bytes(),
            .cycles = plan.cycles,
            .fusion = fusion::flat};
}

} // namespace detail::cpu

template <reduction_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) { return kernel_plan_of(layout_of(s)); }
    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        detail::cpu::reduce<Op, simd::floats<Arch>, layout_of(Call::signature)>(c, input<0>(c).data);
    }

private:
    static constexpr detail::cpu::reduction_plan layout_of(const signature& s) {
        return detail::cpu::plan_reduction(s.input(), s.output(), detail::cpu::machine_of<simd::floats<Arch>>);
    }
};

} // namespace ingrain
