/// The default backend: float kernels on xsimd. Sliding windows need NHWC; everything else runs
/// in both layouts.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/base/simd_math.hpp>
#include <ingrain/base/simd_shuffle.hpp>

namespace ingrain {
namespace backend {

/// The architecture is part of the type, so translation units built for different instruction sets link safely.
template <architecture Arch = arch::native> struct cpu {
    static constexpr std::string_view name = "cpu";
    static constexpr bool float_only = true;
    using architecture_type = Arch;
};

} // namespace backend

namespace detail::cpu {

/// All that tile and block sizes depend on.
struct machine {
    int lanes = 1;
    int registers = 16;

    /// Floats of one operand that a kernel keeps in the second-level cache while the other streams past.
    static constexpr isize cache_block = 32 << 10;
    /// Floats this far apart share a set of the first-level cache.
    static constexpr isize cache_way = 1 << 10;
    /// A kernel is cut into at least this many jobs where that costs nothing. It is not the thread count, on which no
    /// result may depend.
    static constexpr isize jobs = 8;
    /// Work below this many cycles is not worth a job of its own.
    static constexpr isize least_job = 8 << 10;

    /// How many jobs work of this size should make.
    static constexpr isize jobs_for(isize cycles) { return bounded(cycles / least_job, 1, jobs); }
};

template <simd::value Value>
inline constexpr machine machine_of{simd::lanes<Value>,
#ifdef __aarch64__
                                    32
#else
                                    simd::lanes<Value> == 16 ? 32 : 16
#endif
};

inline constexpr isize float_bytes = sizeof(float);
/// In a cache line.
inline constexpr isize line_floats = memory_alignment / float_bytes;

/// At least this many floats, in an odd number of cache lines: arrays so far apart do not compete for one cache set.
constexpr isize staggered(isize floats) { return (divide_up(floats, line_floats) | 1) * line_floats; }

} // namespace detail::cpu
} // namespace ingrain
