/// Reductions over any axes. A long one is cut into chunks that its shape fixes, and these are combined in order.
#pragma once

#include <ingrain/backend/cpu/elementwise.hpp>
#include <ingrain/backend/cpu/lookahead.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/ops/reduce.hpp>

#include <array>
#include <utility>

namespace ingrain {
namespace detail::cpu {

/// The input as `results` x `terms` runs of `width` contiguous elements. If the last axis is kept, each result is a
/// row of that width; otherwise it is one number.
struct reduction_plan {
    /// Among the operands of `axes`, which start with the inputs.
    static constexpr int result = tensor_list::capacity;

    merged_axes axes;
    bool keeps_last = false;
    isize width = 1;
    isize results = 1;
    isize terms = 1;
    isize chunks = 1;
    isize planes = 1; ///< Of partial results in each chunk: one for each total, and one for anchors.
    isize cycles = 0;

    constexpr bool kept(int axis) const { return axes.follows[axis].has(result); }
    constexpr isize row() const { return keeps_last ? width : 1; }
    constexpr isize plane_size() const { return round_up(results * row(), line_floats); }

    constexpr bool outermost_of_its_kind(int axis) const {
        for (int outer = 0; outer < axis; ++outer)
            if (kept(outer) == kept(axis)) return false;
        return true;
    }

