/// Products with a row-major matrix of any stored type, one panel of the result's columns at a time.
///
/// for each block of the depth
///   widen the block of the panel, transposing it if need be     stays in L2
///   under integer arithmetic, round it
///   for each tile of rows
///     micro-kernel, which prefetches its share of the next block
#pragma once

#include <ingrain/backend/cpu/integer_tile.hpp>
#include <ingrain/backend/cpu/stored_matrix.hpp>

namespace ingrain::detail::cpu {

/// Hands out the cache lines of a block in order, some for each call of the micro-kernel.
class block_lines {
public:
    static constexpr isize most = 64;

    block_lines(const stored_matrix& b, const stored_block& block, isize calls) {
        const interval rows = b.transposed ? block.columns : block.depth,
                       run = b.transposed ? block.depth : block.columns;
        row_ = reinterpret_cast<std::uintptr_t>(b.data) +
               static_cast<std::uintptr_t>(bytes_of(b.type, rows.begin * b.pitch + run.begin));
        pitch_ = bytes_of(b.type, b.pitch);
        bytes_ = bytes_of(b.type, round_up(run.size(), block_size_of(b.type)));
        share_ = bounded(divide_up(rows.size() * (divide_up(bytes_, memory_alignment) + 1), calls), 1, most);
    }

