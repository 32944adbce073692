/// One vector times a stored matrix. Memory is the limit, so each weight is widened in a register and used once.
#pragma once

#include <ingrain/backend/cpu/stored_matrix.hpp>

namespace ingrain::detail::cpu {

template <simd::value Value> struct stored_vector {
    /// y[column - columns.begin] = sum_k x[k] * b[k, column], in an order that does not depend on `columns`.
    /// Where blocks run along the columns, those are whole blocks.
    INGRAIN_NOINLINE static void multiply(const float* x, const stored_matrix& b, isize depth, interval columns,
                                          float* y) {
        with_float_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
            if (b.transposed)
                dot_rows<Type>(x, b.at(columns.begin, 0), bytes_of(Type, b.pitch), depth, columns.size(), y);
            else
                add_rows<Type>(x, b.at(0, columns.begin), bytes_of(Type, b.pitch), depth, columns.size(), y);
        });
        with_block_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
            if (b.transposed)
                dot_blocks<Type>(x, b.at(columns.begin, 0), depth, columns.size(), y);
            else
                add_blocks<Type>(x, b.at(0, columns.begin), bytes_of(Type, b.pitch), depth, columns.size(), y);
        });
    }

private:
    static constexpr isize lanes = simd::lanes<Value>;
    /// One core reads several distant runs faster than one, since the hardware prefetches within each page.
    static constexpr int streams = 8;
    static constexpr isize bytes_ahead = 1024;

    template <weight_type Type>
    INGRAIN_INLINE static void dot_rows(const float* x, const std::byte* first, isize pitch, isize depth, isize rows,
                                        float* y) {
        const isize run = divide_up(rows, streams);
        INGRAIN_ROLLED
        for (isize step = 0; step < run; ++step) {
            isize own[streams]; // The last streams may repeat the last row.
            Value sums[streams];
            INGRAIN_UNROLL
            for (int at = 0; at < streams; ++at) {
                own[at] = lesser(at * run + step, rows - 1);
                sums[at] = simd::splat<Value>(0);
            }
            simd::for_each_vector<Value>(depth, [&](isize k, isize count) INGRAIN_INLINE_LAMBDA {
                const Value factors = simd::load<Value>(x + k, count);
                INGRAIN_UNROLL
                for (int at = 0; at < streams; ++at) {
                    const std::byte* const source = first + own[at] * pitch + bytes_of(Type, k);
                    prefetch(reinterpret_cast<const std::uint8_t*>(source), bytes_ahead, fixed<1>);
                    sums[at] = simd::fma(factors, simd::widen<Value, Type>(source, count), sums[at]);
                }
            });
            INGRAIN_UNROLL
            for (int at = 0; at < streams; ++at) simd::store(y + own[at], simd::across(sums[at], std::plus{}), 1);
        }
    }

    template <weight_type Type>
    INGRAIN_INLINE static void add_rows(const float* x, const std::byte* first, isize pitch, isize depth, isize columns,
                                        float* y) {
        const isize run = depth / streams;
        const auto add = [&]<int Count>(isize row) INGRAIN_INLINE_LAMBDA {
            simd::for_each_vector<Value>(columns, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                Value sum = simd::load<Value>(y + column, count);
                INGRAIN_UNROLL
                for (int at = 0; at < Count; ++at) {
                    const std::byte* const source = first + (row + at * run) * pitch + bytes_of(Type, column);
                    prefetch(reinterpret_cast<const std::uint8_t*>(source), pitch, fixed<1>);
                    sum =
                        simd::fma(simd::splat<Value>(x[row + at * run]), simd::widen<Value, Type>(source, count), sum);
                }
                simd::store(y + column, sum, count);
            });
        };
        simd::fill<Value>(y, columns);
        for (isize row = 0; row < run; ++row) add.template operator()<streams>(row);
        for (isize row = run * streams; row < depth; ++row) add.template operator()<1>(row);
    }

    /// Widening is the limit here. Rows of short blocks go together, to share the loads of x and the loop's own work.
    template <weight_type Type>
    INGRAIN_NOINLINE static void dot_blocks(const float* x, const std::byte* first, isize depth, isize rows, float* y) {
        using reader = simd::block_reader<Value, Type>;
        constexpr int together = reader::size == 32 ? 2 : 1;
        const isize run = divide_up(rows, together), pitch = bytes_of(Type, depth);
        INGRAIN_ROLLED
        for (isize step = 0; step < run; ++step) {
            const auto row_of = [=](isize at) INGRAIN_INLINE_LAMBDA { return lesser(at * run + step, rows - 1); };
            Value sums[together];
            for_each_index<together>([&]<int At>() INGRAIN_INLINE_LAMBDA { sums[At] = simd::splat<Value>(0); });
            INGRAIN_ROLLED
            for (isize k = 0, offset = 0; k < depth; k += reader::size, offset += reader::bytes)
                for_each_index<together>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                    const std::byte* const block = first + row_of(At) * pitch + offset;
                    prefetch(reinterpret_cast<const std::uint8_t*>(block), 2 * bytes_ahead, fixed<reader::bytes>);
                    sums[At] = reader::dot(block, x + k, sums[At]);
                });
            for_each_index<together>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                float all[static_cast<std::size_t>(lanes)]; // A masked store is slow on some processors.
                simd::store(all, simd::across(sums[At], std::plus{}));
                y[row_of(At)] = all[0] * reader::dot_unit;
            });
        }
    }

    template <weight_type Type>
    INGRAIN_NOINLINE static void add_blocks(const float* x, const std::byte* first, isize pitch, isize depth,
                                            isize columns, float* y) {
        using reader = simd::block_reader<Value, Type>;
        const isize ahead = round_up(2 * bytes_ahead, pitch);
        simd::fill<Value>(y, columns);
        INGRAIN_ROLLED
        for (isize row = 0; row < depth; ++row) {
            const Value factor = simd::splat<Value>(x[row]);
            const std::byte* block = first + row * pitch;
            INGRAIN_ROLLED
            for (float* sums = y; sums < y + columns; sums += reader::size, block += reader::bytes) {
                prefetch(reinterpret_cast<const std::uint8_t*>(block), ahead, fixed<reader::bytes>);
                reader::read(block, [=](isize at, Value weights) INGRAIN_INLINE_LAMBDA {
                    simd::store(sums + at, simd::fma(factor, weights, simd::load<Value>(sums + at)));
                });
            }
        }
    }
};

} // namespace ingrain::detail::cpu