    /// `most` of something, in a call of `samples`, if the batch is part of it.
    constexpr isize now(isize most, bool has_batch, isize samples) const {
        return has_batch && axes.batch > 0 ? most / axes.batch * samples : most;
    }
};

/// `to` and the `others` broadcast to `from`.
template <reduction_operation Op>
constexpr reduction_plan plan_reduction(const shape& from, const shape& to, const machine& m,
                                        const operand_info* others = nullptr, int other_count = 0) {
    reduction_plan plan{.axes = {.batch = from.batched && from[0] > 1 ? from[0] : 0},
                        .planes = Op::totals + (Op::anchored ? 1 : 0),
                        .cycles = from.size() * (1 + Op::totals) / m.lanes};
    for (int axis = -from.rank; axis < 0; ++axis) {
        if (from[axis] == 1) continue;
        positions varying;
        varying.bits = to[axis] > 1 ? 1U | 1U << reduction_plan::result : 1U;
        for (int at = 0; at < other_count; ++at) varying.bits |= others[at].shape[axis] > 1 ? 2U << at : 0;
        plan.axes.add(from[axis], varying);
    }
    if (plan.axes.rank == 0) plan.axes.add(1, {0});
    plan.keeps_last = plan.kept(plan.axes.rank - 1);
    plan.width = plan.axes.extents[plan.axes.rank - 1];
    for (int axis = 0; axis + 1 < plan.axes.rank; ++axis)
        (plan.kept(axis) ? plan.results : plan.terms) *= plan.axes.extents[axis];
    if (plan.results < machine::jobs) plan.chunks = bounded(plan.terms / 64, 1, machine::jobs_for(plan.cycles));
    return plan;
}

constexpr kernel_plan kernel_plan_of(const reduction_plan& plan) {
    return {.name = plan.keeps_last ? "reduce columns" : "reduce rows",
            .shared_scratch = plan.chunks * plan.planes * plan.plane_size() * float_bytes,
            .cycles = plan.cycles,
            .fusion = fusion::flat};
}

/// Where result or term number `index` starts in an input.
template <reduction_plan Plan, int Input, bool Kept, int Axis = Plan.axes.rank - 2>
INGRAIN_INLINE isize run_start([[maybe_unused]] isize index) {
    if constexpr (Axis < 0) {
        return 0;
    } else if constexpr (Plan.kept(Axis) != Kept) {
        return run_start<Plan, Input, Kept, Axis - 1>(index);
    } else {
        constexpr isize stride = Plan.axes.stride(Input, Axis), extent = Plan.axes.extents[Axis];
        constexpr bool outermost = Plan.outermost_of_its_kind(Axis);
        return (outermost ? index : index % extent) * stride + run_start<Plan, Input, Kept, Axis - 1>(index / extent);
    }
}

/// One vector for each of an operation's totals.
template <reduction_operation Op, simd::value Value> struct totals {
    std::array<Value, Op::totals> of;

    template <callable<std::size_t> Make> INGRAIN_INLINE static totals from(const Make& make) {
        return [&]<std::size_t... Kind>(std::index_sequence<Kind...>)
                   INGRAIN_INLINE_LAMBDA { return totals{{make(Kind)...}}; }(std::make_index_sequence<Op::totals>{});
    }

    INGRAIN_INLINE static totals none() {
        return from([](std::size_t /*kind*/) INGRAIN_INLINE_LAMBDA { return simd::splat<Value>(Op::start); });
    }

    INGRAIN_INLINE totals with(const totals& more) const {
        return from([&](std::size_t kind)
                        INGRAIN_INLINE_LAMBDA { return Op::combine(of[kind], simd::settled(more.of[kind])); });
    }

    /// Combines term(0) to term(count - 1) in blocks of two chains, which hides latency and bounds rounding error.
    template <callable<isize> Term> INGRAIN_INLINE static totals fold(isize count, const Term& term) {
        constexpr isize block = 128;
        totals all = none();
        INGRAIN_ROLLED
        for (isize first = 0; first < count; first += block) {
            const isize size = lesser(block, count - first);
            totals even = none(), odd = none();
            INGRAIN_ROLLED
            for (isize pair = 0; pair < size / 2; ++pair) {
                even = even.with(term(first + 2 * pair));
                odd = odd.with(term(first + 2 * pair + 1));
            }
            if (size % 2 != 0) even = even.with(term(first + size - 1));
            all = all.with(even.with(odd));
        }
        return all;
    }

    /// Combines term(column, count) over a run of `size` elements. The result is in every lane.
    template <callable<isize, isize> Term> INGRAIN_INLINE static totals fold_run(isize size, const Term& term) {
        constexpr isize lanes = simd::lanes<Value>;
        totals all = fold(size / lanes, [&](isize at) INGRAIN_INLINE_LAMBDA { return term(at * lanes, lanes); });
        if (const isize rest = size % lanes; rest != 0) {
            const totals last = term(size - rest, rest);
            all = all.with(from([&](std::size_t kind) INGRAIN_INLINE_LAMBDA {
                return simd::first_lanes(last.of[kind], rest, simd::splat<Value>(Op::start));
            }));
        }
        return from([&](std::size_t kind) INGRAIN_INLINE_LAMBDA {
            return simd::across(all.of[kind], [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return Op::combine(a, b); });
        });
    }
};

/// The elements behind one result, and one chunk's partial totals for it.
template <reduction_operation Op, simd::value Value, reduction_plan Plan, int... Input> struct reduction_job {
    using sums = totals<Op, Value>;
    static constexpr isize plane = Plan.plane_size();

    std::array<const float*, sizeof...(Input)> inputs;
    float* partial;
    isize width;
    isize terms;

    template <int At> INGRAIN_INLINE Value element(isize term, isize column, isize count) const {
        const float* const run = std::get<At>(inputs) + run_start<Plan, At, false>(term);
        constexpr bool varies = Plan.axes.follows[Plan.axes.rank - 1].has(At);
        return varies ? simd::load<Value>(run + column, count) : simd::splat<Value>(*run);
    }

    template <int At> INGRAIN_INLINE void look_ahead([[maybe_unused]] isize term, [[maybe_unused]] isize offset) const {
        constexpr bool in_order = Plan.axes.rank > 1 && Plan.axes.stride(At, Plan.axes.rank - 2) == Plan.width &&
                                  Plan.axes.follows[Plan.axes.rank - 1].has(At);
        if constexpr (in_order && is_distant(Plan.results * Plan.terms * Plan.width))
            prefetch<1>(std::get<At>(inputs), run_start<Plan, At, false>(term) + offset);
    }

    INGRAIN_INLINE sums terms_at(isize term, isize column, isize count, [[maybe_unused]] Value anchor) const {
        return {Op::terms(Op::anchored && Input == 0 ? element<Input>(term, column, count) - anchor
                                                     : element<Input>(term, column, count)...)};
    }

    INGRAIN_INLINE void keep(const sums& all, isize column, isize count) const {
        INGRAIN_UNROLL
        for (std::size_t kind = 0; kind < Op::totals; ++kind)
            simd::store(partial + static_cast<isize>(kind) * plane + column, all.of[kind], count);
    }

    INGRAIN_INLINE static sums kept(const float* place, isize count) {
        return sums::from([=](std::size_t kind) INGRAIN_INLINE_LAMBDA {
            return simd::load<Value>(place + static_cast<isize>(kind) * plane, count);
        });
    }

    /// Takes a few rows at a time, so that memory is read in order. An anchor is the mean of four spread-out rows.
    INGRAIN_INLINE void reduce_columns(interval part) const {
        constexpr isize rows = bounded(2048 / Plan.width, 16, 128);
        float* const anchors = partial + Op::totals * plane;
        simd::for_each_vector<Value>(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
            keep(sums::none(), column, count);
            if constexpr (Op::anchored) {
                const auto row = [&](isize eighths)
                                     INGRAIN_INLINE_LAMBDA { return element<0>(terms * eighths / 8, column, count); };
                simd::store(anchors + column, ((row(1) + row(3)) + (row(5) + row(7))) * simd::splat<Value>(0.25),
                            count);
            }
        });
        INGRAIN_ROLLED
        for (isize first = part.begin; first < part.end; first += rows)
            simd::for_each_vector<Value>(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                const Value anchor = Op::anchored ? simd::load<Value>(anchors + column, count) : simd::splat<Value>(0);
                const sums more = sums::fold(lesser(rows, part.end - first), [&](isize at) INGRAIN_INLINE_LAMBDA {
                    (look_ahead<Input>(first + rows, column * rows + at * simd::lanes<Value>), ...);
                    return terms_at(first + at, column, count, anchor);
                });
                keep(kept(partial + column, count).with(more), column, count);
            });
    }

