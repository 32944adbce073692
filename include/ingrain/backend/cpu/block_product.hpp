/// Products and transposes of small matrices that lie in the caches, with run-time extents and strides. Nothing here is
/// inlined, so there is one copy for each instruction set.
#pragma once

#include <ingrain/backend/cpu/tile.hpp>

namespace ingrain::detail::cpu {

/// The left operand of a product: element (row, step) is at data[row * down + step * along].
struct strided_matrix {
    const float* data;
    isize down, along;
};

template <simd::detail::element Element> struct pitched_matrix {
    Element* data;
    isize pitch;

    INGRAIN_INLINE Element* row(isize index) const { return data + index * pitch; }
};

template <simd::value Value> class block_product {
public:
    /// c[rows, columns] = a[rows, depth] * b[depth, columns], added to c if `adds`. Rows of b are whole vectors. The
    /// bits of an element depend on neither `rows` nor `columns`. `ahead` is called for each tile.
    INGRAIN_NOINLINE static void multiply(strided_matrix a, pitched_matrix<const float> b, pitched_matrix<float> c,
                                          isize rows, isize columns, isize depth, bool adds,
                                          prefetch_queue* ahead = nullptr) {
        for (isize step = 0; step < depth; step += most_depth, adds = true) {
            const loop sum{lesser(most_depth, depth - step), a.along, b.pitch};
            for (isize column = 0; column < columns; column += panel) {
                const isize width = lesser(panel, columns - column);
                for (isize row = 0, height = 0; row < rows; row += height) {
                    // Two middling tiles are faster than a full one and a thin one.
                    height = rows - row <= most_rows ? rows - row : lesser(most_rows, (rows - row + 1) / 2);
                    const function tile = find(height, divide_up(width, lanes));
                    const float *left = a.data + row * a.down + step * a.along, *right = b.row(step) + column;
                    if (ahead != nullptr) (*ahead)();
                    if (width % lanes == 0)
                        tile(left, a.down, right, sum, {c.row(row) + column, c.pitch}, adds);
                    else
                        ragged(tile, left, a.down, right, sum, {c.row(row) + column, c.pitch}, height, width, adds);
                }
            }
        }
    }

    /// target[column, row] = factor * source[starts[row] + column]. Each row of the target is padded with zeros to
    /// whole vectors.
    template <simd::detail::element Element>
    INGRAIN_NOINLINE static void gather_turned(const Element* source, const isize* starts, isize rows, isize columns,
                                               float factor, pitched_matrix<float> target) {
        for (isize first = 0; first < rows; first += lanes)
            for (isize column = 0; column < columns; column += lanes) {
                const isize count = lesser(lanes, columns - column);
                Value square[std::size_t{lanes}];
                INGRAIN_UNROLL
                for (int row = 0; row < lanes; ++row)
                    square[row] = first + row < rows ? simd::load<Value>(source + starts[first + row] + column, count)
                                                     : simd::splat<Value>(0);
                simd::transpose(square);
                INGRAIN_UNROLL
                for (int at = 0; at < lanes; ++at)
                    if (at < count)
                        simd::store(target.row(column + at) + first, square[at] * simd::splat<Value>(factor));
            }
    }

    /// target[starts[row] + column] = factors[row] * source[column, row], or 0 where the factor is.
    INGRAIN_NOINLINE static void scatter_turned(pitched_matrix<const float> source, const float* factors, isize rows,
                                                isize columns, float* target, const isize* starts) {
        const Value zero = simd::splat<Value>(0);
        for (isize first = 0; first < rows; first += lanes)
            for (isize column = 0; column < columns; column += lanes) {
                const isize count = lesser(lanes, columns - column);
                const Value factor = simd::load<Value>(factors + first);
                Value square[std::size_t{lanes}];
                INGRAIN_UNROLL
                for (int at = 0; at < lanes; ++at) {
                    const Value given = at < count ? simd::load<Value>(source.row(column + at) + first) : zero;
                    square[at] = simd::select(factor == zero, zero, given * factor);
                }
                simd::transpose(square);
                INGRAIN_UNROLL
                for (int row = 0; row < lanes; ++row)
                    if (first + row < rows) simd::store(target + starts[first + row] + column, square[row], count);
            }
    }

private:
    static constexpr int lanes = simd::lanes<Value>;
    static constexpr int most_rows = 6, most_vectors = machine_of<Value>.registers == 32 ? 4 : 2;
    static constexpr isize panel = isize{most_vectors} * lanes;
    /// A panel of b of this depth stays in the first-level cache.
    static constexpr isize most_depth = 64;

    using function = void (*)(const float*, isize, const float*, const loop&, pitched_matrix<float>, bool);

    template <int Rows, int Vectors>
    INGRAIN_NOINLINE static void micro_kernel(const float* a, isize down, const float* b, const loop& sum,
                                              pitched_matrix<float> c, bool adds) {
        alignas(memory_alignment) float sums[std::size_t{Rows} * Vectors * lanes];
        no_prefetch ahead;
        multiply_tile<Value, Rows, Vectors>(
            a, b, {0, 0, {}, {}, sum}, [down](int row) INGRAIN_INLINE_LAMBDA { return row * down; }, sums, false,
            ahead);
        INGRAIN_UNROLL
        for (int at = 0; at < Rows * Vectors; ++at) {
            float* const target = c.row(at / Vectors) + isize{at % Vectors} * lanes;
            const Value made = simd::load<Value>(sums + isize{at} * lanes);
            simd::store(target, adds ? simd::load<Value>(target) + made : made);
        }
    }

    static function find(isize rows, isize vectors) {
        static constexpr auto table = [] {
            std::array<function, std::size_t{most_rows} * most_vectors> all{};
            for_each_index<most_rows * most_vectors>(
                [&]<int At>() { all[At] = &micro_kernel<At % most_rows + 1, At / most_rows + 1>; });
            return all;
        }();
        return table[static_cast<std::size_t>((vectors - 1) * most_rows + rows - 1)];
    }

    /// A tile whose last vector is not whole in c.
    INGRAIN_NOINLINE static void ragged(function tile, const float* a, isize down, const float* b, const loop& sum,
                                        pitched_matrix<float> c, isize rows, isize columns, bool adds) {
        alignas(memory_alignment) float sums[static_cast<std::size_t>(most_rows * panel)];
        tile(a, down, b, sum, {sums, panel}, false);
        for (isize row = 0; row < rows; ++row)
            if (adds)
                simd::add_to<Value>(sums + row * panel, c.row(row), columns);
            else
                simd::copy<Value>(sums + row * panel, c.row(row), columns);
    }
};

} // namespace ingrain::detail::cpu
