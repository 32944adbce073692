/// The micro-kernel of product_arithmetic::integer, and the rounding of its operands.
///
/// Over one block of the depth, each row of the left operand and each column of the right one is scaled to a Euclidean
/// length just under 2^15 and rounded. So every element fits 16 bits and, by Cauchy and Schwarz, every sum fits 32.
/// A word holds two elements, which lay one vector apart along the depth, so that pairing them needs no shuffle.
#pragma once

#include <ingrain/backend/cpu/tile.hpp>
#include <ingrain/base/weight_type.hpp>

namespace ingrain::detail::cpu {

template <simd::value Value, int Vectors> class integer_tile {
public:
    static constexpr isize lanes = simd::lanes<Value>, width = Vectors * lanes, most_depth = 768;
    /// The room for a rounded row: its words and then its scale, in an odd number of cache lines.
    static constexpr isize row_floats = most_depth / 2 + 16;

    static constexpr isize steps_for(isize depth) { return round_up(depth, 2 * lanes) / 2; }

    INGRAIN_NOINLINE static void round_row(const float* x, isize depth, float* row) {
        const auto at = [=](isize k) INGRAIN_INLINE_LAMBDA {
            return k + lanes <= depth ? simd::load<Value>(x + k)
                   : k < depth        ? simd::load<Value>(x + k, depth - k)
                                      : simd::splat<Value>(0);
        };
        Value even = simd::splat<Value>(0), odd = even;
        for (isize k = 0; k < depth; k += 2 * lanes) {
            const Value first = at(k), second = at(k + lanes);
            even = simd::fma(first, first, even);
            odd = simd::fma(second, second, odd);
        }
        const Value scale = scale_for(simd::across(even + odd, std::plus{})), factor = simd::splat<Value>(1) / scale;
        for (isize k = 0; k < depth; k += 2 * lanes) store_pairs(row + k / 2, at(k), at(k + lanes), factor);
        simd::store(row + most_depth / 2, scale);
    }

    /// Turns panel[depth, width] into words[steps, width] in place, and gives the scale of each column.
    INGRAIN_NOINLINE static void round_panel(float* panel, isize depth, float* scales) {
        const auto at = [=](isize k, isize column) INGRAIN_INLINE_LAMBDA {
            return k < depth ? simd::load<Value>(panel + k * width + column) : simd::splat<Value>(0);
        };
        for (isize column = 0; column < width; column += lanes) {
            Value sums[4];
            for_each_index<4>([&]<int At>() INGRAIN_INLINE_LAMBDA { sums[At] = simd::splat<Value>(0); });
            for (isize k = 0; k < depth; k += 4)
                for_each_index<4>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                    const Value each = at(k + At, column);
                    sums[At] = simd::fma(each, each, sums[At]);
                });
            const Value scale = scale_for(sums[0] + sums[1] + (sums[2] + sums[3])),
                        factor = simd::splat<Value>(1) / scale;
            simd::store(scales + column, scale);
            for (isize first = 0; first < depth; first += 2 * lanes) {
                INGRAIN_UNROLL
                for (isize k = 0; k < lanes; ++k)
                    store_pairs(panel + (first / 2 + k) * width + column, at(first + k, column),
                                at(first + lanes + k, column), factor);
            }
        }
    }

    /// Calls of `ahead` in one `multiply`.
    static constexpr isize turns_for(isize depth) { return steps_for(depth) / unrolled; }

    /// Calls body<Fused>(), which says whether AVX-512 VNNI may multiply and add in one instruction. The processor is
    /// asked, so that a build for all of AVX-512 has it too. The sums are exact, so no bit depends on the answer.
    template <generic_lambda Body> INGRAIN_INLINE static void with_instructions(const Body& body) {
#ifdef __AVX512BW__
        if constexpr (lanes == 16)
            if (__builtin_cpu_supports("avx512vnni")) return body.template operator()<true>();
#endif
        body.template operator()<false>();
    }

    /// result[Rows, width] = rows * panel, as floats. It may be uninitialised unless the sum `continues` it.
    template <int Rows, bool Fused, prefetching Ahead>
    INGRAIN_INLINE static void multiply(const float* rows, const float* panel, const float* scales, isize depth,
                                        float* result, bool continues, Ahead& ahead) {
        constexpr int count = Rows * Vectors;
        vacate_registers();
        words sums[static_cast<std::size_t>(count)];
        for_each_index<count>([&]<int At>() INGRAIN_INLINE_LAMBDA { sums[At] = words{}; });
        const float *left = rows, *const end = rows + steps_for(depth);
        INGRAIN_ROLLED
        for (; left < end; left += unrolled, panel += unrolled * width) {
            ahead();
            INGRAIN_UNROLL
            for (isize step = 0; step < unrolled; ++step) {
                words columns[static_cast<std::size_t>(Vectors)];
                for_each_index<Vectors>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                    columns[At] = held(bits_at<words>(panel + step * width + At * lanes));
                });
                for_each_index<Rows>([&]<int Row>() INGRAIN_INLINE_LAMBDA {
                    const words pair = held(words{} + bits_at<std::uint32_t>(left + Row * row_floats + step));
                    for_each_index<Vectors>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                        sums[Row * Vectors + At] =
                            held(add_products<Fused>(sums[Row * Vectors + At], pair, columns[At]));
                    });
                });
            }
        }
        for_each_index<count>([&]<int At>() INGRAIN_INLINE_LAMBDA {
            const Value sum = __builtin_bit_cast(Value, __builtin_convertvector(signed_words(sums[At]), floats));
            const Value before = continues ? simd::load<Value>(result + At * lanes) : simd::splat<Value>(0);
            simd::store(result + At * lanes,
                        simd::fma(sum * simd::load<Value>(scales + At % Vectors * lanes),
                                  simd::splat<Value>(rows[At / Vectors * row_floats + most_depth / 2]), before));
        });
    }

