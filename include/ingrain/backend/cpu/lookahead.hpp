/// Prefetching. A kernel that jumps about within one piece of a tensor defeats the hardware's prefetcher, so while it
/// computes it asks for the next piece, a little at a time and in order.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>

#include <bit>
#include <cstdint>

namespace ingrain::detail::cpu {

/// Whether a tensor of this many floats is unlikely to be in the second-level cache.
constexpr bool is_distant(isize floats) { return floats > 2 * machine::cache_block; }

/// Asks for `Count` elements from `offset` on. They may lie beyond the tensor, for nothing is read.
template <isize Count, simd::detail::element Element>
INGRAIN_INLINE void prefetch(const Element* tensor, isize offset) {
    constexpr isize size = sizeof(Element), bytes = Count * size;
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor) + static_cast<std::uintptr_t>(offset * size);
    INGRAIN_UNROLL
    for (isize at = 0; at < bytes; at += memory_alignment) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(first + static_cast<std::uintptr_t>(at)), 0, 2);
}

/// The same for all that `deliver` will read and write at these elements of the result, if that is distant.
template <isize Count, kernel_call Call> INGRAIN_INLINE void prefetch_result(const Call& c, isize offset) {
    constexpr isize whole = Call::signature.operands[Call::signature.result()].shape.size();
    constexpr traffic flow = traffic_of(Call::signature, Call::signature.result());
    constexpr unsigned touched = flow.loaded.bits | flow.stored.bits;
    if constexpr (is_distant(whole * std::popcount(touched)))
        for_each_index<Call::signature.operands.count>([&]<int At>() INGRAIN_INLINE_LAMBDA {
            if constexpr ((touched >> At & 1U) != 0 && Call::signature.operands[At].shape.size() == whole)
                prefetch<Count>(operand_data<At>(c), offset);
        });
}

/// A place in a tensor that moves on by `Step` floats at each call. A step of 0 does nothing.
template <isize Step> struct lookahead {
    const float* tensor;
    isize offset;

    INGRAIN_INLINE void operator()() {
        prefetch<Step>(tensor, offset);
        offset += Step;
    }
};

/// One function that moves them all on.
template <isize... Steps> INGRAIN_INLINE auto together(lookahead<Steps>&... each) {
    return [&]() INGRAIN_INLINE_LAMBDA { (each(), ...); };
}

/// The step at which `calls` cover a `piece` of a tensor, or 0 if the tensor is near or the piece would not stay so.
constexpr isize lookahead_step(isize tensor, isize piece, isize calls) {
    return is_distant(tensor) && !is_distant(piece) ? divide_up(piece, calls) : 0;
}

} // namespace ingrain::detail::cpu
