/// One vector times a stored matrix. Memory is the limit, so each weight is widened in a register and used once.
#pragma once

#include <ingrain/backend/cpu/stored_panels.hpp>

namespace ingrain::detail::cpu {

template <simd::value Value> struct stored_vector {
    /// y[column - columns.begin] = sum_k x[k] * b[k, column], in an order that does not depend on `columns`.
    INGRAIN_NOINLINE static void multiply(const float* x, const stored_matrix& b, isize depth, interval columns,
                                          float* y) {
        with_weight_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
            if (b.transposed)
                dot_rows<Type>(x, b.at(columns.begin, 0), bytes_of(Type, b.pitch), depth, columns.size(), y);
            else
                add_rows<Type>(x, b.at(0, columns.begin), bytes_of(Type, b.pitch), depth, columns.size(), y);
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
};

} // namespace ingrain::detail::cpu
