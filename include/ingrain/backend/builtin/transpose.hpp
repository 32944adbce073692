/// Transposing matrices.
#pragma once

#include <ingrain/base/plan_handle.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/base/worker.hpp>

namespace ingrain::detail {

/// Picks lanes for one output vector of a matrix with only `count` columns (or rows), which square blocks would mostly
/// waste. Shuffle number `from` brings in the lanes that come from that input vector, and keeps the others.
struct narrow_lanes {
    int width, count, output, from;
    bool few_columns;

    constexpr int operator()(int lane) const {
        const int flat = few_columns ? lane * count + output : output * width + lane;
        const int vector = few_columns ? flat / width : flat % count,
                  position = few_columns ? flat % width : flat / count;
        return vector == from ? width + position : from == 1 && vector == 0 ? position : lane;
    }
};

/// Transposes [lanes, Count] if FewColumns, else [Count, lanes]. `pitch` separates the rows of the side that has Count.
template <simd::batch Value, int Count, bool FewColumns>
INGRAIN_INLINE void transpose_narrow(const float* source, float* target, isize pitch) {
    constexpr int width = simd::lanes<Value>;
    Value in[static_cast<std::size_t>(Count)];
    INGRAIN_UNROLL
    for (int at = 0; at < Count; ++at) in[at] = simd::load<Value>(source + at * (FewColumns ? width : pitch));
    for_each_index<Count>([&]<int Output>() INGRAIN_INLINE_LAMBDA {
        Value out = in[0];
        for_each_index<Count - 1>([&]<int Next>() INGRAIN_INLINE_LAMBDA {
            out = simd::shuffle<narrow_lanes{width, Count, Output, Next + 1, FewColumns}>(out, in[Next + 1]);
        });
        simd::store(target + Output * (FewColumns ? pitch : width), out);
    });
}

struct transposition {
    isize rows = 1;
    isize columns = 1;
    bool tall = rows >= columns;
    isize along = tall ? rows : columns; ///< The longer side.
    isize across = tall ? columns : rows;
};

/// One strip of the matrix: `length` positions of the longer side, by all of the shorter.
template <simd::value Value, bool Tall, handle_of<transposition> Matrix, std::copyable Element>
INGRAIN_INLINE void transpose_strip(Matrix m, const Element* source, Element* target, isize length) {
    const isize across = m->across, rows = m->rows, columns = m->columns;
    if constexpr (simd::batch<Value> && std::same_as<Element, float>) {
        constexpr isize lanes = simd::lanes<Value>, narrow = greater(lanes / 2, 3);
        if (across > narrow)
            return simd::for_each_vector<Value>(across, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const isize down = Tall ? length : count, right = Tall ? count : length;
                simd::transpose_block<Value>(source + (Tall ? at : at * columns), columns,
                                             target + (Tall ? at * rows : at), rows, down, right, down);
            });
        if (length == lanes)
            return with_constant<2, 3, 4, 5, 6, 7, 8>(
                member<&transposition::across>(m), [&]<isize Count>() INGRAIN_INLINE_LAMBDA {
                    if constexpr (Count <= narrow)
                        transpose_narrow<Value, static_cast<int>(Count), Tall>(source, target, m->along);
                });
    }
    for (isize row = 0; row < (Tall ? length : across); ++row)
        for (isize column = 0; column < (Tall ? across : length); ++column)
            target[column * rows + row] = source[row * columns + column];
}

/// target[i, column, row] = source[i, row, column] for so many `matrices`.
/// Touches nothing outside those extents and does not allocate.
template <simd::value Value, handle_of<transposition> Matrix, std::copyable Element>
INGRAIN_INLINE void transpose_matrices(Matrix m, const Element* source, Element* target, isize matrices,
                                       const worker& self) {
    constexpr isize strip = simd::batch<Value> ? simd::lanes<Value> : 16;
    const isize along = m->along, across = m->across, strips = divide_up(along, strip);
    const interval jobs = self.share(matrices * strips);
    with_constant<false, true>(member<&transposition::tall>(m), [&]<bool Tall>() INGRAIN_INLINE_LAMBDA {
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize start = job / strips * along * across, at = job % strips * strip;
            const Element* from = source + start + (Tall ? at * across : at);
            Element* to = target + start + (Tall ? at : at * across);
            if (along >= strip && (along % strip == 0 || at + strip <= along))
                transpose_strip<Value, Tall>(m, from, to, strip);
            else
                transpose_strip<Value, Tall>(m, from, to, along % strip);
        }
    });
}

} // namespace ingrain::detail
