/// Moving values between lanes, through the compiler's generic shuffle: xsimd 8 has no transpose, and its zips mean
/// different things on different architectures.
#pragma once

#include <ingrain/base/callable.hpp>
#include <ingrain/base/list.hpp>
#include <ingrain/base/simd_memory.hpp>

#include <utility>

namespace ingrain::simd {

/// Lane i of the result is lane Source(i) of a and b laid end to end.
template <auto Source, batch Value> INGRAIN_INLINE Value shuffle(Value a, Value b) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) INGRAIN_INLINE_LAMBDA {
        return Value(__builtin_shufflevector(a.data, b.data, Source(Lane)...));
    }(std::make_integer_sequence<int, lanes<Value>>{});
}

namespace detail {

/// Lane i takes from lane i ^ distance.
struct partner {
    int distance;
    constexpr int operator()(int lane) const { return lane ^ distance; }
};

/// One round of a transpose: rows `distance` apart exchange blocks of that many lanes.
struct exchange {
    int width, distance;
    bool second;
    constexpr int operator()(int lane) const {
        const bool odd_block = (lane & distance) != 0;
        return odd_block ? width + (second ? lane : lane - distance) : (second ? lane + distance : lane);
    }
};

} // namespace detail

/// `combine` over all lanes, as a tree; the result is in every lane.
template <value Value, ingrain::detail::callable<Value, Value> Combine, int Distance = lanes<Value> / 2>
INGRAIN_INLINE Value across(Value x, Combine combine) {
    if constexpr (Distance == 0)
        return x;
    else
        return across<Value, Combine, Distance / 2>(combine(x, simd::shuffle<detail::partner{Distance}>(x, x)),
                                                    combine);
}

/// x in the first `count` lanes and `other` in the rest.
template <value Value> INGRAIN_INLINE Value first_lanes(Value x, isize count, Value other) {
    static constexpr float positions[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static_assert(lanes<Value> <= 16, "vectors of more than 16 floats are not supported");
    if (count == lanes<Value>) return x;
    return simd::select(load<Value>(positions) < splat<Value>(count), x, other);
}

/// Transposes a square of lanes<Value> rows in place.
template <value Value, int Distance = lanes<Value> / 2> INGRAIN_INLINE void transpose(Value* rows) {
    if constexpr (Distance > 0) {
        INGRAIN_UNROLL
        for (int row = 0; row < lanes<Value>; ++row) {
            if ((row & Distance) != 0) continue;
            const Value a = rows[row], b = rows[row + Distance];
            rows[row] = simd::shuffle<detail::exchange{lanes<Value>, Distance, false}>(a, b);
            rows[row + Distance] = simd::shuffle<detail::exchange{lanes<Value>, Distance, true}>(a, b);
        }
        simd::transpose<Value, Distance / 2>(rows);
    }
}

/// target[column, row] = source[row, column] for at most lanes<Value> rows and columns. Each target row gets
/// `written` elements, zeros beyond `rows`.
template <value Value, detail::element Element>
INGRAIN_INLINE void transpose_block(const Element* source, isize source_pitch, Element* target, isize target_pitch,
                                    isize rows, isize columns, isize written) {
    Value block[static_cast<std::size_t>(lanes<Value>)];
    INGRAIN_UNROLL
    for (int row = 0; row < lanes<Value>; ++row)
        block[row] = row < rows ? load<Value>(source + row * source_pitch, columns) : splat<Value>(0);
    simd::transpose(block);
    INGRAIN_UNROLL
    for (int column = 0; column < lanes<Value>; ++column)
        if (column < columns) store(target + column * target_pitch, block[column], written);
}

/// The same for any number of rows and columns. `written` is `rows`, or that rounded up to whole vectors.
template <value Value, detail::element Element>
INGRAIN_INLINE void transpose_matrix(const Element* source, isize source_pitch, Element* target, isize target_pitch,
                                     isize rows, isize columns, isize written) {
    constexpr isize side = lanes<Value>;
    const auto part = [](isize size, isize first) INGRAIN_INLINE_LAMBDA {
        return size % side == 0 || first + side <= size ? side : size % side;
    };
    INGRAIN_ROLLED
    for (isize row = 0; row < rows; row += side) {
        INGRAIN_ROLLED
        for (isize column = 0; column < columns; column += side)
            transpose_block<Value>(source + row * source_pitch + column, source_pitch,
                                   target + column * target_pitch + row, target_pitch, part(rows, row),
                                   part(columns, column), part(written, row));
    }
}

} // namespace ingrain::simd
