/// Reductions over any axes. The input is `results` x `terms` runs of `width` contiguous elements. If the last axis is
/// kept, each result is a row of that width; otherwise it is one number.
///
/// for each result, and each chunk of its terms     a job; the shape fixes the chunks
///   fold the terms into partial totals
/// for each vector of results
///   combine the chunks in order, then the epilogue
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/backend/cpu/totals.hpp>

namespace ingrain {
namespace detail::cpu {

struct reduction_plan {
    using nest = loop_nest<tensor_list::capacity>;

    bool keeps_last = false;
    batched_count width;
    batched_count results;
    batched_count terms;
    nest result_starts;
    nest term_starts;
    positions varies;    ///< The inputs that do along a run.
    positions streams;   ///< Those that are distant, and whose terms follow each other.
    bool hoists = false; ///< Whether input 1 lies as input 0 does, and all later ones are the same for a run of terms.
    isize rows = 1; ///< The terms that are taken at a time if the last axis is kept, so that memory is read in order.
    isize chunks = 1;
    isize plane = 0;  ///< Floats, for one partial total of all results.
    isize planes = 1; ///< In each chunk: one for each total, and one for anchors.
    double option = 0;
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {keeps_last ? "reduce columns" : "reduce rows", chunks * planes * plane * float_bytes, 0, cycles,
                fusion::flat};
    }
};

/// `to` and the `others` broadcast to `from`.
template <reduction_operation Op>
constexpr reduction_plan plan_reduction(const shape& from, const shape& to, const machine& m,
                                        const operand_info* others = nullptr, int other_count = 0) {
    constexpr int result = tensor_list::capacity; // Among the operands of the axes, which start with the inputs.
    merged_axes axes{.batch = from.batched && from[0] > 1 ? from[0] : 0};
    for (int axis = -from.rank; axis < 0; ++axis) {
        if (from[axis] == 1) continue;
        positions varying;
        varying.bits = to[axis] > 1 ? 1U | 1U << result : 1U;
        for (int at = 0; at < other_count; ++at) varying.bits |= others[at].shape[axis] > 1 ? 2U << at : 0;
        axes.add(from[axis], varying);
    }
    if (axes.rank == 0) axes.add(1, {0});

    reduction_plan plan;
    const int last = axes.rank - 1;
    isize results = 1, terms = 1;
    for (int axis = last - 1; axis >= 0; --axis) {
        const bool kept = axes.follows[axis].has(result);
        (kept ? results : terms) *= axes.extents[axis];
        (kept ? plan.result_starts : plan.term_starts).enclose(axes.extents[axis], other_count + 1, [&](int input) {
            return axes.stride(input, axis);
        });
    }
    const isize width = axes.extents[last];
    const bool keeps_first = axes.follows[0].has(result);
    plan.keeps_last = axes.follows[last].has(result);
    plan.width = {width, last == 0 ? axes.batch : 0};
    plan.results = {results, last > 0 && keeps_first ? axes.batch : 0};
    plan.terms = {terms, last > 0 && !keeps_first ? axes.batch : 0};
    plan.varies = axes.follows[last];
    if (last > 0 && is_distant(from.size())) plan.streams.bits = plan.varies.bits & axes.follows[last - 1].bits;
    plan.hoists = !Op::anchored && other_count > 1 && last > 0 && plan.varies.has(1) &&
                  axes.follows[last - 1].bits == positions{0, 1}.bits;
    plan.rows = bounded(2048 / width, 16, 128);
    plan.cycles = from.size() * (1 + Op::totals) / m.lanes;
    if (results < machine::jobs) plan.chunks = bounded(terms / 64, 1, machine::jobs_for(plan.cycles));
    plan.plane = round_up(results * (plan.keeps_last ? width : 1), line_floats);
    plan.planes = Op::totals + (Op::anchored ? 1 : 0);
    return plan;
}

/// The elements behind one result, and one chunk's partial totals for it.
template <reduction_operation Op, simd::value Value, handle_of<reduction_plan> Plan, int... Input>
struct reduction_job {
    using sums = totals<Op, Value>;
    using pointers = std::array<const float*, sizeof...(Input)>;

    Plan plan;
    pointers inputs;
    float* partial;
    isize width;
    isize terms;

    INGRAIN_INLINE pointers runs_of(isize term) const {
        return {std::get<Input>(inputs) + offset_in(member<&reduction_plan::term_starts>(plan), Input, term)...};
    }

