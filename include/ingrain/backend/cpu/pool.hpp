/// Max and average pooling in NHWC, with vectors along the channels. The gradients gather from the windows that cover
/// each input, so every element is written once.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>
#include <ingrain/ops/pool.hpp>

#include <limits>

namespace ingrain {
namespace detail::cpu {

/// One axis of a pool. Where no window crosses an edge, or none overlap, the ranges fold to constants.
struct pool_axis {
    window_axis window;
    isize inputs = 1;
    isize outputs = 1;

    INGRAIN_INLINE constexpr interval taps(isize output) const {
        if (window.before == 0 && window.source(outputs - 1, window.taps) <= inputs) return {0, window.taps};
        return pooling::taps_inside(window, output, inputs);
    }
    /// The outputs whose windows hold this input.
    INGRAIN_INLINE constexpr interval covering(isize input) const {
        const isize at = input + window.before, last = at / window.stride;
        if (window.taps == window.stride && outputs * window.stride >= inputs + window.before) return {last, last + 1};
        return {divide_up(greater(0, at - window.taps + 1), window.stride), lesser(last + 1, outputs)};
    }
};

struct pool_shape {
    pooling options;
    pool_axis y;
    pool_axis x;
    isize channels = 1;

    constexpr isize input_at(isize image, isize row, isize column) const {
        return ((image * y.inputs + row) * x.inputs + column) * channels;
    }
    constexpr isize output_at(isize image, isize row, isize column) const {
        return ((image * y.outputs + row) * x.outputs + column) * channels;
    }
    constexpr isize divisor(isize row, isize column) const {
        return options.divisor(y.window, row, y.inputs) * options.divisor(x.window, column, x.inputs);
    }
};

constexpr pool_shape pool_shape_of(const signature& s) {
    const auto options = s.options.as<pooling>();
    const image_extents in = as_image(s.input(), layout_id::nhwc), out = as_image(s.output(), layout_id::nhwc);
    return {options, {options.window.y, in.height, out.height}, {options.window.x, in.width, out.width}, in.channels};
}

template <simd::value Value, bool Largest> struct pool_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "windows",
                .cycles = (s.input().size() + s.output().size() * s.options.as<pooling>().window.taps()) * 2 /
                          simd::lanes<Value>,
                .fusion = fusion::rows};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        constexpr pool_shape s = pool_shape_of(Call::signature);
        for_each_pixel(c, s.y.outputs, s.x.outputs, s.channels,
                       [&](isize image, isize row, isize column, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                           pool_one<pool_shape_of(Call::signature)>(c, image, row, column, channel, count);
                       });
    }

    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        constexpr pool_shape s = pool_shape_of(Call::signature);
        for_each_pixel(c, s.y.inputs, s.x.inputs, s.channels,
                       [&](isize image, isize row, isize column, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                           gather_one<pool_shape_of(Call::signature)>(c, image, row, column, channel, count);
                       });
    }

private:
    template <kernel_call Call, callable<isize, isize, isize, isize, isize> Body>
    INGRAIN_INLINE static void for_each_pixel(const Call& c, isize height, isize width, isize channels,
                                              const Body& body) {
        const interval lines = c.worker.share(input<0>(c).shape[0] * height);
        for (isize line = lines.begin; line < lines.end; ++line)
            for (isize column = 0; column < width; ++column)
                simd::for_each_vector<Value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    body(line / height, line % height, column, channel, count);
                });
    }

    template <pool_shape S, kernel_call Call>
    INGRAIN_INLINE static void pool_one(const Call& c, isize image, isize row, isize column, isize channel,
                                        isize count) {
        const interval down = S.y.taps(row), across = S.x.taps(column);
        const isize corner = S.input_at(image, S.y.window.source(row, 0), S.x.window.source(column, 0)) + channel;
        Value result = simd::splat<Value>(Largest ? -std::numeric_limits<float>::infinity() : 0);
        [[maybe_unused]] Value winner = simd::splat<Value>(down.begin * S.x.window.taps + across.begin);
        _Pragma("GCC unroll 3") for (isize i = down.begin; i < down.end; ++i) {
            _Pragma("GCC unroll 3") for (isize j = across.begin; j < across.end; ++j) {
                const Value cell = simd::load<Value>(input<0>(c).data + (corner + S.input_at(0, i, j)), count);
                if constexpr (Largest) {
                    const auto wins = (cell > result) || simd::is_nan(cell);
                    result = simd::select(wins, cell, result);
                    winner = simd::select(wins, simd::splat<Value>(i * S.x.window.taps + j), winner);
                } else {
                    result = result + cell;
                }
            }
        }
        const isize at = S.output_at(image, row, column);
        if constexpr (Call::signature.uses(role::output, 1))
            simd::store(output<1>(c).data + at + channel, winner, count);
        deliver(c, Largest ? result : result / simd::splat<Value>(S.divisor(row, column)), at, channel, count);
    }

    template <pool_shape S, kernel_call Call>
    INGRAIN_INLINE static void gather_one(const Call& c, isize image, isize row, isize column, isize channel,
                                          isize count) {
        const interval down = S.y.covering(row), across = S.x.covering(column);
        const Value zero = simd::splat<Value>(0);
        Value total = zero;
        for (isize i = down.begin; i < down.end; ++i)
            for (isize j = across.begin; j < across.end; ++j) {
                const isize at = S.output_at(image, i, j) + channel;
                const Value dy = simd::load<Value>(output_gradient<0>(c).data + at, count);
                if constexpr (Largest) {
                    const isize tap =
                        (row - S.y.window.source(i, 0)) * S.x.window.taps + column - S.x.window.source(j, 0);
                    total = total +
                            simd::select(simd::load<Value>(output<1>(c).data + at, count) == simd::splat<Value>(tap),
                                         dy, zero);
                } else {
                    total = simd::fma(dy, simd::splat<Value>(1 / static_cast<float>(S.divisor(i, j))), total);
                }
            }
        deliver(c, total, S.input_at(image, row, column), channel, count);
    }
};

} // namespace detail::cpu

template <architecture Arch>
struct trainable_op<ops::max_pool2d, backend::cpu<Arch>, layout::nhwc>
    : detail::cpu::pool_kernels<simd::floats<Arch>, true> {};

template <architecture Arch>
struct trainable_op<ops::avg_pool2d, backend::cpu<Arch>, layout::nhwc>
    : detail::cpu::pool_kernels<simd::floats<Arch>, false> {};

} // namespace ingrain
