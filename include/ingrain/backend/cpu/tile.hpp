/// The micro-kernel behind every matrix product and convolution: a tile of sums in registers.
#pragma once

#include <ingrain/backend/cpu/panels.hpp>
#include <ingrain/backend/cpu/prefetch.hpp>

#include <array>

namespace ingrain::detail::cpu {

/// A tile's rows are cells of a two-dimensional grid; each row has `vectors` accumulators.
struct tile_shape {
    int height = 1;
    int width = 1;
    int vectors = 1;

    constexpr int rows() const { return height * width; }
};

inline constexpr int most_tile_rows = 16, most_tile_vectors = 4;

/// As many as leave a register for each vector of b, and one for a.
constexpr int most_rows(int vectors, const machine& m) {
    return static_cast<int>(lesser((m.registers - vectors - 1) / vectors, most_tile_rows));
}

/// The tile that covers a grid in the fewest cycles. One step of a tile is bound by its multiply-adds, its loads or
/// the latency of one accumulator, at two of either a cycle and five cycles of latency: one more than the hardware's,
/// since a stall is never made up for when every accumulator is always busy.
constexpr tile_shape choose_tile(isize height, isize width, int vectors, const machine& m) {
    const int most = most_rows(vectors, m);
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

/// One level of the sum, and how far each operand moves along it.
struct loop {
    isize count = 1;
    isize a = 0;
    isize b = 0;
};

/// How a tile reads its operands. Where these are constants, inlining folds them into addresses.
struct tile_walk {
    isize a_down = 0;
    isize a_across = 0;
    loop outer;
    loop middle;
    loop inner;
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
#ifdef __AVX512F__
    __asm__ volatile(""
                     :
                     :
                     : "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",
                       "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31");
#endif
}

/// result[row, v] = the sum over the three loops of a[offset_of(row)] * b[v], each operand advancing with the loops.
/// Rows of b are whole vectors. `result` is contiguous, and may be uninitialised unless the sum `continues` it.
/// With `Steps` above 1, a is contiguous along the inner loop, whose count is a multiple of it.
template <simd::value Value, int Rows, int Vectors, int Steps = 1, callable<int> Offset, prefetching Ahead>
INGRAIN_INLINE void multiply_tile(const float* a, const float* b, const tile_walk& walk, const Offset& offset_of,
                                  float* result, bool continues, Ahead& ahead) {
    constexpr isize lanes = simd::lanes<Value>;
    constexpr int count = Rows * Vectors;
    vacate_registers();
    Value sums[static_cast<std::size_t>(count)];
    INGRAIN_UNROLL
    for (int at = 0; at < count; ++at) sums[at] = simd::splat<Value>(0);
    if (continues) {
        INGRAIN_UNROLL
        for (int at = 0; at < count; ++at) sums[at] = simd::load<Value>(result + at * lanes);
    }

    INGRAIN_ROLLED
    for (isize i = 0; i < walk.outer.count; ++i) {
        INGRAIN_ROLLED
        for (isize j = 0; j < walk.middle.count; ++j) {
            const float* left = a + i * walk.outer.a + j * walk.middle.a;
            const float* right = b + i * walk.outer.b + j * walk.middle.b;
            INGRAIN_ROLLED
            for (isize k = 0; k < walk.inner.count; k += Steps, left += Steps * walk.inner.a) {
                // Or g++ spills sums to carry the values of overlapping windows from step to step.
                __asm__("" : "+r"(left));
                Value columns[static_cast<std::size_t>(Steps * Vectors)]; // settled, or g++ loads them for each row
                INGRAIN_UNROLL
                for (int at = 0; at < Steps * Vectors; ++at) {
                    if (at % Vectors == 0) ahead();
                    columns[at] = simd::settled(
                        simd::load<Value>(right + (k + at / Vectors) * walk.inner.b + at % Vectors * lanes));
                }
                INGRAIN_UNROLL
                for (int row = 0; row < Rows; ++row) {
                    const float* factors = left + offset_of(row);
                    if constexpr (Steps > 1) __asm__("" : "+r"(factors)); // An indexed operand costs a cycle more.
                    INGRAIN_UNROLL
                    for (int at = 0; at < Steps * Vectors; ++at) {
                        Value& sum = sums[row * Vectors + at % Vectors];
                        sum = simd::fma(simd::splat<Value>(factors[at / Vectors]), columns[at], sum);
                    }
                }
            }
        }
    }
    INGRAIN_UNROLL
    for (int at = 0; at < count; ++at) simd::store(result + at * lanes, sums[at]);
}

/// The micro-kernel of a constant plan. It prefetches at every step of its sum.
template <simd::value Value, int Height, int Width, int Vectors> struct inlined_tile {
    static constexpr isize height = Height, width = Width, row_floats = isize{Vectors} * simd::lanes<Value>;
    static constexpr isize most_floats = height * width * row_floats;

    tile_walk walk;

    template <prefetching Ahead>
    INGRAIN_INLINE void operator()(const float* a, const float* b, float* result, bool continues, Ahead& ahead) const {
        const auto offset_of = [&](int row) INGRAIN_INLINE_LAMBDA {
            return row / Width * walk.a_down + row % Width * walk.a_across;
        };
        multiply_tile<Value, Height * Width, Vectors>(a, b, walk, offset_of, result, continues, ahead);
    }
};

/// The micro-kernel of a run-time plan, from a table of all that fit the registers. It does not prefetch: that takes
/// registers from its offsets, and costs more than it saves.
template <simd::value Value> struct called_tile {
    static constexpr isize most_floats = isize{machine_of<Value>.registers} * simd::lanes<Value>;

    isize height, width, row_floats;
    tile_walk walk;

    INGRAIN_INLINE called_tile(const tile_shape& shape, isize columns, const tile_walk& given)
        : height(shape.height), width(shape.width), row_floats(padded<Value>(columns)), walk(given) {
        bool adjacent = true;
        for (isize y = 0, row = 0; y < height; ++y)
            for (isize x = 0; x < width; ++x, ++row) {
                offsets_[row] = y * walk.a_down + x * walk.a_across;
                adjacent = adjacent && offsets_[row] == row;
            }
        const bool contiguous = walk.inner.a == 1 && walk.inner.count % unrolled_steps == 0;
        code_ = find(height * width, row_floats / simd::lanes<Value>,
                     adjacent     ? reading::adjacent_rows
                     : contiguous ? reading::contiguous_steps
                                  : reading::any);
    }

    template <prefetching Ahead>
    INGRAIN_INLINE void operator()(const float* a, const float* b, float* result, bool continues,
                                   Ahead& /*ahead*/) const {
        code_(*this, a, b, result, continues);
    }

private:
    /// A tile of many rows has no registers for their offsets, and little time to load them.
    enum class reading : std::uint8_t { any, adjacent_rows, contiguous_steps };
    static constexpr int unrolled_steps = 4;

    using function = void (*)(const called_tile&, const float*, const float*, float*, bool);

    template <int Rows, int Vectors, reading Reading>
    INGRAIN_NOINLINE static void multiply(const called_tile& tile, const float* a, const float* b, float* result,
                                          bool continues) {
        no_prefetch ahead;
        const auto offset_of = [&](int row) INGRAIN_INLINE_LAMBDA {
            return Reading == reading::adjacent_rows ? row : tile.offsets_[row];
        };
        multiply_tile<Value, Rows, Vectors, Reading == reading::contiguous_steps ? unrolled_steps : 1>(
            a, b, tile.walk, offset_of, result, continues, ahead);
    }

    static function find(isize rows, isize vectors, reading how) {
        constexpr int shapes = most_tile_rows * most_tile_vectors;
        static constexpr auto table = [] {
            constexpr machine m = machine_of<Value>;
            std::array<function, std::size_t{3} * shapes> all{};
            for_each_index<3 * shapes>([&]<int At>() {
                constexpr int own_rows = At % most_tile_rows + 1, own_vectors = At % shapes / most_tile_rows + 1;
                constexpr auto own = static_cast<reading>(At / shapes);
                constexpr bool pays =
                    own_rows >= 10 && m.registers == 32 && (own == reading::adjacent_rows || own_vectors == 1);
                if constexpr (own != reading::any && !pays)
                    all[At] = all[At % shapes];
                else if constexpr (own_rows <= most_rows(own_vectors, m) && own_vectors <= (m.registers == 32 ? 4 : 3))
                    all[At] = &multiply<own_rows, own_vectors, own>;
            });
            return all;
        }();
        return table[static_cast<std::size_t>(static_cast<isize>(how) * shapes + (vectors - 1) * most_tile_rows + rows -
                                              1)];
    }

    function code_;
    isize offsets_[most_tile_rows];
};

template <class Tile>
concept micro_kernel = requires { Tile::most_floats; };

/// For one panel of this many columns.
template <simd::value Value, handle_of<tile_shape> Shape, extent Columns>
INGRAIN_INLINE auto make_micro_kernel([[maybe_unused]] Shape shape, [[maybe_unused]] Columns columns,
                                      const tile_walk& walk) {
    if constexpr (constant_handle<Shape>)
        return inlined_tile<Value, Shape::source::value.height, Shape::source::value.width,
                            static_cast<int>(divide_up(Columns::value, simd::lanes<Value>))>{walk};
    else
        return called_tile<Value>(*shape, columns, walk);
}

/// Covers rows `down` and columns `across` of a grid with tiles, and calls emit(y, x, sums) once for each cell.
/// A tile that would cross `last_y` or `last_x`, the furthest place where one may start, moves back and repeats cells
/// that it does not emit; so one tile serves every edge. `a` belongs to row `first_y`, column 0.
template <micro_kernel Tile, callable<isize, isize, const float*> Emit, prefetching Ahead = no_prefetch>
INGRAIN_INLINE void multiply_grid(const Tile& tile, const float* a, const float* b, isize first_y, interval down,
                                  isize last_y, interval across, isize last_x, const Emit& emit, Ahead&& ahead = {}) {
    alignas(memory_alignment) float sums[static_cast<std::size_t>(Tile::most_floats)];
    const isize height = tile.height, width = tile.width, row_floats = tile.row_floats;
    INGRAIN_ROLLED
    for (isize y = down.begin; y < down.end; y += height) {
        const isize top = height == 1 ? y : lesser(y, last_y),
                    bottom = height == 1 ? y + 1 : lesser(y + height, down.end);
        INGRAIN_ROLLED
        for (isize x = across.begin; x < across.end; x += width) {
            const isize left = width == 1 ? x : lesser(x, last_x),
                        right = width == 1 ? x + 1 : lesser(x + width, across.end);
            tile(a + (top - first_y) * tile.walk.a_down + left * tile.walk.a_across, b, sums, false, ahead);
            INGRAIN_ROLLED
            for (isize row = y; row < bottom; ++row) {
                INGRAIN_ROLLED
                for (isize column = x; column < right; ++column)
                    emit(row, column, sums + ((row - top) * width + column - left) * row_floats);
            }
        }
    }
}

} // namespace ingrain::detail::cpu
