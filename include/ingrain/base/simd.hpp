/// One vocabulary for xsimd batches and plain numbers, the same from xsimd 8 to 14. Code written in it serves every
/// vector width, one lane included.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <xsimd/xsimd.hpp>

#include <cmath>
#include <concepts>

namespace ingrain {

namespace arch {

/// One lane wide.
struct scalar {};

/// The widest instruction set that this translation unit is compiled for.
#ifdef XSIMD_NO_SUPPORTED_ARCHITECTURE
using native = scalar;
#else
using native = xsimd::default_arch;
#endif

} // namespace arch

/// arch::scalar or an xsimd architecture tag.
template <class Arch>
concept architecture = std::same_as<Arch, arch::scalar> || requires { Arch::alignment(); };

namespace simd {

template <class Value>
concept batch = requires { typename Value::arch_type; };

/// A float, a double, or a batch of floats.
template <class Value>
concept value = std::floating_point<Value> || batch<Value>;

namespace detail {

template <architecture Arch> struct widest {
#ifndef XSIMD_NO_SUPPORTED_ARCHITECTURE
    using type = xsimd::batch<float, Arch>;
#endif
};
template <> struct widest<arch::scalar> {
    using type = float;
};

} // namespace detail

/// As many floats as one register of Arch holds.
template <architecture Arch> using floats = typename detail::widest<Arch>::type;

template <value Value> inline constexpr int lanes = batch<Value> ? static_cast<int>(sizeof(Value) / sizeof(float)) : 1;

/// `number` in every lane.
template <value Value> INGRAIN_INLINE Value splat(auto number) {
    if constexpr (batch<Value>)
        return Value(static_cast<float>(number));
    else
        return static_cast<Value>(number);
}
template <value Value> INGRAIN_INLINE Value like(Value /*model*/, double number) { return splat<Value>(number); }
template <value Value> INGRAIN_INLINE Value zero_like(Value /*model*/) { return splat<Value>(0); }
template <value Value> INGRAIN_INLINE Value one_like(Value /*model*/) { return splat<Value>(1); }

template <value Value> INGRAIN_INLINE Value select(auto condition, Value yes, Value no) {
#ifndef XSIMD_NO_SUPPORTED_ARCHITECTURE
    if constexpr (batch<Value>)
        return xsimd::select(condition, yes, no);
    else
#endif
        return condition ? yes : no;
}

/// a * b + c, rounded once wherever the hardware can.
template <value Value> INGRAIN_INLINE Value fma(Value a, Value b, Value c) {
    if constexpr (!batch<Value>) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
        return std::fma(a, b, c);
#else
        return a * b + c;
#endif
#ifdef __AVX512F__
    } else if constexpr (lanes<Value> == 16) { // xsimd 8 multiplies and then adds here
        return _mm512_fmadd_ps(a, b, c);
#endif
    } else {
        return xsimd::fma(a, b, c);
    }
}

/// True in the lanes that hold a NaN.
template <value Value> INGRAIN_INLINE auto is_nan(Value x) {
    if constexpr (batch<Value>)
        return !(x == x); // NOLINT(misc-redundant-expression): xsimd 8's != is ordered
    else
        return std::isnan(x);
}

/// The larger and the smaller; a NaN in `x` comes through. That is what x86 does in one instruction, which g++ misses.
/// For AVX-512 without a mask, g++ 12 warns about its own header.
template <value Value> INGRAIN_INLINE Value max(Value x, Value bound) {
#ifdef __AVX512F__
    if constexpr (lanes<Value> == 16) return _mm512_maskz_max_ps(0xffff, bound, x);
#endif
#ifdef __AVX__
    if constexpr (lanes<Value> == 8) return _mm256_max_ps(bound, x);
#endif
    return simd::select(x < bound, bound, x);
}
template <value Value> INGRAIN_INLINE Value min(Value x, Value bound) {
#ifdef __AVX512F__
    if constexpr (lanes<Value> == 16) return _mm512_maskz_min_ps(0xffff, bound, x);
#endif
#ifdef __AVX__
    if constexpr (lanes<Value> == 8) return _mm256_min_ps(bound, x);
#endif
    return simd::select(bound < x, bound, x);
}

template <value Value> INGRAIN_INLINE Value abs(Value x) {
    if constexpr (batch<Value>)
        return xsimd::abs(x);
    else
        return std::abs(x);
}
template <value Value> INGRAIN_INLINE Value sqrt(Value x) {
#ifdef __AVX512F__
    // The unmasked form, which xsimd uses, makes g++ 12 warn of an uninitialised value.
    if constexpr (lanes<Value> == 16)
        return _mm512_maskz_sqrt_ps(0xffff, x);
    else
#endif
        if constexpr (batch<Value>)
        return xsimd::sqrt(x);
    else
        return std::sqrt(x);
}

/// Returns x, rounded: the compiler cannot contract the multiply that made it with an add that uses it. Fused
/// operations pass their results through this, so they give the same bits as when each runs alone.
template <value Value> INGRAIN_INLINE Value settled(Value x) {
#if defined(__SSE2__)
#define INGRAIN_REGISTER_CLASS "+v"
#elif defined(__aarch64__)
#define INGRAIN_REGISTER_CLASS "+w"
#else
#define INGRAIN_REGISTER_CLASS "+m"
#endif
    if constexpr (batch<Value>)
        __asm__("" : INGRAIN_REGISTER_CLASS(x.data));
    else
        __asm__("" : INGRAIN_REGISTER_CLASS(x));
#undef INGRAIN_REGISTER_CLASS
    return x;
}

} // namespace simd
} // namespace ingrain
