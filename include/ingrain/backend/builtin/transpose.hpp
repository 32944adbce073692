/// Transposing matrices of constant extents.
#pragma once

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

/// One strip of a [Rows, Columns] matrix: `length` positions of the longer side, by all of the shorter.
template <simd::value Value, isize Rows, isize Columns, std::copyable Element>
INGRAIN_INLINE void transpose_strip(const Element* source, Element* target, isize length) {
    constexpr bool tall = Rows >= Columns;
    constexpr isize across = tall ? Columns : Rows;
    if constexpr (simd::batch<Value> && std::same_as<Element, float>) {
        if constexpr (2 * across <= simd::lanes<Value> || across == 3) {
            if (length == simd::lanes<Value>)
                return transpose_narrow<Value, static_cast<int>(across), tall>(source, target, tall ? Rows : Columns);
        } else {
            return simd::for_each_vector<Value>(across, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const isize rows = tall ? length : count, columns = tall ? count : length;
                simd::transpose_block<Value>(source + (tall ? at : at * Columns), Columns,
                                             target + (tall ? at * Rows : at), Rows, rows, columns, rows);
            });
        }
    }
    for (isize row = 0; row < (tall ? length : across); ++row)
        for (isize column = 0; column < (tall ? across : length); ++column)
            target[column * Rows + row] = source[row * Columns + column];
}

/// target[m, column, row] = source[m, row, column] for `matrices` of [Rows, Columns], both above 1.
/// Touches nothing outside those extents and does not allocate.
template <simd::value Value, isize Rows, isize Columns, std::copyable Element>
INGRAIN_INLINE void transpose_matrices(const Element* source, Element* target, isize matrices, const worker& self) {
    constexpr bool tall = Rows >= Columns;
    constexpr isize along = tall ? Rows : Columns, strip = simd::batch<Value> ? simd::lanes<Value> : 16;
    constexpr isize strips = divide_up(along, strip);
    const interval jobs = self.share(matrices * strips);
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize start = job / strips * Rows * Columns, at = job % strips * strip;
        const Element* from = source + start + (tall ? at * Columns : at);
        Element* to = target + start + (tall ? at : at * Rows);
        if (along >= strip && (along % strip == 0 || at + strip <= along))
            transpose_strip<Value, Rows, Columns>(from, to, strip);
        else
            transpose_strip<Value, Rows, Columns>(from, to, along % strip);
    }
}

} // namespace ingrain::detail
