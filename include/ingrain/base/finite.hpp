/// Tests for NaN and infinity. They read bits, so they still work under a user's -ffast-math.
#pragma once

#include <ingrain/base/simd.hpp>

#include <bit>
#include <cstdint>

namespace ingrain::detail {

constexpr bool is_finite(double value) { return (std::bit_cast<std::uint64_t>(value) >> 52U & 0x7ffU) != 0x7ffU; }
constexpr bool is_finite(float value) { return (std::bit_cast<std::uint32_t>(value) >> 23U & 0xffU) != 0xffU; }

#ifndef XSIMD_NO_SUPPORTED_ARCHITECTURE
/// In every lane.
template <simd::batch Value> INGRAIN_INLINE bool is_finite(Value x) {
    const Value difference = simd::settled(x - simd::settled(x)); // 0 or NaN
#ifdef __AVX__
    if constexpr (simd::lanes<Value> == 8)
        return _mm256_testz_si256(_mm256_castps_si256(difference), _mm256_castps_si256(difference)) != 0;
#endif
    using bits = xsimd::batch<std::int32_t, typename Value::arch_type>;
    return xsimd::all(bits(std::bit_cast<typename bits::register_type>(difference.data)) == bits(0));
}
#endif

} // namespace ingrain::detail
