/// A kernel that jumps about within one piece of a tensor defeats the hardware's prefetcher, so while it computes it
/// asks for the next piece, a little at a time and in order.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>

#include <cstdint>
#include <utility>

namespace ingrain::detail::cpu {

/// Whether a tensor of this many floats is unlikely to be in the second-level cache.
constexpr bool is_distant(isize floats) { return floats > 2 * machine::cache_block; }

INGRAIN_INLINE void prefetch_line(std::uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(performance-no-int-to-ptr)
    __asm__ volatile("" : :); // Or g++ takes this for a function without effect, and drops the calls to it.
}

/// Asks for `count` elements from `offset` on. They may lie beyond the tensor, for nothing is read.
template <simd::detail::element Element, extent Count>
INGRAIN_INLINE void prefetch(const Element* tensor, isize offset, Count count) {
    constexpr isize size = sizeof(Element);
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor) + static_cast<std::uintptr_t>(offset * size);
    const auto line = [first](isize at)
                          INGRAIN_INLINE_LAMBDA { prefetch_line(first + static_cast<std::uintptr_t>(at)); };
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

/// Asks for one cache line at each step, which is in bytes. It costs two instructions, though the step is no constant.
class byte_prefetcher {
public:
    INGRAIN_INLINE byte_prefetcher(const float* tensor, isize offset, isize step)
        : address_(reinterpret_cast<std::uintptr_t>(tensor) + static_cast<std::uintptr_t>(offset)),
          step_(static_cast<std::uintptr_t>(step)) {}

    INGRAIN_INLINE void operator()() { prefetch_line(std::exchange(address_, address_ + step_)); }

private:
    std::uintptr_t address_, step_;
};

/// Deals out some columns of a matrix, a cache line wide each, to micro-kernels that ask for one row at each step. That
/// holds up no multiply-add, as a burst of requests between them would.
class column_prefetcher {
public:
    INGRAIN_INLINE column_prefetcher(const float* matrix, isize offset, isize columns, isize pitch)
        : matrix_(matrix), next_(offset), end_(offset + columns), pitch_(pitch) {}

    INGRAIN_INLINE bool done() const { return next_ >= end_; }
    /// Once it is done, one that stands still.
    INGRAIN_INLINE byte_prefetcher take() {
        if (done()) return {matrix_, 0, 0};
        return {matrix_, std::exchange(next_, next_ + line_floats) * float_bytes, pitch_ * float_bytes};
    }

private:
    const float* matrix_;
    isize next_, end_, pitch_;
};

/// Covers a few blocks, one after the other.
class prefetch_queue {
public:
    /// Unless the matrix is null.
    void add(const float* matrix, isize offset, isize rows, isize columns, isize pitch) {
        if (matrix != nullptr && count_ < most)
            blocks_[count_++] = {matrix, offset, offset + rows * pitch, columns, pitch};
    }

    /// Asks for whole rows, of about eight lines in all.
    INGRAIN_INLINE void operator()() {
        if (at_ == count_) return;
        block& now = blocks_[at_];
        for (isize asked = 0; asked < 8 * line_floats && now.row < now.end; asked += now.columns, now.row += now.pitch)
            prefetch(now.matrix, now.row, now.columns);
        if (now.row >= now.end) ++at_;
    }

private:
    static constexpr int most = 8;
    struct block {
        const float* matrix;
        isize row, end, columns, pitch;
    } blocks_[most]{};
    int at_ = 0, count_ = 0;
};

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
