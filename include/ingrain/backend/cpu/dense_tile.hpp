/// The micro-kernels of large products without a window. They are called, under either executor: a call is nothing
/// against a deep sum, and all layers share them.
#pragma once

#include <ingrain/backend/cpu/sweep.hpp>
#include <ingrain/backend/cpu/tile.hpp>

namespace ingrain::detail::cpu {

/// The rows of a tile whose sums fill three quarters of the registers.
constexpr isize tall_rows(isize vectors, const machine& m) { return m.registers * 3 / 4 / vectors; }
/// Of the tile that takes the last rows.
constexpr isize short_rows(isize tall) { return divide_up(2 * tall, 3); }

/// The height of the next tile, when this many rows are left. Two short tiles are faster than a tall and a short one.
INGRAIN_INLINE constexpr isize next_height(isize left, isize tall) {
    const isize low = short_rows(tall);
    return left <= low || (left > tall && left <= 2 * low) ? low : tall;
}

/// The fewest vectors in a panel that these tiles serve. They also serve one more, and any narrower last panel.
constexpr isize least_dense_vectors(const machine& m) { return m.registers == 32 ? 3 : 2; }

/// Whether a convolution is a plain product with these panels, and has enough arithmetic for each number that it reads.
/// With fewer rows the weight is what streams, and the kernels for any window are faster.
constexpr bool is_large_product(const convolution_shape& s, const panel_layout& panels, const machine& m) {
    constexpr isize least_side = 64, least_rows = 128;
    return m.lanes > 1 && s.pointwise() && s.groups == 1 && panels.width >= least_dense_vectors(m) * m.lanes &&
           lesser(s.in.channels, s.out.channels) >= least_side && s.in.samples * s.in.pixels() >= least_rows;
}

/// sums[Rows, Vectors] = a[Rows, depth] * b[depth, Vectors]. Element (row, step) of a is a[row * pitch + step], or with
/// `Turned` a[step * pitch + row].
template <simd::value Value, int Rows, int Vectors, bool Turned, prefetching Ahead>
INGRAIN_NOINLINE void dense_tile(const float* a, isize pitch, const float* b, isize depth, float* sums, Ahead ahead) {
    const loop sum{depth, Turned ? pitch : 1, isize{Vectors} * simd::lanes<Value>};
    const auto offset_of = [pitch](int row) INGRAIN_INLINE_LAMBDA { return Turned ? row : row * pitch; };
    multiply_tile<Value, Rows, Vectors>(a, b, {0, 0, {}, {}, sum}, offset_of, sums, false, ahead);
}

/// Calls the dense_tile of this height, for a panel of `columns` among full ones of `width`.
template <simd::value Value, bool Turned, extent Width, extent Columns, prefetching Ahead>
INGRAIN_INLINE void multiply_dense_tile(Width width, Columns columns, isize height, const float* a, isize pitch,
                                        const float* b, isize depth, float* sums, Ahead ahead) {
    constexpr isize lanes = simd::lanes<Value>, least = least_dense_vectors(machine_of<Value>) * lanes;
    with_constant<least, least + lanes>(width, [&]<isize Full>() INGRAIN_INLINE_LAMBDA {
        with_constant<lanes, 2 * lanes, 3 * lanes, 4 * lanes>(
            padded<Value>(columns), [&]<isize Own>() INGRAIN_INLINE_LAMBDA {
                constexpr int tall = tall_rows(Full / simd::lanes<Value>, machine_of<Value>), low = short_rows(tall);
                constexpr int vectors = Own / simd::lanes<Value>;
                if constexpr (Own <= Full)
                    (height == tall ? dense_tile<Value, tall, vectors, Turned, Ahead>
                                    : dense_tile<Value, low, vectors, Turned, Ahead>)(a, pitch, b, depth, sums, ahead);
            });
    });
}

} // namespace ingrain::detail::cpu
