/// A row-major matrix of any stored type, and its parts as floats.
#pragma once

#include <ingrain/backend/cpu/prefetch.hpp>
#include <ingrain/base/simd_blocks.hpp>
#include <ingrain/base/simd_widen.hpp>

namespace ingrain::detail::cpu {

/// The right operand of a product: [depth, columns] or, if it is transposed, [columns, depth].
struct stored_matrix {
    const std::byte* data = nullptr;
    weight_type type = weight_type::float32;
    isize pitch = 0; ///< Elements from one stored row to the next.
    bool transposed = false;

    INGRAIN_INLINE bool has_blocks() const { return block_size_of(type) > 1; }
    /// The element or, for a type of blocks, the block that holds it.
    INGRAIN_INLINE const std::byte* at(isize row, isize column) const {
        return data + bytes_of(type, row * pitch + column);
    }
};

/// Part of such an operand.
struct stored_block {
    interval depth;
    interval columns;
};

template <generic_lambda Body> INGRAIN_INLINE void with_float_type(weight_type type, const Body& body) {
    with_constant<weight_type::float32, weight_type::bfloat16, weight_type::float16>(type, body);
}

template <generic_lambda Body> INGRAIN_INLINE void with_block_type(weight_type type, const Body& body) {
    using enum weight_type;
    with_constant<q8_0, q4_0, q4_1, q5_0, q5_1, q4_k, q5_k, q6_k>(type, body);
}

/// Fills whole vectors of `target`, with zeros beyond `size`.
template <simd::value Value, weight_type Type>
INGRAIN_INLINE void widen_padded(const std::byte* source, isize size, float* target) {
    simd::for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
        simd::store(target + at, simd::widen<Value, Type>(source + bytes_of(Type, at), count));
    });
}

/// Writes exactly `size` floats, from a whole number of blocks.
template <simd::value Value>
INGRAIN_NOINLINE void widen_run(weight_type type, const std::byte* source, isize size, float* target) {
    with_float_type(type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
        simd::for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            simd::store(target + at, simd::widen<Value, Type>(source + bytes_of(Type, at), count), count);
        });
    });
    with_block_type(type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
        using reader = simd::block_reader<Value, Type>;
        INGRAIN_ROLLED
        for (const float* const end = target + size; target < end; target += reader::size, source += reader::bytes)
            reader::read(source, [=](isize at, Value x) INGRAIN_INLINE_LAMBDA { simd::store(target + at, x); });
    });
}

/// target[row, Width] = b[rows, columns], for a type of blocks. The columns are Width or fewer, and start at a
/// multiple of it.
template <simd::value Value, isize Width>
INGRAIN_NOINLINE void widen_columns(const stored_matrix& b, interval rows, interval columns, float* target) {
    with_block_type(b.type, [&]<weight_type Type>() INGRAIN_INLINE_LAMBDA {
        using reader = simd::block_reader<Value, Type>;
        constexpr isize piece = simd::block_piece;
        const isize pitch = bytes_of(Type, b.pitch), count = rows.size(), skipped = columns.begin % piece;
        INGRAIN_ROLLED
        for (isize column = columns.begin - skipped; column < columns.end; column += piece) {
            const std::byte* const first = b.at(rows.begin, column);
            const isize within = column % reader::size;
            INGRAIN_ROLLED
            for (isize row = 0; row < count; ++row) {
                float whole[piece];
                float* const own = Width < piece ? whole : target + row * Width + column - columns.begin;
                reader::read_piece(first + row * pitch, within,
                                   [=](isize at, Value x) INGRAIN_INLINE_LAMBDA { simd::store(own + at, x); });
                if constexpr (Width < piece) simd::copy<Value>(whole + skipped, target + row * Width, Width);
            }
        }
    });
}

} // namespace ingrain::detail::cpu
