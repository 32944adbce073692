/// Loads and stores of whole and partial vectors. A partial one touches its `count` elements and nothing beyond.
#pragma once

#include <ingrain/base/callable.hpp>
#include <ingrain/base/simd.hpp>

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace ingrain::simd {
namespace detail {

template <class Element>
concept element = std::is_arithmetic_v<Element>;

/// A batch is converted from and to three types only.
template <class Element, class Value>
concept element_for = element<Element> && (!batch<Value> || std::same_as<Element, float> ||
                                           std::same_as<Element, std::int32_t> || std::same_as<Element, std::uint8_t>);

/// A conversion that is defined for every value: integers saturate, and NaN becomes 0.
template <element To, std::floating_point From> INGRAIN_INLINE To narrow(From x) {
    if constexpr (std::floating_point<To>) {
        return static_cast<To>(x);
    } else {
        using limits = std::numeric_limits<To>;
        if (x >= static_cast<From>(limits::max())) return limits::max();
        if (x <= static_cast<From>(limits::min())) return limits::min();
        return std::isnan(x) ? To{} : static_cast<To>(x);
    }
}

#ifdef __AVX512F__
INGRAIN_INLINE __mmask16 first_of_16(isize count) { return static_cast<__mmask16>((1U << count) - 1); }
#endif
#ifdef __AVX__
INGRAIN_INLINE __m256i first_of_8(isize count) {
    const __m256 positions = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_castps_si256(_mm256_cmp_ps(positions, _mm256_set1_ps(static_cast<float>(count)), _CMP_LT_OQ));
}
#endif

/// The compiler's own vector type, which converts between element types in a few instructions on every target.
template <element Element, int Lanes> struct plain_vector {
    // NOLINTNEXTLINE(modernize-use-using): g++ drops the attribute from an alias of a dependent type
    typedef Element type __attribute__((vector_size(sizeof(Element) * Lanes)));
};
template <element Element, batch Value> using plain = typename plain_vector<Element, lanes<Value>>::type;

} // namespace detail

/// Whether x is stored as an Element without saturating. Only 32-bit integers are in doubt.
template <detail::element Element, value Value> INGRAIN_INLINE bool fits([[maybe_unused]] Value x) {
    if constexpr (std::same_as<Element, std::int32_t> && std::same_as<Value, double>)
        return -0x1p31 - 1 < x && x < 0x1p31;
    else
        return true;
}

/// The first `count` lanes from `source`, converted; the others are 0.
template <value Value, detail::element_for<Value> Element>
INGRAIN_INLINE Value load(const Element* source, isize count = lanes<Value>) {
    if constexpr (!batch<Value>) {
        return static_cast<Value>(*source);
    } else {
        if constexpr (std::same_as<Element, float>) {
            if (count == lanes<Value>) return Value::load_unaligned(source);
#ifdef __AVX512F__
            if constexpr (lanes<Value> == 16) return _mm512_maskz_loadu_ps(detail::first_of_16(count), source);
#endif
#ifdef __AVX__
            if constexpr (lanes<Value> == 8) return _mm256_maskload_ps(source, detail::first_of_8(count));
#endif
        }
        detail::plain<Element, Value> part{};
        std::memcpy(&part, source, static_cast<std::size_t>(count) * sizeof(Element));
        if constexpr (std::same_as<Element, float>) return Value(part);
#ifdef __AVX512F__
        else if constexpr (sizeof(part) == 16 && lanes<Value> == 16) // g++ 12 would widen these lane by lane
            return _mm512_maskz_cvtepi32_ps(0xffff, _mm512_maskz_cvtepu8_epi32(0xffff, __m128i(part)));
#endif
#ifdef __AVX2__
        else if constexpr (sizeof(part) == 8 && lanes<Value> == 8)
            return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_set_epi64x(0, std::bit_cast<std::int64_t>(part))));
#endif
        else
            return Value(__builtin_convertvector(__builtin_convertvector(part, detail::plain<std::int32_t, Value>),
                                                 detail::plain<float, Value>));
    }
}

/// Writes the first `count` lanes. A batch stored as integers must hold values that fit them.
template <value Value, detail::element_for<Value> Element>
INGRAIN_INLINE void store(Element* target, Value x, isize count = lanes<Value>) {
    if constexpr (!batch<Value>) {
        *target = detail::narrow<Element>(x);
    } else if constexpr (std::same_as<Element, float>) {
        if (count == lanes<Value>) return x.store_unaligned(target);
#ifdef __AVX512F__
        if constexpr (lanes<Value> == 16) return _mm512_mask_storeu_ps(target, detail::first_of_16(count), x);
#endif
#ifdef __AVX__
        if constexpr (lanes<Value> == 8) return _mm256_maskstore_ps(target, detail::first_of_8(count), x);
#endif
        std::memcpy(target, &x.data, static_cast<std::size_t>(count) * sizeof(float));
    } else {
        const auto whole = __builtin_convertvector(x.data, detail::plain<std::int32_t, Value>);
#ifdef __AVX512F__
        if constexpr (sizeof(Element) == 1 && lanes<Value> == 16)
            return _mm512_mask_cvtepi32_storeu_epi8(target, detail::first_of_16(count), __m512i(whole));
#endif
#ifdef __AVX2__
        if constexpr (sizeof(Element) == 1 && lanes<Value> == 8) {
            const __m128i halves =
                _mm_packs_epi32(_mm256_castsi256_si128(__m256i(whole)), _mm256_extracti128_si256(__m256i(whole), 1));
            const __m128i bytes = _mm_packus_epi16(halves, halves);
            std::memcpy(target, &bytes, static_cast<std::size_t>(count));
            return;
        }
#endif
        const auto part = __builtin_convertvector(whole, detail::plain<Element, Value>);
        std::memcpy(target, &part, static_cast<std::size_t>(count) * sizeof(Element));
    }
}

/// Calls body(first, count) over [0, size): whole vectors, then what is left.
template <value Value, ingrain::detail::callable<isize, isize> Body>
INGRAIN_INLINE void for_each_vector(isize size, const Body& body) {
    const isize whole = size - size % lanes<Value>;
    for (isize first = 0; first < whole; first += lanes<Value>) body(first, isize{lanes<Value>});
    if (whole < size) body(whole, size % lanes<Value>);
}

template <value Value> INGRAIN_INLINE void copy(const float* source, float* target, isize size) {
    for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
        store(target + at, load<Value>(source + at, count), count);
    });
}

template <value Value, std::integral Element>
INGRAIN_INLINE void copy(const Element* source, Element* target, isize size) {
    std::memcpy(target, source, static_cast<std::size_t>(size) * sizeof(Element));
}

template <value Value> INGRAIN_INLINE void add_to(const float* source, float* target, isize size) {
    for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
        store(target + at, load<Value>(target + at, count) + load<Value>(source + at, count), count);
    });
}

template <value Value> INGRAIN_INLINE void fill(float* target, isize size, float number = 0) {
    // Hidden from the optimiser, which would otherwise call memset for a handful of vectors.
    const Value filler = settled(splat<Value>(number));
    for_each_vector<Value>(size,
                           [=](isize at, isize count) INGRAIN_INLINE_LAMBDA { store(target + at, filler, count); });
}

} // namespace ingrain::simd