    /// Returns how many it wrote. They may lie beyond the matrix, for nothing is read.
    INGRAIN_INLINE isize take(std::uintptr_t* lines) {
        for (isize at = 0; at < share_; ++at, offset_ += memory_alignment) {
            lines[at] = row_ + static_cast<std::uintptr_t>(lesser(offset_, bytes_ - 1));
            if (offset_ < bytes_) continue;
            row_ += static_cast<std::uintptr_t>(pitch_);
            offset_ = -memory_alignment;
        }
        return share_;
    }

private:
    std::uintptr_t row_;
    isize pitch_, bytes_, share_, offset_ = 0;
};

template <simd::value Value> struct stored_panels {
    static constexpr isize lanes = simd::lanes<Value>;
    static constexpr int tile_rows = 6, vectors = machine_of<Value>.registers == 32 ? 4 : 2;
    static constexpr isize width = vectors * lanes;
    using integers = integer_tile<Value, vectors>;
    static constexpr isize most_depth = integers::most_depth;

    /// A left operand as integers: [blocks of the depth, capacity, integers::row_floats]. Null stands for floats.
    struct rounded_rows {
        float* data = nullptr;
        isize capacity = 0;

        static constexpr isize floats(isize rows, isize depth) {
            return divide_up(depth, most_depth) * rows * integers::row_floats;
        }
        INGRAIN_INLINE rounded_rows from(isize row) const { return {data == nullptr ? nullptr : at(0, row), capacity}; }
        INGRAIN_INLINE float* at(isize block, isize row) const {
            return data + (block * capacity + row) * integers::row_floats;
        }

        /// Rounds one row, for a product with `b`.
        void set(isize row, const float* x, const stored_matrix& b, isize depth) const {
            for (isize first = 0, block = block_of(b, depth); first < depth; first += block)
                integers::round_row(x + first, lesser(block, depth - first), at(first / block, row));
        }
    };

    /// The room that `multiply` needs for a block of the panel.
    static constexpr isize panel_floats(isize depth) { return round_up(lesser(depth, most_depth), lanes) * width; }

    /// sums[row, width] = a[row] * b over `part`, whose columns are at most `width`; the sums beyond them are 0.
    /// Element k of a row of `a` is at offset_of(row) + (k - part.depth.begin) * step. done(rows) follows each tile of
    /// whole sums. `next` is prefetched. If there are `rounded` rows, they take the place of `a`.
    template <callable<isize> Offset, callable<interval> Done>
    INGRAIN_INLINE static void multiply(const float* a, const Offset& offset_of, isize step, isize rows,
                                        const stored_matrix& b, const stored_block& part, stored_block next,
                                        float* panel, float* sums, const Done& done, rounded_rows rounded = {}) {
        const isize block = block_of(b, part.depth.size());
        next.depth.end = lesser(next.depth.end, next.depth.begin + block);
        INGRAIN_ROLLED
        for (isize first = part.depth.begin; first < part.depth.end; first += block) {
            const isize end = lesser(first + block, part.depth.end);
            const bool last = end == part.depth.end;
            pack(b, {{first, end}, part.columns}, panel);
            block_lines ahead(b, last ? next : stored_block{{end, lesser(end + block, part.depth.end)}, part.columns},
                              divide_up(rows, tile_rows));
            tile_call tile{a + (first - part.depth.begin) * step, step, panel, end - first, first > part.depth.begin};
            if (rounded.data != nullptr) integers::round_panel(panel, end - first, tile.scales);
            const isize index = (first - part.depth.begin) / block;
            INGRAIN_ROLLED
            for (isize top = 0; top < rows; top += tile_rows) {
                const isize count = lesser(tile_rows, rows - top);
                for (isize row = 0; row < count; ++row) tile.offsets[row] = offset_of(top + row);
                tile.line_count = ahead.take(tile.lines);
                if (rounded.data != nullptr)
                    multiply_integers(tile, rounded.at(index, top), count, sums + top * width);
                else
                    multiply_rows(tile, count, sums + top * width);
                if (last) done(interval{top, top + count});
            }
        }
    }

private:
    /// The depth is cut evenly, between the blocks of b's type.
    INGRAIN_INLINE static isize block_of(const stored_matrix& b, isize depth) {
        return round_up(divide_up(depth, divide_up(depth, most_depth)), greater(lanes, block_size_of(b.type)));
    }

    struct tile_call {
        INGRAIN_INLINE tile_call(const float* left, isize left_step, const float* right, isize steps, bool adds)
            : a(left), step(left_step), panel(right), depth(steps), continues(adds) {}

        const float* a;
        isize step;
        const float* panel;
        isize depth;
        bool continues;
        isize line_count = 0;
        isize offsets[tile_rows];
        std::uintptr_t lines[block_lines::most];
        float scales[static_cast<std::size_t>(width)]; ///< Of a panel of integers.
    };

    /// Spreads some lines evenly over the steps of a sum.
    struct line_prefetcher {
        const std::uintptr_t* lines;
        isize step; ///< In 65,536ths of a line.
        isize position = 0;

        INGRAIN_INLINE void operator()() {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch(reinterpret_cast<const void*>(lines[position >> 16U]), 0, 2);
            position += step;
        }
    };

    INGRAIN_NOINLINE static void multiply_rows(const tile_call& tile, isize rows, float* sums) {
        with_constant<tile_rows, 5, 4, 3, 2, 1>(rows, [&]<int Rows>() INGRAIN_INLINE_LAMBDA {
            line_prefetcher ahead{tile.lines, (tile.line_count << 16U) / tile.depth};
            const auto offset_of = [&](int row) INGRAIN_INLINE_LAMBDA { return tile.offsets[row]; };
            multiply_tile<Value, Rows, vectors>(tile.a, tile.panel, {0, 0, {}, {}, {tile.depth, tile.step, width}},
                                                offset_of, sums, tile.continues, ahead);
        });
    }

    INGRAIN_NOINLINE static void multiply_integers(const tile_call& tile, const float* left, isize rows, float* sums) {
        with_constant<tile_rows, 5, 4, 3, 2, 1>(rows, [&]<int Rows>() INGRAIN_INLINE_LAMBDA {
            line_prefetcher ahead{tile.lines, (tile.line_count << 16U) / integers::turns_for(tile.depth)};
            integers::with_instructions([&]<bool Fused>() INGRAIN_INLINE_LAMBDA {
                integers::template multiply<Rows, Fused>(left, tile.panel, tile.scales, tile.depth, sums,
                                                         tile.continues, ahead);
            });
        });
    }

    /// panel[depth, width], with zeros beyond the block's columns.
    INGRAIN_NOINLINE static void pack(const stored_matrix& b, const stored_block& block, float* panel) {
        const isize depth = block.depth.size(), columns = block.columns.size();
        if (columns < width) simd::fill<Value>(panel, depth * width);
        if (b.has_blocks() && b.transposed) return transpose_blocks(b, block, panel);
        if (b.has_blocks()) return widen_columns<Value, width>(b, block.depth, block.columns, panel);
        with_float_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
            const isize pitch = bytes_of(Type, b.pitch);
            if (b.transposed) {
                const std::byte* const source = b.at(block.columns.begin, block.depth.begin);
                for (isize column = 0; column < columns; column += lanes)
                    transpose_strip<Type>(source + column * pitch, pitch, lesser(lanes, columns - column), depth,
                                          panel + column);
            } else {
                const std::byte* const source = b.at(block.depth.begin, block.columns.begin);
                for (isize k = 0; k < depth; ++k)
                    widen_padded<Value, Type>(source + k * pitch, columns, panel + k * width);
            }
        });
    }

    /// The rows of a strip are widened into L1, and transposed from there.
    INGRAIN_NOINLINE static void transpose_blocks(const stored_matrix& b, const stored_block& block, float* panel) {
        constexpr isize most = 256;
        alignas(memory_alignment) float strip[static_cast<std::size_t>(lanes * most)];
        for (isize column = 0; column < block.columns.size(); column += lanes)
            for (isize k = 0; k < block.depth.size(); k += most) {
                const isize rows = lesser(lanes, block.columns.size() - column),
                            depth = lesser(most, block.depth.size() - k);
                for (isize row = 0; row < rows; ++row)
                    widen_run<Value>(b.type, b.at(block.columns.begin + column + row, block.depth.begin + k), depth,
                                     strip + row * most);
                transpose_strip<weight_type::float32>(reinterpret_cast<const std::byte*>(strip), most * float_bytes,
                                                      rows, depth, panel + k * width + column);
            }
    }

    /// At most `lanes` stored rows become columns of the panel.
    template <weight_type Type>
    INGRAIN_INLINE static void transpose_strip(const std::byte* source, isize pitch, isize rows, isize depth,
                                               float* panel) {
        constexpr isize each = bytes_of(Type, 1);
        const isize whole = rows == lanes ? depth - depth % lanes : 0;
        INGRAIN_ROLLED
        for (isize k = 0; k < whole; k += lanes) {
            Value square[static_cast<std::size_t>(lanes)];
            INGRAIN_UNROLL
            for (int row = 0; row < lanes; ++row)
                square[row] = simd::widen<Value, Type>(source + row * pitch + k * each);
            simd::transpose(square);
            INGRAIN_UNROLL
            for (int row = 0; row < lanes; ++row) simd::store(panel + (k + row) * width, square[row]);
        }
        for (isize k = whole; k < depth; ++k)
            for (isize row = 0; row < rows; ++row) panel[k * width + row] = widened(Type, source + row * pitch, k);
    }
};

} // namespace ingrain::detail::cpu
