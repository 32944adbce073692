/// Products with a row-major matrix of any stored type, one panel of the result's columns at a time.
///
/// for each block of the depth
///   widen the block of the panel, transposing it if need be     stays in L2
///   for each tile of rows
///     micro-kernel, which prefetches its share of the next block
#pragma once

#include <ingrain/backend/cpu/tile.hpp>
#include <ingrain/base/simd_widen.hpp>

namespace ingrain::detail::cpu {

/// The right operand of a product: [depth, columns] or, if it is transposed, [columns, depth].
struct stored_matrix {
    const std::byte* data = nullptr;
    weight_type type = weight_type::float32;
    isize pitch = 0; ///< Elements from one stored row to the next.
    bool transposed = false;

    INGRAIN_INLINE const std::byte* at(isize row, isize column) const {
        return data + bytes_of(type, row * pitch + column);
    }
};

/// Part of such an operand.
struct stored_block {
    interval depth;
    interval columns;
};

template <generic_lambda Body> INGRAIN_INLINE void with_weight_type(weight_type type, const Body& body) {
    with_constant<weight_type::float32, weight_type::bfloat16, weight_type::float16>(type, body);
}

/// Fills whole vectors of `target`, with zeros beyond `size`.
template <simd::value Value, weight_type Type>
INGRAIN_INLINE void widen_padded(const std::byte* source, isize size, float* target) {
    simd::for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
        simd::store(target + at, simd::widen<Value, Type>(source + bytes_of(Type, at), count));
    });
}

/// Writes exactly `size` floats.
template <simd::value Value>
INGRAIN_NOINLINE void widen_run(weight_type type, const std::byte* source, isize size, float* target) {
    with_weight_type(type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
        simd::for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            simd::store(target + at, simd::widen<Value, Type>(source + bytes_of(Type, at), count), count);
        });
    });
}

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
        bytes_ = bytes_of(b.type, run.size());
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
    static constexpr isize most_depth = 768;

    /// The room that `multiply` needs for a block of the panel.
    static constexpr isize panel_floats(isize depth) { return round_up(lesser(depth, most_depth), lanes) * width; }

    /// sums[row, width] = a[row] * b over `part`, whose columns are at most `width`; the sums beyond them are 0.
    /// Element k of a row of `a` is at offset_of(row) + (k - part.depth.begin) * step. done(rows) follows each tile of
    /// whole sums. `next` is prefetched.
    template <callable<isize> Offset, callable<interval> Done>
    INGRAIN_INLINE static void multiply(const float* a, const Offset& offset_of, isize step, isize rows,
                                        const stored_matrix& b, const stored_block& part, stored_block next,
                                        float* panel, float* sums, const Done& done) {
        const isize block = round_up(divide_up(part.depth.size(), divide_up(part.depth.size(), most_depth)), lanes);
        next.depth.end = lesser(next.depth.end, next.depth.begin + block);
        INGRAIN_ROLLED
        for (isize first = part.depth.begin; first < part.depth.end; first += block) {
            const isize end = lesser(first + block, part.depth.end);
            const bool last = end == part.depth.end;
            pack(b, {{first, end}, part.columns}, panel);
            block_lines ahead(b, last ? next : stored_block{{end, lesser(end + block, part.depth.end)}, part.columns},
                              divide_up(rows, tile_rows));
            tile_call tile{a + (first - part.depth.begin) * step, step, panel, end - first, first > part.depth.begin};
            INGRAIN_ROLLED
            for (isize top = 0; top < rows; top += tile_rows) {
                const isize count = lesser(tile_rows, rows - top);
                for (isize row = 0; row < count; ++row) tile.offsets[row] = offset_of(top + row);
                tile.line_count = ahead.take(tile.lines);
                multiply_rows(tile, count, sums + top * width);
                if (last) done(interval{top, top + count});
            }
        }
    }

private:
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

    /// panel[depth, width], with zeros beyond the block's columns.
    INGRAIN_NOINLINE static void pack(const stored_matrix& b, const stored_block& block, float* panel) {
        const isize depth = block.depth.size(), columns = block.columns.size();
        if (columns < width) simd::fill<Value>(panel, depth * width);
        with_weight_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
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
