/// Widens ggml's blocks in registers, sixteen elements at a time, to the bits that detail::widened gives.
#pragma once

#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/base/simd_widen.hpp>

namespace ingrain::simd {

/// The elements of a block that are widened together. They share a scale in every type.
inline constexpr isize block_piece = 16;

namespace detail {

using ingrain::detail::block_scale, ingrain::detail::number_at;

#ifdef __AVX2__
template <value Value> inline constexpr int piece_copies = lanes<Value> == 8 ? 2 : 1;
#else
template <value Value> inline constexpr int piece_copies = 1;
#endif

/// Sixteen signed bytes. AVX2 holds them in both halves of a register, since it shuffles bytes only within a half.
template <value Value> struct byte_piece {
    static constexpr int copies = piece_copies<Value>;
    using bytes = typename plain_vector<std::int8_t, 16 * copies>::type;
    using pairs = typename plain_vector<std::uint16_t, 8 * copies>::type;

    /// `as_floats` gives each byte divided by this: at the top of a word, a byte needs no extension of its sign.
    static constexpr float unit = lanes<Value> == 16 || !batch<Value> ? 1 : 0x1p-24F;

    INGRAIN_INLINE static bytes load(const void* source) {
#ifdef __AVX2__
        if constexpr (copies == 2)
            return bytes(_mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i*>(source))));
#endif
        return number_at<bytes>(static_cast<const std::byte*>(source));
    }

    /// (byte >> shift & mask) << raise. x86 shifts no less than pairs of bytes.
    INGRAIN_INLINE static bytes field(const std::byte* source, isize shift, int mask, int raise = 0) {
        const auto all = pairs(load(source));
        const int down = static_cast<int>(shift) - raise;
        return bytes(down < 0 ? all << -down : all >> down) & static_cast<std::int8_t>(mask << raise);
    }

    /// Each of sixteen bits as a byte, which is -1 where the bit is clear and otherwise 0.
    INGRAIN_INLINE static bytes clear_bits(const std::byte* source) {
        static constexpr std::uint64_t each = 0x0101010101010101, bits[] = {0x8040201008040201, 0x8040201008040201};
        bytes spread;
#if defined(__SSSE3__) || defined(__ARM_NEON)
        const auto both = bytes(pairs{} + number_at<std::uint16_t>(source));
        spread = [&]<int... At>(std::integer_sequence<int, At...>) INGRAIN_INLINE_LAMBDA {
            return __builtin_shufflevector(both, both, (At / 16 * 16 + At / 8 % 2)...);
        }(std::make_integer_sequence<int, 16 * copies>{});
        static_cast<void>(each);
#else
        spread = bytes(typename plain_vector<std::uint64_t, 2 * copies>::type{
            std::to_integer<std::uint64_t>(source[0]) * each, std::to_integer<std::uint64_t>(source[1]) * each});
#endif
        return bytes((spread & load(bits)) == 0);
    }

    /// Calls body(index, vector) over them.
    template <ingrain::detail::callable<isize, Value> Body>
    INGRAIN_INLINE static void as_floats(bytes x, const Body& body) {
#ifdef __AVX512F__
        if constexpr (lanes<Value> == 16)
            body(0, _mm512_maskz_cvtepi32_ps(0xffff, _mm512_maskz_cvtepi8_epi32(0xffff, __m128i(x))));
        else
#endif
#ifdef __AVX2__
            if constexpr (copies == 2) {
            using words = plain<std::int32_t, Value>;
            const words first = words{0, 1, 2, 3, 4, 5, 6, 7} << 24 | 0x808080;
            body(0, _mm256_cvtepi32_ps(_mm256_shuffle_epi8(__m256i(x), __m256i(first))));
            body(8, _mm256_cvtepi32_ps(_mm256_shuffle_epi8(__m256i(x), __m256i(first + (8 << 24)))));
        } else
#endif
        {
            const pairs halves[] = {
                pairs(__builtin_shufflevector(bytes{}, x, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)),
                pairs(
                    __builtin_shufflevector(bytes{}, x, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31))};
            const pairs words[] = {__builtin_shufflevector(pairs{}, halves[0], 0, 8, 1, 9, 2, 10, 3, 11),
                                   __builtin_shufflevector(pairs{}, halves[0], 4, 12, 5, 13, 6, 14, 7, 15),
                                   __builtin_shufflevector(pairs{}, halves[1], 0, 8, 1, 9, 2, 10, 3, 11),
                                   __builtin_shufflevector(pairs{}, halves[1], 4, 12, 5, 13, 6, 14, 7, 15)};
            INGRAIN_UNROLL
            for (isize at = 0; at < block_piece; at += lanes<Value>) {
                plain<std::int32_t, Value> own;
                std::memcpy(&own, words + at / 4, sizeof own);
                body(at, Value(__builtin_convertvector(own, plain<float, Value>)));
            }
        }
    }
};

} // namespace detail

