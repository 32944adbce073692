/// Products of a number and a vector that round alike wherever they are inlined.
#pragma once

#include <ingrain/base/simd.hpp>

namespace ingrain::detail {

template <simd::value Value, std::floating_point Scalar> INGRAIN_INLINE Value scaled(Scalar factor, Value x) {
    return simd::settled(simd::splat<Value>(factor) * x);
}
template <simd::value Value, std::floating_point Scalar>
INGRAIN_INLINE Value add_scaled(Value base, Scalar factor, Value x) {
    return simd::fma(simd::splat<Value>(factor), x, base);
}

} // namespace ingrain::detail
