/// Chains of elementwise operations, with broadcasting, in one pass over memory.
#pragma once

#include <ingrain/backend/cpu/interpreter.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>

namespace ingrain {
namespace detail::cpu {

/// The result as rows. If every operand is a scalar or has the result's size, there is one row.
struct map_plan {
    bool one_row = true;
    batched_count width;
    batched_count rows;
    positions varies; ///< The operands that do along a row.
    loop_nest<max_operands> row_starts;
};

constexpr map_plan plan_map(const signature& s) {
    const shape& whole = s.operands[s.instructions[0].result].shape;
    merged_axes merged{.batch = whole.batched && whole[0] > 1 ? whole[0] : 0};
    for (int axis = -whole.rank; axis < 0; ++axis) {
        positions varying;
        for (int at = 0; at < s.operands.count; ++at)
            if (s.operands[at].shape.size() == whole.size() || s.operands[at].shape[axis] > 1)
                varying.bits |= positions{at}.bits;
        if (whole[axis] > 1) merged.add(whole[axis], varying);
    }
    if (merged.rank == 0) merged.add(1, positions::all());

    const int last = merged.rank - 1;
    const isize width = merged.extents[last];
    map_plan plan{last == 0,
                  {width, last == 0 ? merged.batch : 0},
                  {whole.size() / width, last == 0 ? 0 : merged.batch},
                  merged.follows[last],
                  {}};
    for (int axis = last - 1; axis >= 0; --axis)
        plan.row_starts.enclose(merged.extents[axis], s.operands.count,
                                [&](int at) { return merged.stride(at, axis); });
    return plan;
}

/// Calls body(rows, columns) with this thread's share of the result.
template <kernel_call Call, handle_of<map_plan> Plan, callable<interval, interval> Body>
INGRAIN_INLINE void with_share(const Call& c, Plan plan, const Body& body) {
    constexpr isize unit = memory_alignment; // threads then share no cache line
    const isize width = plan->width(c.samples);
    const interval part = c.worker.share(plan->one_row ? divide_up(width, unit) : plan->rows(c.samples));
    if (part.size() <= 0) return;
    body(plan->one_row ? interval{0, 1} : part,
         plan->one_row ? interval{part.begin * unit, lesser(width, part.end * unit)} : interval{0, width});
}

/// A vector at a time, through all instructions.
template <simd::value Value, constant_call Call, handle_of<map_plan> Plan>
INGRAIN_INLINE void map(const Call& c, Plan plan) {
    with_share(c, plan, [&](interval rows, interval columns) INGRAIN_INLINE_LAMBDA {
        for (isize row = rows.begin; row < rows.end; ++row)
            simd::for_each_vector<Value>(columns.size(), [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const auto locate = [=]<int Operand>() INGRAIN_INLINE_LAMBDA {
                    constexpr bool varies =
                        Plan::source::value.varies.has(Operand) && !Call::signature.operands[Operand].is_literal;
                    const isize start = offset_in(member<&map_plan::row_starts>(plan), Operand, row);
                    return place{start + (varies ? columns.begin + at : 0), !varies};
                };
                run_instructions<-1>(c, Value{}, locate, count);
            });
    });
}

/// An instruction at a time, over a block: some short rows of the innermost loop, or a piece of a long one.
template <simd::value Value> INGRAIN_NOINLINE void map(const runtime_call<float>& c, const map_plan* plan) {
    using table = interpreter<Value>;
    constexpr isize lanes = simd::lanes<Value>, most = table::capacity * lanes;
    const loop_nest<max_operands>& nest = plan->row_starts;
    table instructions(c);
    with_share(c, plan, [&](interval rows, interval columns) {
        const isize vectors = lesser(divide_up(columns.size(), lanes), table::capacity);
        const isize block_rows = lesser(table::capacity / vectors, rows.size());
        // For an operand that varies along the rows alone, down them alone, and both ways.
        typename table::template per_vector<std::int32_t> offsets[3];
        for (std::size_t at = 0, row = 0; row < static_cast<std::size_t>(block_rows); ++row)
            for (isize column = 0; column < vectors * lanes; column += lanes, ++at) {
                offsets[0][at] = static_cast<std::int32_t>(column);
                offsets[1][at] = static_cast<std::int32_t>(row);
                offsets[2][at] = static_cast<std::int32_t>(static_cast<isize>(row) * plan->width.each + column);
            }
        const isize rest = columns.size() % lanes, last_vectors = divide_up((columns.size() - 1) % most + 1, lanes);
        auto counts = table::whole;
        for (isize row = 1; rest != 0 && row <= block_rows; ++row)
            counts[static_cast<std::size_t>(row * last_vectors - 1)] = static_cast<std::uint8_t>(rest);

        const auto run = [&](isize row, isize height, isize column, bool last) {
            const auto locate = [&](int at) {
                const bool along = plan->varies.has(at), down = nest.strides[0][at] != 0;
                const isize start = offset_in(&nest, at, row) + (along ? column : 0);
                if (!along) return block_place{start, down ? offsets[1].data() : table::constant, true};
                if (block_rows == 1 || (down && rest == 0 && columns.size() == plan->width.each))
                    return block_place{start, table::consecutive, false};
                return block_place{start, offsets[down ? 2 : 0].data(), false, !down};
            };
            instructions.run(height * (last ? last_vectors : vectors), last && rest != 0 ? counts.data() : nullptr,
                             locate);
        };
        for (isize row = rows.begin, end = row, height = 0; row < rows.end; row += height) {
            const bool starts_loop = row == end;
            if (starts_loop)
                end = nest.inner_loops > 0 ? lesser(rows.end, round_up(row + 1, nest.extents[0])) : rows.end;
            height = lesser(block_rows, end - row);
            if (!starts_loop && height == block_rows && columns.size() <= most && instructions.staged_nothing()) {
                instructions.run_on(height * vectors, [&](int at) { return height * nest.strides[0][at]; });
                continue;
            }
            for (isize column = columns.begin; column < columns.end; column += most)
                if (const bool last = column + most >= columns.end;
                    column > columns.begin && !last && instructions.staged_nothing())
                    instructions.run_on(vectors, [](int /*at*/) { return table::capacity * simd::lanes<Value>; });
                else
                    run(row, height, column, last);
        }
    });
}

/// A double holds every integer exactly, so a node that has any computes on those.
template <simd::value Value> struct map_kernels {
    static constexpr map_plan prepare(const signature& s) { return plan_map(s); }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        if constexpr (constant_call<Call>)
            map<std::conditional_t<has_integers(Call::signature), double, Value>>(c, prepared<prepare>(c));
        else
            has_integers(c.signature) ? map<double>(c, prepared<prepare>(c)) : map<Value>(c, prepared<prepare>(c));
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) { forward(c); }