template <value Value, weight_type Type> class block_reader {
public:
    static constexpr isize size = block_size_of(Type), bytes = bytes_of(Type, size);
    /// What the sums of `dot` are to be multiplied by.
    static constexpr float dot_unit =
        size == 32 && !ingrain::detail::block_layout_of(Type).has_offset ? detail::byte_piece<Value>::unit : 1;

    /// Calls body(index, vector) over the piece that starts at element `first`, counting from there.
    template <ingrain::detail::callable<isize, Value> Body>
    INGRAIN_INLINE static void read_piece(const std::byte* block, isize first, const Body& body) {
        const detail::block_scale by = ingrain::detail::scale_in(Type, block, first);
        widen_piece(block, first, splat<Value>(by.scale) * splat<Value>(piece::unit), splat<Value>(by.offset), body);
    }

    /// Calls body(index, vector) over a whole block.
    template <ingrain::detail::callable<isize, Value> Body>
    INGRAIN_INLINE static void read(const std::byte* block, const Body& body) {
        for_each_group(block, [&](isize first, Value scale, Value offset) INGRAIN_INLINE_LAMBDA {
            INGRAIN_UNROLL
            for (isize start = first; start < first + group; start += block_piece)
                widen_piece(block, start, scale, offset,
                            [&](isize at, Value x) INGRAIN_INLINE_LAMBDA { body(start + at, x); });
        });
    }

    /// Adds the products of a block's elements and x to the lanes of a sum.
    INGRAIN_INLINE static Value dot(const std::byte* block, const float* x, Value sum) {
        for_each_group<dot_unit == 1>(block, [&](isize first, Value scale, Value offset) INGRAIN_INLINE_LAMBDA {
            Value part = splat<Value>(0);
            INGRAIN_UNROLL
            for (isize start = first; start < first + group; start += block_piece)
                read_codes(block, start, [&](isize at, Value code) INGRAIN_INLINE_LAMBDA {
                    const Value factor = parts.has_offset ? simd::fma(code, scale, offset) : code,
                                own = load<Value>(x + start + at);
                    part = start + at > first ? simd::fma(factor, own, part) : factor * own;
                });
            sum = parts.has_offset ? sum + part : simd::fma(part, scale, sum);
        });
        return sum;
    }

private:
    using piece = detail::byte_piece<Value>;

    static constexpr ingrain::detail::block_layout parts = ingrain::detail::block_layout_of(Type);
    /// The elements that share a scale.
    static constexpr isize group = Type == weight_type::q6_k ? 16 : 32;

    /// Calls body(first, scale, offset), where the scale is for the codes of `read_codes`.
    template <bool WithUnit = true, ingrain::detail::callable<isize, Value, Value> Body>
    INGRAIN_INLINE static void for_each_group(const std::byte* block, const Body& body) {
        if constexpr (size == group) {
            body(0, splat_float16<Value>(block) * splat<Value>(WithUnit ? piece::unit : 1),
                 splat_float16<Value>(block + 2));
        } else if constexpr (!batch<Value>) {
            for (isize first = 0; first < size; first += group) {
                const detail::block_scale by = ingrain::detail::scale_in(Type, block, first);
                body(first, by.scale, by.offset);
            }
        } else {
            float all[block_piece];
            scales_of(block, all);
            __asm__("" : "+m"(all)); // A load broadcasts a lane for nothing, and a shuffle does not.
            INGRAIN_UNROLL
            for (isize at = 0; at < size / group; ++at)
                body(at * group, splat<Value>(all[at]), splat<Value>(all[8 + at % 8]));
        }
    }

    template <ingrain::detail::callable<isize, Value> Body>
    INGRAIN_INLINE static void widen_piece(const std::byte* block, isize first, Value scale, Value offset,
                                           const Body& body) {
        read_codes(block, first, [&](isize at, Value code) INGRAIN_INLINE_LAMBDA {
            body(at, parts.has_offset ? simd::fma(code, scale, offset) : code * scale);
        });
    }

    template <ingrain::detail::callable<isize, Value> Body>
    INGRAIN_INLINE static void read_codes(const std::byte* block, isize first, const Body& body) {
        if constexpr (batch<Value>)
            piece::as_floats(codes_of(block, first), body);
        else
            for (isize at = 0; at < block_piece; ++at)
                body(at, static_cast<Value>(ingrain::detail::code_in(Type, block, first + at)));
    }

    /// As detail::code_in.
    INGRAIN_INLINE static typename piece::bytes codes_of(const std::byte* block, isize at) {
        const std::byte *const low = block + parts.codes, *const top = block + parts.top_bits;
        constexpr auto zero = static_cast<std::int8_t>(parts.zero);
        if constexpr (Type == weight_type::q8_0) {
            return piece::load(low + at);
        } else if constexpr (Type == weight_type::q6_k) {
            return (piece::field(low + at / 128 * 64 + at % 64, at / 64 % 2 * 4, 15) |
                    piece::field(top + at / 128 * 32 + at % 32, at / 32 % 4 * 2, 3, 4)) -
                   zero;
        } else if constexpr (size == 256) {
            const auto nibbles = piece::field(low + at / 64 * 32 + at % 32, at / 32 % 2 * 4, 15);
            return parts.top_bits == 0 ? nibbles : nibbles | piece::field(top + at % 32, at / 32, 1, 4);
        } else if constexpr (parts.top_bits == 0) {
            return piece::field(low, at / 4, 15) - zero;
        } else {
            const auto clear = piece::clear_bits(top + at / 8);
            return piece::field(low, at / 4, 15) | (parts.has_offset ? ~clear & 16 : clear & -16);
        }
    }

    /// As detail::scale_in: the sixteen scales of q6_k, or eight scales and then eight offsets.
    INGRAIN_INLINE static void scales_of(const std::byte* block, float* all) {
        using detail::number_at;
        const Value scale =
            splat_float16<Value>(block + (group == 16 ? 208 : 0)) * splat<Value>(piece::unit * piece::unit);
        if constexpr (Type == weight_type::q6_k) {
            piece::as_floats(piece::load(block + 192), [&](isize at, Value factors) INGRAIN_INLINE_LAMBDA {
                simd::store(all + at, factors * scale);
            });
        } else {
            const auto own = number_at<std::uint32_t>(block + 4), other = number_at<std::uint32_t>(block + 8),
                       last = number_at<std::uint32_t>(block + 12);
            constexpr std::uint32_t six = 0x3f3f3f3f, four = 0x0f0f0f0f, two = 0x30303030;
            const typename detail::plain_vector<std::uint32_t, 4>::type both{
                own & six, (last & four) | (own >> 2U & two), other & six, (last >> 4U & four) | (other >> 2U & two)};
            const Value offset = splat_float16<Value>(block + 2) * splat<Value>(-piece::unit);
            piece::as_floats(piece::load(&both), [&](isize at, Value factors) INGRAIN_INLINE_LAMBDA {
                simd::store(all + at, factors * (at >= 8            ? offset
                                                 : lanes<Value> > 8 ? first_lanes(scale, 8, offset)
                                                                    : scale));
            });
        }
    }
};

} // namespace ingrain::simd
