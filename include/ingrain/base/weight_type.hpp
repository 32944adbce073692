/// The types in which a frozen weight may be stored.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ingrain {

// NOLINTNEXTLINE(performance-enum-size): attributes are made of ints
enum class weight_type : int { float32, bfloat16, float16 };

/// Of one element.
constexpr isize bytes_of(weight_type type) { return type == weight_type::float32 ? 4 : 2; }

namespace detail {

/// IEEE 754's binary16, in the low half of a std::uint32_t or of each lane of a vector. No step has a denormal operand,
/// so it is exact while those are flushed to zero.
template <std::copyable Floats, std::copyable Words> INGRAIN_INLINE Floats widen_float16(Words bits) {
    constexpr std::uint32_t one = 1U << 23U, all = 31 * one, rebias = 112 * one;
    const Words size = (bits & 0x7fffU) << 13U, exponent = size & all;
    const auto tiny = __builtin_bit_cast(Words, __builtin_bit_cast(Floats, size + rebias + one) - 0x1p-14F);
    const Words usual = exponent == all ? size + 2 * rebias : size + rebias;
    return __builtin_bit_cast(Floats, (exponent == 0U ? tiny : usual) | (bits & 0x8000U) << 16U);
}

/// The element at any address.
INGRAIN_INLINE float widened(weight_type type, const std::byte* element) {
    if (type == weight_type::float32) {
        float value = 0;
        std::memcpy(&value, element, sizeof value);
        return value;
    }
    std::uint16_t half = 0;
    std::memcpy(&half, element, sizeof half);
    const std::uint32_t bits = half;
    return type == weight_type::float16 ? widen_float16<float>(bits) : std::bit_cast<float>(bits << 16U);
}

} // namespace detail
} // namespace ingrain
