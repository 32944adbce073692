/// Chains of elementwise operations, with broadcasting, in one pass over memory.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>

namespace ingrain {
namespace detail::cpu {

/// A result's axes, merged wherever every operand either follows or repeats along both.
struct merged_axes {
    int rank = 0;
    isize extents[max_rank]{};
    positions follows[max_rank]{}; ///< The operands that vary along each axis.
    isize batch = 0;               ///< The largest batch, if the first extent is a multiple of it.

    constexpr void add(isize extent, positions varying) {
        if (rank > 0 && follows[rank - 1].bits == varying.bits) {
            extents[rank - 1] *= extent;
        } else {
            extents[rank] = extent;
            follows[rank++] = varying;
        }
    }
    constexpr isize extent(int axis, isize samples) const {
        return axis == 0 && batch > 0 ? extents[0] / batch * samples : extents[axis];
    }
    constexpr isize stride(int operand, int axis) const {
        isize product = follows[axis].has(operand) ? 1 : 0;
        for (int inner = axis + 1; inner < rank; ++inner) product *= follows[inner].has(operand) ? extents[inner] : 1;
        return product;
    }
};

constexpr merged_axes merge_axes(const signature& s) {
    const shape& whole = s.operands[s.instructions[0].result].shape;
    merged_axes merged{.batch = whole.batched && whole[0] > 1 ? whole[0] : 0};
    for (int axis = -whole.rank; axis < 0; ++axis) {
        positions varying;
        for (int at = 0; at < s.operands.count; ++at)
            if (s.operands[at].shape.size() == whole.size() || s.operands[at].shape[axis] > 1)
                varying.bits |= positions{at}.bits;
        if (whole[axis] > 1) merged.add(whole[axis], varying);
    }
    if (merged.rank == 0) merged.add(1, {});
    return merged;
}

constexpr bool has_integers(const signature& s) {
    for (const operand_info& operand : s.operands)
        if (operand.element == dtype::integer) return true;
    return false;
}

/// Where an operand's part of a row starts. Rows count over all axes but the last.
template <merged_axes Axes, int Operand, int Axis = Axes.rank - 2> INGRAIN_INLINE isize row_start(isize row) {
    if constexpr (Axis < 0) {
        return 0;
    } else {
        constexpr isize stride = Axes.stride(Operand, Axis), extent = Axes.extents[Axis];
        return (Axis == 0 ? row : row % extent) * stride + row_start<Axes, Operand, Axis - 1>(row / extent);
    }
}

template <simd::value Value, kernel_call Call> INGRAIN_INLINE void map(const Call& c) {
    constexpr merged_axes axes = merge_axes(Call::signature);
    const auto run_row = [&](isize row, isize first, isize size) INGRAIN_INLINE_LAMBDA {
        simd::for_each_vector<Value>(size, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            const auto locate = [=]<int Operand>() INGRAIN_INLINE_LAMBDA {
                constexpr merged_axes own = merge_axes(Call::signature);
                constexpr bool varies = own.follows[own.rank - 1].has(Operand);
                return place{row_start<own, Operand>(row) + (varies ? first + at : 0), !varies};
            };
            run_instructions<-1>(c, Value{}, locate, count);
        });
    };
    if constexpr (axes.rank == 1) {
        constexpr isize unit = memory_alignment; // threads then share no cache line
        const isize size = axes.extent(0, c.samples);
        const interval part = c.worker.share(divide_up(size, unit));
        if (part.size() > 0) run_row(0, part.begin * unit, lesser(size, part.end * unit) - part.begin * unit);
    } else {
        constexpr isize width = axes.extents[axes.rank - 1];
        constexpr isize between =
            Call::signature.operands[Call::signature.instructions[0].result].shape.size() / width / axes.extents[0];
        const interval rows = c.worker.share(axes.extent(0, c.samples) * between);
        for (isize row = rows.begin; row < rows.end; ++row) run_row(row, 0, width);
    }
}

} // namespace detail::cpu

template <elementwise_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        const isize size = s.operands[s.instructions[0].result].shape.size();
        if (detail::cpu::has_integers(s)) return {.name = "scalar map", .cycles = size};
        constexpr isize cost = std::same_as<Op, ops::update> ? 12 : 3;
        return {.name = "map", .cycles = size * cost / simd::lanes<simd::floats<Arch>>, .fusion = fusion::any};
    }
    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        // A double holds every integer exactly.
        detail::cpu::map<std::conditional_t<detail::cpu::has_integers(Call::signature), double, simd::floats<Arch>>>(c);
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) { forward(c); }
};

} // namespace ingrain
