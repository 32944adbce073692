/// A kernel that jumps about within one piece of a tensor defeats the hardware's prefetcher, so while it computes it
/// asks for the next piece, a little at a time and in order.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>

#include <cstdint>

namespace ingrain::detail::cpu {

/// Whether a tensor of this many floats is unlikely to be in the second-level cache.
constexpr bool is_distant(isize floats) { return floats > 2 * machine::cache_block; }

/// Asks for `count` elements from `offset` on. They may lie beyond the tensor, for nothing is read.
template <simd::detail::element Element, extent Count>
INGRAIN_INLINE void prefetch(const Element* tensor, isize offset, Count count) {
    constexpr isize size = sizeof(Element);
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor) + static_cast<std::uintptr_t>(offset * size);
    const auto line = [first](isize at) INGRAIN_INLINE_LAMBDA { // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(first + static_cast<std::uintptr_t>(at)), 0, 2);
        __asm__ volatile("" : :); // Or g++ takes this for a function without effect, and drops the calls to it.
    };
    if constexpr (std::is_class_v<Count>) {
        INGRAIN_UNROLL
        for (isize at = 0; at < Count::value * size; at += memory_alignment) line(at);
    } else {
        for (isize at = 0; at < count * size; at += memory_alignment) line(at);
    }
}

template <isize Count> inline constexpr std::integral_constant<isize, Count> fixed{};

/// Is called at each step of some work.
template <class Ahead>
concept prefetching = requires(Ahead& ahead) { ahead(); };

struct no_prefetch {
    INGRAIN_INLINE void operator()() const {}
};

/// A place in a tensor that moves on by `step` floats at a time. A step of 0 does nothing.
template <extent Step> struct prefetcher {
    const float* tensor;
    isize offset;
    Step step;

    INGRAIN_INLINE void operator()() {
        prefetch(tensor, offset, step);
        offset += step;
    }
};
template <extent Step> prefetcher(const float*, isize, Step) -> prefetcher<Step>;

template <prefetching First, prefetching Second> struct prefetch_both {
    First first;
    Second second;

    INGRAIN_INLINE void operator()() {
        first();
        second();
    }
};
template <prefetching First, prefetching Second> prefetch_both(First, Second) -> prefetch_both<First, Second>;

/// The step at which `calls` cover a `piece` of a tensor, or 0 if the tensor is near or the piece would not stay so.
constexpr isize prefetch_step(isize tensor, isize piece, isize calls) {
    return is_distant(tensor) && !is_distant(piece) ? divide_up(piece, calls) : 0;
}

} // namespace ingrain::detail::cpu
