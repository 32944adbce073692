/// The types in which a frozen weight may be stored.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace ingrain {

/// Those from q8_0 on are ggml's: blocks of small integers with their scales. Blocks run along the last axis, whose
/// length must be a whole number of them.
// NOLINTNEXTLINE(performance-enum-size): attributes are made of ints
enum class weight_type : int { float32, bfloat16, float16, q8_0, q4_0, q4_1, q5_0, q5_1, q4_k, q5_k, q6_k };

/// How a product with a stored weight is made. `integer` lets a backend round both operands to 16 bits with scales.
// NOLINTNEXTLINE(performance-enum-size): likewise
enum class product_arithmetic : int { float32, integer };

/// The elements of one block, which is 1 for a type of floats.
constexpr isize block_size_of(weight_type type) {
    return type < weight_type::q8_0 ? 1 : type < weight_type::q4_k ? 32 : 256;
}

/// Of `count` elements, which are a whole number of blocks.
constexpr isize bytes_of(weight_type type, isize count) {
    switch (type) {
    case weight_type::float32: return count * 4;
    case weight_type::bfloat16:
    case weight_type::float16: return count * 2;
    case weight_type::q8_0: return count / 32 * 34;
    case weight_type::q4_0: return count / 32 * 18;
    case weight_type::q4_1: return count / 32 * 20;
    case weight_type::q5_0: return count / 32 * 22;
    case weight_type::q5_1: return count / 32 * 24;
    case weight_type::q4_k: return count / 256 * 144;
    case weight_type::q5_k: return count / 256 * 176;
    case weight_type::q6_k: return count / 256 * 210;
    }
    return 0;
}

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

/// At any address.
template <std::copyable Number> INGRAIN_INLINE Number number_at(const std::byte* place) {
    Number number{};
    std::memcpy(&number, place, sizeof number);
    return number;
}

/// The processors' own conversions do not flush denormals either.
INGRAIN_INLINE float float16_at(const std::byte* place) {
#ifdef __F16C__
    return _cvtsh_ss(number_at<std::uint16_t>(place));
#elif defined(__aarch64__)
    __fp16 half;
    std::memcpy(&half, place, sizeof half);
    return static_cast<float>(half);
#else
    return widen_float16<float>(std::uint32_t{number_at<std::uint16_t>(place)});
#endif
}

/// Where the parts of a block start, in bytes. An element is scale * (code - zero), plus an offset if it has one.
///
/// | Type | Parts, in order                                       | Elements that share a scale |
/// | q8_0 | scale, signed bytes                                   | 32                          |
/// | q4_0 | scale, nibbles                                        | 32                          |
/// | q4_1 | scale, offset, nibbles                                | 32                          |
/// | q5_0 | scale, fifth bits, nibbles                            | 32                          |
/// | q5_1 | scale, offset, fifth bits, nibbles                    | 32                          |
/// | q4_k | scale, -offset, 6-bit factors of both, nibbles        | 32                          |
/// | q5_k | as q4_k, with fifth bits before the nibbles           | 32                          |
/// | q6_k | nibbles, pairs of top bits, signed factors, scale     | 16                          |
///
/// Scales and offsets are float16. A product of scale, factor and code has at most 24 bits and is never denormal, so
/// neither a fused multiply-add nor flushing to zero changes an element.
struct block_layout {
    isize codes = 0;
    isize top_bits = 0; ///< 0 if there are none.
    int zero = 0;
    bool has_offset = false;
};

constexpr block_layout block_layout_of(weight_type type) {
    switch (type) {
    case weight_type::q4_0: return {.codes = 2, .zero = 8};
    case weight_type::q4_1: return {.codes = 4, .has_offset = true};
    case weight_type::q5_0: return {.codes = 6, .top_bits = 2, .zero = 16};
    case weight_type::q5_1: return {.codes = 8, .top_bits = 4, .has_offset = true};
    case weight_type::q4_k: return {.codes = 16, .has_offset = true};
    case weight_type::q5_k: return {.codes = 48, .top_bits = 16, .has_offset = true};
    case weight_type::q6_k: return {.codes = 0, .top_bits = 128, .zero = 32};
    default: return {.codes = 2};
    }
}

/// code - zero, of one element of a block.
INGRAIN_INLINE int code_in(weight_type type, const std::byte* block, isize at) {
    const block_layout parts = block_layout_of(type);
    const auto bits = [block](isize byte, isize shift, int mask) {
        return std::to_integer<int>(block[byte]) >> shift & mask;
    };
    if (type == weight_type::q8_0) return number_at<std::int8_t>(block + parts.codes + at);
    if (type == weight_type::q6_k)
        return bits(at / 128 * 64 + at % 64, at / 64 % 2 * 4, 15) +
               16 * bits(parts.top_bits + at / 128 * 32 + at % 32, at / 32 % 4 * 2, 3) - parts.zero;
    if (block_size_of(type) == 256)
        return bits(parts.codes + at / 64 * 32 + at % 32, at / 32 % 2 * 4, 15) +
               (parts.top_bits == 0 ? 0 : 16 * bits(parts.top_bits + at % 32, at / 32, 1));
    return bits(parts.codes + at % 16, at / 16 * 4, 15) +
           (parts.top_bits == 0 ? 0 : 16 * bits(parts.top_bits + at / 8, at % 8, 1)) - parts.zero;
}

struct block_scale {
    float scale = 0;
    float offset = 0;
};

/// Those of one element of a block.
INGRAIN_INLINE block_scale scale_in(weight_type type, const std::byte* block, isize at) {
    if (type == weight_type::q6_k)
        return {float16_at(block + 208) * static_cast<float>(number_at<std::int8_t>(block + 192 + at / 16))};
    if (block_size_of(type) == 32)
        return {float16_at(block), block_layout_of(type).has_offset ? float16_at(block + 2) : 0};
    // Of each kind, four factors fill the low bits of four bytes. The other four have a nibble each, and the bits left.
    const auto factor = [block, group = at / 32](isize kind) {
        const int own = std::to_integer<int>(block[4 + 4 * kind + group % 4]);
        if (group < 4) return static_cast<float>(own & 63);
        return static_cast<float>((std::to_integer<int>(block[8 + group]) >> 4 * kind & 15) + 16 * (own >> 6));
    };
    return {float16_at(block) * factor(0), -(float16_at(block + 2) * factor(1))};
}

/// One of the elements that are stored from `start` on, at any address.
INGRAIN_INLINE float widened(weight_type type, const std::byte* start, isize index) {
    if (type == weight_type::float32) return number_at<float>(start + 4 * index);
    if (type == weight_type::float16) return float16_at(start + 2 * index);
    if (type == weight_type::bfloat16)
        return std::bit_cast<float>(std::uint32_t{number_at<std::uint16_t>(start + 2 * index)} << 16U);
    const isize at = index % block_size_of(type);
    const std::byte* const block = start + bytes_of(type, index - at);
    const auto [scale, offset] = scale_in(type, block, at);
    const float scaled = scale * static_cast<float>(code_in(type, block, at));
    return block_layout_of(type).has_offset ? scaled + offset : scaled;
}

} // namespace detail
} // namespace ingrain
