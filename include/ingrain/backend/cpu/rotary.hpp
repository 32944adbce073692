/// Rotary position embedding.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/rotary.hpp>

namespace ingrain {

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::rotary, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "pairs", .cycles = s.input().size() * 3 / simd::lanes<value>};
    }
    static constexpr rotation prepare(const signature& s) { return s.options.as<rotation>(); }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        const auto x = input<0>(c), cosines = input<1>(c);
        const float* const sines = input<2>(c).data;
        float* const y = output<0>(c).data;
        const rotation options = *prepared<prepare>(c);
        const value direction = simd::splat<value>(options.direction);
        const isize heads = x.shape[-2], width = x.shape[-1], half = width / 2, table = cosines.shape.size();
        const interval tokens = c.worker.share(x.shape.size() / (heads * width));
        for (isize place = tokens.begin; place < tokens.end; ++place) {
            const isize angles = place * half % table;
            simd::for_each_vector<value>(half, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const value cos = simd::load<value>(cosines.data + angles + at, count);
                const value sin = simd::load<value>(sines + angles + at, count) * direction;
                INGRAIN_ROLLED
                for (isize row = place * heads * width; row < (place + 1) * heads * width; row += width)
                    if (options.interleaved != 0)
                        turn_neighbours(x.data + row + 2 * at, y + row + 2 * at, count, cos, sin);
                    else
                        turn_halves(x.data + row + at, y + row + at, half, count, cos, sin);
            });
        }
    }

private:
    using value = simd::floats<Arch>;
    static constexpr int lanes = simd::lanes<value>;

    INGRAIN_INLINE static void turn(value& a, value& b, value cos, value sin) {
        const value first = simd::fma(a, cos, -simd::settled(b * sin));
        b = simd::fma(b, cos, simd::settled(a * sin));
        a = first;
    }

    INGRAIN_INLINE static void turn_halves(const float* x, float* y, isize half, isize count, value cos, value sin) {
        value a = simd::load<value>(x, count), b = simd::load<value>(x + half, count);
        turn(a, b, cos, sin);
        simd::store(y, a, count);
        simd::store(y + half, b, count);
    }

    /// Lane i takes from lane 2i + parity.
    struct every_other {
        int parity;
        constexpr int operator()(int lane) const { return 2 * lane + parity; }
    };
    /// The lanes of two vectors in turn, from lane `first` on.
    struct in_turn {
        int first;
        constexpr int operator()(int lane) const { return first + lane / 2 + lane % 2 * lanes; }
    };

    /// `count` pairs.
    INGRAIN_INLINE static void turn_neighbours(const float* x, float* y, isize count, value cos, value sin) {
        if constexpr (lanes == 1) {
            turn_halves(x, y, 1, count, cos, sin);
        } else {
            const isize front = detail::lesser(2 * count, lanes), back = 2 * count - front;
            const value low = simd::load<value>(x, front), high = simd::load<value>(x + front, back);
            value a = simd::shuffle<every_other{0}>(low, high), b = simd::shuffle<every_other{1}>(low, high);
            turn(a, b, cos, sin);
            simd::store(y, simd::shuffle<in_turn{0}>(a, b), front);
            simd::store(y + front, simd::shuffle<in_turn{lanes / 2}>(a, b), back);
        }
    }
};

} // namespace ingrain