    /// For the run-time executor: ops::update under an optimizer's rule.
    template <copyable Rule, int Slots> static instruction_function compile_update() {
        return &update_block<Rule, Slots, Value>;
    }
};

} // namespace detail::cpu

template <elementwise_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> : detail::cpu::map_kernels<simd::floats<Arch>> {
    static constexpr kernel_plan plan(const signature& s) {
        const isize size = s.operands[s.instructions[0].result].shape.size();
        if (detail::has_integers(s)) return {.name = "scalar map", .cycles = size};
        constexpr isize cost = std::same_as<Op, ops::update> ? 12 : 3;
        return {.name = "map", .cycles = size * cost / simd::lanes<simd::floats<Arch>>, .fusion = fusion::any};
    }

    /// For the run-time executor: this operation as one of a node's instructions.
    static detail::instruction_function compile(const detail::instruction& step, bool on_integers) {
        detail::instruction_function code = nullptr;
        detail::with_form<Op>(step, [&]<int GradientOf, int Arguments>() {
            code = on_integers ? &detail::cpu::evaluate_block<Op, GradientOf, Arguments, double>
                               : &detail::cpu::evaluate_block<Op, GradientOf, Arguments, simd::floats<Arch>>;
        });
        return code;
    }
};

} // namespace ingrain
