/// Walking several tensors that broadcast against each other.
#pragma once

#include <ingrain/backend/call.hpp>

namespace ingrain::detail::cpu {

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
    constexpr isize stride(int operand, int axis) const {
        isize product = follows[axis].has(operand) ? 1 : 0;
        for (int inner = axis + 1; inner < rank; ++inner) product *= follows[inner].has(operand) ? extents[inner] : 1;
        return product;
    }
};

/// A count that may grow with the samples of a call.
struct batched_count {
    isize each = 1;
    bool batched = false;

    constexpr batched_count() = default;
    /// `batch` is 0, or the samples that `most` is for.
    constexpr batched_count(isize most, isize batch) : each(batch > 0 ? most / batch : most), batched(batch > 0) {}
    INGRAIN_INLINE constexpr isize operator()(isize samples) const { return batched ? each * samples : each; }
};

/// Nested loops that are counted through by one index, and how far each of some operands moves along them.
template <int Operands> struct loop_nest {
    int inner_loops = 0; ///< All but the outermost, whose extent is never needed.
    bool empty = true;
    isize extents[max_rank]{1}; ///< From the innermost.
    std::int32_t strides[max_rank][static_cast<std::size_t>(Operands)]{};

    /// Adds a loop around the others. stride_of(operand) is asked of the first `operands`.
    template <callable<int> Stride> constexpr void enclose(isize extent, int operands, const Stride& stride_of) {
        if (!std::exchange(empty, false)) ++inner_loops;
        extents[inner_loops] = extent;
        for (int at = 0; at < operands; ++at) strides[inner_loops][at] = static_cast<std::int32_t>(stride_of(at));
    }
};

/// Where an operand is at this index of a loop_nest.
template <plan_handle Nest> INGRAIN_INLINE isize offset_in(Nest nest, int operand, isize index) {
    isize offset = 0;
    for_each_below(member<&std::remove_cvref_t<decltype(*nest)>::inner_loops>(nest),
                   [&](int loop) INGRAIN_INLINE_LAMBDA {
                       offset += index % nest->extents[loop] * nest->strides[loop][operand];
                       index /= nest->extents[loop];
                   });
    return offset + index * nest->strides[nest->inner_loops][operand];
}

} // namespace ingrain::detail::cpu
