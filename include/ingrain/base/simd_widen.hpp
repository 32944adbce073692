/// Loads of floats that are stored in fewer bits, or at any address.
#pragma once

#include <ingrain/base/simd_memory.hpp>
#include <ingrain/base/weight_type.hpp>

namespace ingrain::simd {

/// The first `count` lanes from the elements at `source`, exactly; the others are 0.
template <value Value, weight_type Type>
INGRAIN_INLINE Value widen(const std::byte* source, isize count = lanes<Value>) {
    if constexpr (!batch<Value>) {
        return static_cast<Value>(ingrain::detail::widened(Type, source, 0));
    } else {
        using words = detail::plain<std::uint32_t, Value>;
        using floats = detail::plain<float, Value>;
        std::conditional_t<Type == weight_type::float32, floats, detail::plain<std::uint16_t, Value>> stored{};
        std::memcpy(&stored, source, static_cast<std::size_t>(bytes_of(Type, count)));
        if constexpr (Type == weight_type::float32) {
            return Value(stored);
#ifdef __AVX512F__
        } else if constexpr (lanes<Value> == 16) { // g++ 12 would convert each half apart
            if constexpr (Type == weight_type::float16) return _mm512_maskz_cvtph_ps(0xffff, __m256i(stored));
            return Value(floats(words(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(stored))) << 16U));
#endif
#ifdef __F16C__
        } else if constexpr (lanes<Value> == 8 && Type == weight_type::float16) {
            return _mm256_cvtph_ps(__m128i(stored));
#endif
#ifdef __AVX2__
        } else if constexpr (lanes<Value> == 8 && Type == weight_type::bfloat16) {
            return Value(floats(words(_mm256_cvtepu16_epi32(__m128i(stored))) << 16U));
#endif
        } else if constexpr (Type == weight_type::bfloat16) {
            return Value(floats(__builtin_convertvector(stored, words) << 16U));
        } else {
            return Value(ingrain::detail::widen_float16<floats>(__builtin_convertvector(stored, words)));
        }
    }
}

/// One float16, in every lane.
template <value Value> INGRAIN_INLINE Value splat_float16(const std::byte* source) {
#ifdef __F16C__
    if constexpr (lanes<Value> == 8)
        return _mm256_cvtph_ps(_mm_set1_epi16(ingrain::detail::number_at<std::int16_t>(source)));
#endif
    return splat<Value>(ingrain::detail::float16_at(source));
}

} // namespace ingrain::simd
