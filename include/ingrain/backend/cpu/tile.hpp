/// The register tile behind every matrix product and convolution, and the rules that size it.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>

namespace ingrain::detail::cpu {

/// A tile's rows are cells of a two-dimensional grid; each row has `vectors` accumulators.
struct tile_shape {
    int height = 1;
    int width = 1;
    int vectors = 1;

    constexpr int rows() const { return height * width; }
};

/// One level of the sum, and how far each operand moves along it.
struct loop {
    isize count = 1;
    isize a = 0;
    isize b = 0;
};

/// How a tile reads its operands. Callers pass constants wherever they can, and inlining folds them into addresses.
struct tile_walk {
    isize a_down = 0;
    isize a_across = 0;
    loop outer;
    loop middle;
    loop inner;
};

struct idle {
    INGRAIN_INLINE void operator()() const {}
};

/// Has the compiler keep no value in a vector register across this point. Before a loop that needs them all, it stops
/// g++ from spilling one of the loop's sums to make room for a constant of the code around it.
INGRAIN_INLINE void vacate_registers() {
#ifdef __x86_64__
    __asm__ volatile(""
                     :
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                       "xmm12", "xmm13", "xmm14", "xmm15");
#endif
}

/// result[y, x, v] = the sum over the three loops of a[y * a_down + x * a_across] * b[v], each operand advancing with
/// the loops. Rows of b are whole vectors. `result` is contiguous, and may be uninitialised unless the sum `continues`
/// it.
/// `meanwhile` is called at every step of the sum.
template <simd::value Value, tile_shape Tile, callable Meanwhile = idle>
INGRAIN_INLINE void multiply_tile(const float* a, const float* b, const tile_walk& walk, float* result,
                                  bool continues = false, const Meanwhile& meanwhile = {}) {
    constexpr isize lanes = simd::lanes<Value>;
    constexpr int rows = Tile.rows(), count = rows * Tile.vectors;
    vacate_registers();
    Value sums[static_cast<std::size_t>(count)];
    INGRAIN_UNROLL
    for (int at = 0; at < count; ++at)
        sums[at] = continues ? simd::load<Value>(result + at * lanes) : simd::splat<Value>(0);

    INGRAIN_ROLLED
    for (isize i = 0; i < walk.outer.count; ++i) {
        INGRAIN_ROLLED
        for (isize j = 0; j < walk.middle.count; ++j) {
            const float* left = a + i * walk.outer.a + j * walk.middle.a;
            const float* right = b + i * walk.outer.b + j * walk.middle.b;
            INGRAIN_ROLLED
            for (isize k = 0; k < walk.inner.count; ++k, left += walk.inner.a) {
                __asm__(
                    ""
                    : "+r"(left)); // or g++ spills sums to carry the values of overlapping windows from step to step
                meanwhile();
                Value columns[static_cast<std::size_t>(Tile.vectors)]; // settled, or g++ loads them again for each row
                INGRAIN_UNROLL
                for (int v = 0; v < Tile.vectors; ++v)
                    columns[v] = simd::settled(simd::load<Value>(right + k * walk.inner.b + v * lanes));
                INGRAIN_UNROLL
                for (int row = 0; row < rows; ++row) {
                    const auto factor =
                        simd::splat<Value>(left[row / Tile.width * walk.a_down + row % Tile.width * walk.a_across]);
                    INGRAIN_UNROLL
                    for (int v = 0; v < Tile.vectors; ++v)
                        sums[row * Tile.vectors + v] = simd::fma(factor, columns[v], sums[row * Tile.vectors + v]);
                }
            }
        }
    }
    INGRAIN_UNROLL
    for (int at = 0; at < count; ++at) simd::store(result + at * lanes, sums[at]);
}

/// Covers rows `down` and columns `across` of a grid with tiles, and calls emit(y, x, sums) once for each cell.
/// A tile that would cross `last_y` or `last_x`, the furthest place where one may start, moves back and repeats cells
/// that it does not emit; so one tile serves every edge. `a` belongs to row `first_y`, column 0.
template <simd::value Value, tile_shape Tile, callable<isize, isize, const float*> Emit, callable Meanwhile = idle>
INGRAIN_INLINE void multiply_grid(const float* a, const float* b, const tile_walk& walk, isize first_y, interval down,
                                  isize last_y, interval across, isize last_x, const Emit& emit,
                                  const Meanwhile& meanwhile = {}) {
    constexpr isize row_size = isize{Tile.vectors} * simd::lanes<Value>;
    alignas(memory_alignment) float sums[static_cast<std::size_t>(Tile.rows() * row_size)];
    INGRAIN_ROLLED
    for (isize y = down.begin; y < down.end; y += Tile.height) {
        const isize top = Tile.height == 1 ? y : lesser(y, last_y),
                    bottom = Tile.height == 1 ? y + 1 : lesser(y + Tile.height, down.end);
        INGRAIN_ROLLED
        for (isize x = across.begin; x < across.end; x += Tile.width) {
            const isize left = Tile.width == 1 ? x : lesser(x, last_x),
                        right = Tile.width == 1 ? x + 1 : lesser(x + Tile.width, across.end);
            multiply_tile<Value, Tile>(a + (top - first_y) * walk.a_down + left * walk.a_across, b, walk, sums, false,
                                       meanwhile);
            INGRAIN_ROLLED
            for (isize row = y; row < bottom; ++row) {
                INGRAIN_ROLLED
                for (isize column = x; column < right; ++column)
                    emit(row, column, sums + ((row - top) * Tile.width + column - left) * row_size);
            }
        }
    }
}

/// The tile that covers a grid in the fewest cycles. One step of a tile is bound by its multiply-adds, its loads or
/// the latency of one accumulator, at two of either a cycle and five cycles of latency: one more than the hardware's,
/// since a stall is never made up for when every accumulator is always busy.
constexpr tile_shape choose_tile(isize height, isize width, int vectors, const machine& m) {
    const auto most = static_cast<int>(lesser((m.registers - vectors - 1) / vectors, 16));
    tile_shape best{1, 1, vectors};
    isize least = -1;
    for (int down = 1; down <= most && down <= height; ++down)
        for (int across = 1; across * down <= most && across <= width; ++across) {
            const int rows = down * across;
            const isize step = 4 * greater(greater(isize{rows} * vectors, rows + vectors), 10) + isize{2} * vectors + 1;
            const isize cost = divide_up(height, down) * divide_up(width, across) * step;
            if (least >= 0 && cost >= least) continue;
            least = cost;
            best = {down, across, vectors};
        }
    return best;
}

/// Panels for a weight with these extents: as wide as the registers allow, and all of one width where they can be.
constexpr packing choose_packing(int outputs, int inputs, int taps, int groups, const machine& m) {
    const isize vectors = divide_up(outputs / groups, m.lanes), widest = m.registers == 32 ? 4 : 2;
    isize panel = divide_up(vectors, divide_up(vectors, widest));
    if (vectors % panel != 0 && vectors % 3 == 0)
        panel = 3;
    else if (vectors % panel != 0 && vectors % 2 == 0)
        panel = 2;
    return {outputs, inputs, taps, groups, static_cast<int>(panel) * m.lanes, m.lanes};
}

/// Calls body.operator()<Columns>() with the number of real outputs in a panel, a constant.
template <packing Order, generic_lambda Body> INGRAIN_INLINE void with_panel_columns(isize index, const Body& body) {
    constexpr int rest = static_cast<int>(Order.group_outputs() % Order.panel);
    constexpr isize whole = Order.group_outputs() / Order.panel;
    if constexpr (rest == 0)
        body.template operator()<Order.panel>();
    else if constexpr (whole == 0)
        body.template operator()<rest>();
    else if (index < whole)
        body.template operator()<Order.panel>();
    else
        body.template operator()<rest>();
}

} // namespace ingrain::detail::cpu