    /// Of the run so many `further` along the innermost loop of terms.
    template <int At>
    INGRAIN_INLINE Value element(const pointers& runs, isize further, isize column, isize count) const {
        const float* const run = std::get<At>(runs) + further * plan->term_starts.strides[0][At];
        return At == 0 || plan->varies.has(At) ? simd::load<Value>(run + column, count) : simd::splat<Value>(*run);
    }

    INGRAIN_INLINE sums terms_at(const pointers& runs, isize further, isize column, isize count,
                                 [[maybe_unused]] Value anchor) const {
        return {Op::terms(Op::anchored && Input == 0 ? element<Input>(runs, further, column, count) - anchor
                                                     : element<Input>(runs, further, column, count)...)};
    }

    /// The terms of so many rows, for one vector of columns.
    template <bool Hoists>
    INGRAIN_INLINE sums fold_rows(const pointers& runs, isize rows, isize column, isize count, Value anchor) const {
        const isize ahead = (width + column) * plan->rows;
        if constexpr (Hoists) {
            const Value same[] = {element<Input>(runs, 0, column, count)...};
            const isize step = plan->term_starts.strides[0][0];
            const bool streams = plan->streams.has(0);
            return sums::fold(rows, [&](isize at) INGRAIN_INLINE_LAMBDA {
                if (streams) {
                    prefetch(runs[0], ahead + at * simd::lanes<Value>, fixed<1>);
                    prefetch(runs[1], ahead + at * simd::lanes<Value>, fixed<1>);
                }
                return sums{Op::terms(Input < 2 ? simd::load<Value>(std::get<Input>(runs) + at * step + column, count)
                                                : same[Input]...)};
            });
        } else {
            return sums::fold(rows, [&](isize at) INGRAIN_INLINE_LAMBDA {
                ((plan->streams.has(Input) ? prefetch(std::get<Input>(runs), ahead + at * simd::lanes<Value>, fixed<1>)
                                           : void()),
                 ...);
                return terms_at(runs, at, column, count, anchor);
            });
        }
    }

    INGRAIN_INLINE void keep(const sums& all, isize column, isize count) const {
        INGRAIN_UNROLL
        for (std::size_t kind = 0; kind < Op::totals; ++kind)
            simd::store(partial + static_cast<isize>(kind) * plan->plane + column, all.of[kind], count);
    }

    INGRAIN_INLINE static sums kept(const float* place, isize plane, isize count) {
        return sums::from([=](std::size_t kind) INGRAIN_INLINE_LAMBDA {
            return simd::load<Value>(place + static_cast<isize>(kind) * plane, count);
        });
    }

    /// An anchor is the mean of four spread-out rows.
    INGRAIN_INLINE void reduce_columns(interval part) const {
        float* const anchors = partial + Op::totals * plan->plane;
        simd::for_each_vector<Value>(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
            keep(sums::none(), column, count);
            if constexpr (Op::anchored) {
                const auto row = [&](isize eighths) INGRAIN_INLINE_LAMBDA {
                    return element<0>(runs_of(terms * eighths / 8), 0, column, count);
                };
                simd::store(anchors + column, ((row(1) + row(3)) + (row(5) + row(7))) * simd::splat<Value>(0.25),
                            count);
            }
        });
        const reduction_plan::nest& loops = plan->term_starts;
        INGRAIN_ROLLED
        for (isize first = part.begin, rows = 0; first < part.end; first += rows) {
            rows = lesser(plan->rows, part.end - first);
            if (loops.inner_loops > 0) rows = lesser(rows, loops.extents[0] - first % loops.extents[0]);
            const pointers runs = runs_of(first);
            simd::for_each_vector<Value>(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                const Value anchor = Op::anchored ? simd::load<Value>(anchors + column, count) : simd::splat<Value>(0);
                with_constant<false, true>(
                    member<&reduction_plan::hoists>(plan), [&]<bool Hoists>() INGRAIN_INLINE_LAMBDA {
                        if constexpr (!Hoists || sizeof...(Input) > 2) {
                            const sums more = fold_rows<Hoists>(runs, rows, column, count, anchor);
                            keep(kept(partial + column, plan->plane, count).with(more), column, count);
                        }
                    });
            });
        }
    }

    /// An anchor is the mean of the middle run.
    INGRAIN_INLINE void reduce_rows(interval part) const {
        Value anchor = simd::splat<Value>(0);
        if constexpr (Op::anchored) {
            using plain = totals<ops::sum, Value>;
            const pointers runs = runs_of(terms / 2);
            const plain middle = plain::fold_run(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                return plain{{element<0>(runs, 0, column, count)}};
            });
            anchor = middle.of[0] / simd::splat<Value>(width);
            simd::store(partial + Op::totals * plan->plane, anchor, 1);
        }
        sums all = sums::none();
        INGRAIN_ROLLED
        for (isize term = part.begin; term < part.end; ++term) {
            const pointers runs = runs_of(term);
            all = all.with(sums::fold_run(width, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                return terms_at(runs, 0, column, count, anchor);
            }));
        }
        keep(all, 0, 1);
    }
};