    /// An anchor is the mean of the middle run.
    INGRAIN_INLINE void reduce_rows(interval part) const {
        Value anchor = simd::splat<Value>(0);
        if constexpr (Op::anchored) {
            using plain = totals<ops::sum, Value>;
            const plain middle = plain::fold_run(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                return plain{{element<0>(terms / 2, column, count)}};
            });
            anchor = middle.of[0] / simd::splat<Value>(width);
            simd::store(partial + Op::totals * plane, anchor, 1);
        }
        sums all = sums::none();
        INGRAIN_ROLLED
        for (isize term = part.begin; term < part.end; ++term)
            all = all.with(sums::fold_run(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                return terms_at(term, column, count, anchor);
            }));
        keep(all, 0, 1);
    }
};

/// Delivers the first output of a reduction of `inputs`, and stores the others. Needs the plan's shared scratch.
template <reduction_operation Op, simd::value Value, reduction_plan Plan, kernel_call Call, int... Input>
INGRAIN_INLINE void reduce(const Call& c, const std::array<const float*, sizeof...(Input)>& inputs,
                           std::integer_sequence<int, Input...> /*each*/) {
    using job_type = reduction_job<Op, Value, Plan, Input...>;
    constexpr bool one_axis = Plan.axes.rank == 1;
    constexpr isize chunk_size = Plan.planes * job_type::plane, row = Plan.row(), lanes = simd::lanes<Value>;
    const isize width = Plan.now(Plan.width, one_axis, c.samples);
    const isize results = Plan.now(Plan.results, !one_axis && Plan.kept(0), c.samples);
    const isize terms = Plan.now(Plan.terms, !one_axis && !Plan.kept(0), c.samples);

    auto* const partial = static_cast<float*>(c.shared_scratch);
    const interval jobs = c.worker.share(results * Plan.chunks);

    INGRAIN_ROLLED
    for (isize turn = 0; turn < jobs.end - jobs.begin; ++turn) {
        // Chunks go from the end, which the step before has left in the cache, to the start, where the next begins.
        const isize at = Plan.chunks > 1 ? jobs.end - 1 - turn : jobs.begin + turn;
        const isize result = at / Plan.chunks, chunk = at % Plan.chunks;
        const job_type job{{std::get<Input>(inputs) + run_start<Plan, Input, true>(result)...},
                           partial + chunk * chunk_size + result * row,
                           width,
                           terms};
        if constexpr (Plan.keeps_last)
            job.reduce_columns(piece_of(terms, chunk, Plan.chunks));
        else
            job.reduce_rows(piece_of(terms, chunk, Plan.chunks));
    }
    c.worker.sync();

    constexpr double option = Call::signature.options.template as<real_attribute>();
    const isize size = Plan.keeps_last ? results * width : results;
    const interval mine = c.worker.share(divide_up(size, lanes));
    INGRAIN_ROLLED
    for (isize at = mine.begin * lanes; at < mine.end * lanes; at += lanes) {
        const isize count = size % lanes == 0 ? lanes : lesser(lanes, size - at);
        auto all = job_type::kept(partial + at, count);
        INGRAIN_ROLLED
        for (isize chunk = 1; chunk < Plan.chunks; ++chunk)
            all = all.with(job_type::kept(partial + chunk * chunk_size + at, count));
        auto outputs =
            Op::finish(all.of, simd::splat<Value>(Plan.keeps_last ? terms : terms * width), simd::splat<Value>(option));
        if constexpr (Op::anchored)
            outputs[0] = outputs[0] + simd::load<Value>(partial + Op::totals * job_type::plane + at, count);
        deliver(c, outputs[0], 0, at, count);
        for_each_index<static_cast<int>(std::tuple_size_v<decltype(outputs)>) - 1>(
            [&]<int Before>() INGRAIN_INLINE_LAMBDA {
                if constexpr (Call::signature.uses(role::output, Before + 1))
                    simd::store(output<Before + 1>(c).data + at, std::get<Before + 1>(outputs), count);
            });
    }
}

} // namespace detail::cpu

template <reduction_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) { return kernel_plan_of(layout_of(s)); }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        [&]<int... Input>(std::integer_sequence<int, Input...> each) INGRAIN_INLINE_LAMBDA {
            detail::cpu::reduce<Op, simd::floats<Arch>, layout_of(Call::signature)>(c, {input<Input>(c).data...}, each);
        }(std::make_integer_sequence<int, Call::signature.count(role::input)>{});
    }

private:
    static constexpr detail::cpu::reduction_plan layout_of(const signature& s) {
        return detail::cpu::plan_reduction<Op>(s.input(), s.output(), detail::cpu::machine_of<simd::floats<Arch>>,
                                               s.operands.begin() + 1, s.count(role::input) - 1);
    }
};

} // namespace ingrain