private:
    using words = typename simd::detail::plain_vector<std::uint32_t, lanes>::type;
    using signed_words = typename simd::detail::plain_vector<std::int32_t, lanes>::type;
    using floats = typename simd::detail::plain_vector<float, lanes>::type;

    static constexpr isize unrolled = lesser(lanes, 4);

    template <std::copyable Bits> INGRAIN_INLINE static Bits bits_at(const float* source) {
        return number_at<Bits>(reinterpret_cast<const std::byte*>(source));
    }

    /// The margin below 2^15 is for rounding, and the small term for squares that were flushed to zero. A length above
    /// 1e19 is infinite, and so makes no sum finite.
    INGRAIN_INLINE static Value scale_for(Value squares) {
        return simd::sqrt(squares + simd::splat<Value>(1e-35)) * simd::splat<Value>(1.0 / 32'700);
    }

    INGRAIN_INLINE static void store_pairs(float* target, Value first, Value second, Value factor) {
        // Adding this rounds to a whole number, which is then the low bits.
        const Value shifter = simd::splat<Value>(0x1.8p23);
        const Value shifted[] = {simd::fma(first, factor, shifter), simd::fma(second, factor, shifter)};
        const auto low = __builtin_bit_cast(words, shifted[0]), high = __builtin_bit_cast(words, shifted[1]);
        const words both = (low & 0xffffU) | high << 16U;
        std::memcpy(target, &both, sizeof both);
    }

    /// Keeps x in a register, or g++ would reorder the exact sums and spill them.
    INGRAIN_INLINE static words held(words x) {
#ifdef __SSE2__
        if constexpr (lanes > 1) __asm__("" : "+v"(x));
#endif
        return x;
    }

    /// Each lane of `sums`, plus the two products of its halves of `pair` and of `columns`.
    template <bool Fused> INGRAIN_INLINE static words add_products(words sums, words pair, words columns) {
#ifdef __AVX512BW__
        if constexpr (Fused) {
            __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(pair), "v"(columns));
            return sums;
        }
        if constexpr (lanes == 16) return sums + words(_mm512_madd_epi16(__m512i(pair), __m512i(columns)));
#endif
#ifdef __AVXVNNI__
        if constexpr (lanes == 8) return words(_mm256_dpwssd_avx_epi32(__m256i(sums), __m256i(pair), __m256i(columns)));
#elif defined(__AVX2__)
        if constexpr (lanes == 8) return sums + words(_mm256_madd_epi16(__m256i(pair), __m256i(columns)));
#endif
#ifdef __SSE2__
        if constexpr (lanes == 4) return sums + words(_mm_madd_epi16(__m128i(pair), __m128i(columns)));
#elif defined(__ARM_NEON)
        if constexpr (lanes == 4) { // The compiler parts the halves once for all rows.
            const int16x4_t both = vget_low_s16(int16x8_t(pair));
            const int32x4_t first = vmlal_lane_s16(int32x4_t(sums), vmovn_s32(int32x4_t(columns)), both, 0);
            return words(vmlal_lane_s16(first, vshrn_n_s32(int32x4_t(columns), 16), both, 1));
        }
#endif
        const auto low = [](words x) INGRAIN_INLINE_LAMBDA { return signed_words(x << 16U) >> 16; };
        const auto high = [](words x) INGRAIN_INLINE_LAMBDA { return signed_words(x) >> 16; };
        return sums + words(low(pair) * low(columns)) + words(high(pair) * high(columns));
    }
};

} // namespace ingrain::detail::cpu