/// Gives the epilogue the first output of a reduction, and stores the others.
template <reduction_operation Op, simd::value Value, int... Input> struct reduce {
    using value = Value;

    template <kernel_call Call, handle_of<reduction_plan> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out,
                                   std::array<const float*, sizeof...(Input)> inputs) {
        using job_type = reduction_job<Op, Value, Plan, Input...>;
        constexpr isize lanes = simd::lanes<Value>;
        const isize width = plan->width(c.samples), results = plan->results(c.samples), terms = plan->terms(c.samples);
        const isize chunks = plan->chunks, plane = plan->plane, chunk_size = plan->planes * plane;
        auto* const partial = static_cast<float*>(c.shared_scratch);

        const interval jobs = c.worker.share(results * chunks);
        with_constant<false, true>(
            member<&reduction_plan::keeps_last>(plan), [&]<bool Columns>() INGRAIN_INLINE_LAMBDA {
                INGRAIN_ROLLED
                for (isize turn = 0; turn < jobs.end - jobs.begin; ++turn) {
                    // Chunks go from the end, which the step before has left in the cache, to the start, where the next
                    // begins.
                    const isize at = chunks > 1 ? jobs.end - 1 - turn : jobs.begin + turn;
                    const isize result = chunks > 1 ? at / chunks : at, chunk = at - result * chunks;
                    const job_type job{plan,
                                       {std::get<Input>(inputs) +
                                        offset_in(member<&reduction_plan::result_starts>(plan), Input, result)...},
                                       partial + chunk * chunk_size + result * (Columns ? width : 1),
                                       width,
                                       terms};
                    const interval part = chunks > 1 ? piece_of(terms, chunk, chunks) : interval{0, terms};
                    if constexpr (Columns)
                        job.reduce_columns(part);
                    else
                        job.reduce_rows(part);
                }
            });
        c.worker.sync();

        const isize size = plan->keeps_last ? results * width : results;
        const interval mine = c.worker.share(divide_up(size, lanes));
        INGRAIN_ROLLED
        for (isize at = mine.begin * lanes; at < mine.end * lanes; at += lanes) {
            const isize count = size % lanes == 0 ? lanes : lesser(lanes, size - at);
            auto all = job_type::kept(partial + at, plane, count);
            INGRAIN_ROLLED
            for (isize chunk = 1; chunk < chunks; ++chunk)
                all = all.with(job_type::kept(partial + chunk * chunk_size + at, plane, count));
            auto outputs = Op::finish(all.of, simd::splat<Value>(plan->keeps_last ? terms : terms * width),
                                      simd::splat<Value>(plan->option));
            if constexpr (Op::anchored)
                outputs[0] = outputs[0] + simd::load<Value>(partial + Op::totals * plane + at, count);
            out(outputs[0], 0, at, count);
            for_each_index<static_cast<int>(std::tuple_size_v<decltype(outputs)>) - 1>(
                [&]<int Before>() INGRAIN_INLINE_LAMBDA {
                    if (float* const other = output<Before + 1, float>(c).data; other != nullptr)
                        simd::store(other + at, std::get<Before + 1>(outputs), count);
                });
        }
    }
};

template <reduction_operation Op, simd::value Value> struct reduction_kernels {
    static constexpr reduction_plan prepare(const signature& s) {
        reduction_plan made =
            plan_reduction<Op>(s.input(), s.output(), machine_of<Value>, s.operands.begin() + 1, Op::inputs - 1);
        made.option = s.options.as<real_attribute>();
        return made;
    }
    static constexpr kernel_plan plan(const signature& s) { return prepare(s).summary(); }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        [&]<int... Input>(std::integer_sequence<int, Input...>) INGRAIN_INLINE_LAMBDA {
            drive<reduce<Op, Value, Input...>>(c, prepared<prepare>(c), std::array{input<Input>(c).data...});
        }(std::make_integer_sequence<int, Op::inputs>{});
    }
};

} // namespace detail::cpu

template <reduction_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> : detail::cpu::reduction_kernels<Op, simd::floats<Arch>> {};

} // namespace ingrain
