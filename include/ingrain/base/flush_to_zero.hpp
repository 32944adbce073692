/// Denormal numbers cost some processors a hundred cycles each, and decaying optimizer state produces many.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <cstdint>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace ingrain::detail {

/// Makes this thread treat denormals as zero until the end of the scope.
class flush_to_zero {
public:
    flush_to_zero() : saved_(read()) { write(saved_ | flush_bits); }
    ~flush_to_zero() { write(saved_); }
    flush_to_zero(const flush_to_zero&) = delete;
    flush_to_zero& operator=(const flush_to_zero&) = delete;

private:
#ifdef __SSE2__
    using control = unsigned;
    static constexpr control flush_bits = 0x8040; // MXCSR: flush to zero, denormals are zero
    static control read() { return _mm_getcsr(); }
    static void write(control bits) { _mm_setcsr(bits); }
#elif defined(__aarch64__)
    using control = std::uint64_t;
    static constexpr control flush_bits = 1U << 24U; // FPCR.FZ
    static control read() {
        control bits = 0;
        __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
        return bits;
    }
    static void write(control bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits)); }
#elif defined(__arm__) && defined(__ARM_FP)
    using control = std::uint32_t;
    static constexpr control flush_bits = 1U << 24U; // FPSCR.FZ
    static control read() {
        control bits = 0;
        __asm__ volatile("vmrs %0, fpscr" : "=r"(bits));
        return bits;
    }
    static void write(control bits) { __asm__ volatile("vmsr fpscr, %0" : : "r"(bits) : "cc"); }
#else
    using control = unsigned;
    static constexpr control flush_bits = 0;
    static control read() { return 0; }
    static void write(control /*bits*/) {}
#endif

    control saved_;
};

} // namespace ingrain::detail
