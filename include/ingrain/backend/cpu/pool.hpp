/// Max and average pooling in NHWC, with vectors along the channels. The gradients gather from the windows that cover
/// each input, so every element is written once.
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/ops/pool.hpp>

#include <limits>

namespace ingrain {
namespace detail::cpu {

/// One axis of a pool. Where no window crosses an edge, or none overlap, a constant plan's ranges fold to constants.
struct pool_axis {
    window_axis window;
    isize inputs = 1;
    isize outputs = 1;
    bool inside = window.before == 0 && window.source(outputs - 1, window.taps) <= inputs;
    bool tiled = window.taps == window.stride && outputs * window.stride >= inputs + window.before;

    INGRAIN_INLINE constexpr interval taps(isize output) const {
        return inside ? interval{0, window.taps} : pooling::taps_inside(window, output, inputs);
    }
    /// The outputs whose windows hold this input.
    INGRAIN_INLINE constexpr interval covering(isize input) const {
        const isize at = input + window.before, last = at / window.stride;
        if (tiled) return {last, last + 1};
        return {divide_up(greater(0, at - window.taps + 1), window.stride), lesser(last + 1, outputs)};
    }
};

struct pool_plan {
    pooling options;
    pool_axis y;
    pool_axis x;
    isize channels = 1;
    batched_count images;

    INGRAIN_INLINE constexpr isize input_at(isize image, isize row, isize column) const {
        return ((image * y.inputs + row) * x.inputs + column) * channels;
    }
    INGRAIN_INLINE constexpr isize output_at(isize image, isize row, isize column) const {
        return ((image * y.outputs + row) * x.outputs + column) * channels;
    }
    INGRAIN_INLINE constexpr isize divisor(isize row, isize column) const {
        return options.divisor(y.window, row, y.inputs) * options.divisor(x.window, column, x.inputs);
    }
};

/// Calls body(image, row) for this thread's share of the rows of all images.
template <kernel_call Call, callable<isize, isize> Body>
INGRAIN_INLINE void for_each_row(const Call& c, isize images, isize height, const Body& body) {
    const interval lines = c.worker.share(images * height);
    for (isize line = lines.begin; line < lines.end; ++line) body(line / height, line % height);
}

/// `winners` may be null.
template <simd::value Value, bool Largest> struct pool {
    using value = Value;

    template <kernel_call Call, handle_of<pool_plan> Plan, result_sink Out, simd::detail::element Index>
    INGRAIN_INLINE static void run(const Call& c, Plan s, Out& out, const float* x, Index* winners) {
        for_each_row(c, s->images(c.samples), s->y.outputs, [&](isize image, isize row) INGRAIN_INLINE_LAMBDA {
            const interval down = s->y.taps(row);
            const isize channels = s->channels, pitch = s->x.inputs * channels, taps = s->x.window.taps;
            for (isize column = 0; column < s->x.outputs; ++column) {
                const interval across = s->x.taps(column);
                const isize corner = s->input_at(image, s->y.window.source(row, 0), s->x.window.source(column, 0)),
                            at = s->output_at(image, row, column);
                simd::for_each_vector<Value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    Value result = simd::splat<Value>(Largest ? -std::numeric_limits<float>::infinity() : 0);
                    [[maybe_unused]] Value winner = simd::splat<Value>(down.begin * taps + across.begin);
                    for_each_tap<Plan>(down, across, [&](isize i, isize j) INGRAIN_INLINE_LAMBDA {
                        const Value cell = simd::load<Value>(x + (corner + channel + i * pitch + j * channels), count);
                        if constexpr (Largest) {
                            const auto wins = (cell > result) || simd::is_nan(cell);
                            result = simd::select(wins, cell, result);
                            winner = simd::select(wins, simd::splat<Value>(i * taps + j), winner);
                        } else {
                            result = result + cell;
                        }
                    });
                    if (Largest && winners != nullptr) simd::store(winners + at + channel, winner, count);
                    out(Largest ? result : result / simd::splat<Value>(s->divisor(row, column)), at, channel, count);
                });
            }
        });
    }

private:
    template <handle_of<pool_plan> Plan, callable<isize, isize> Body>
    INGRAIN_INLINE static void for_each_tap(interval down, interval across, const Body& body) {
        if constexpr (constant_handle<Plan>) {
            _Pragma("GCC unroll 3") for (isize i = down.begin; i < down.end; ++i) {
                _Pragma("GCC unroll 3") for (isize j = across.begin; j < across.end; ++j) body(i, j);
            }
        } else {
            for (isize i = down.begin; i < down.end; ++i)
                for (isize j = across.begin; j < across.end; ++j) body(i, j);
        }
    }
};

template <simd::value Value, bool Largest> struct pool_gradient {
    using value = Value;

    template <kernel_call Call, handle_of<pool_plan> Plan, result_sink Out, simd::detail::element Index>
    INGRAIN_INLINE static void run(const Call& c, Plan s, Out& out, const float* dy,
                                   [[maybe_unused]] const Index* winners) {
        for_each_row(c, s->images(c.samples), s->y.inputs, [&](isize image, isize row) INGRAIN_INLINE_LAMBDA {
            const interval down = s->y.covering(row);
            const Value zero = simd::splat<Value>(0);
            for (isize column = 0; column < s->x.inputs; ++column) {
                const interval across = s->x.covering(column);
                const isize pixel = s->input_at(image, row, column);
                const auto add = [&](Value total, isize i, isize j, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    const isize at = s->output_at(image, i, j) + channel;
                    const Value above = simd::load<Value>(dy + at, count);
                    if constexpr (Largest) {
                        const isize tap =
                            (row - s->y.window.source(i, 0)) * s->x.window.taps + column - s->x.window.source(j, 0);
                        const auto won = simd::load<Value>(winners + at, count) == simd::splat<Value>(tap);
                        return total + simd::select(won, above, zero);
                    } else {
                        return simd::fma(above, simd::splat<Value>(1 / static_cast<float>(s->divisor(i, j))), total);
                    }
                };
                if (s->y.tiled && s->x.tiled) {
                    simd::for_each_vector<Value>(s->channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                        out(add(zero, down.begin, across.begin, channel, count), pixel, channel, count);
                    });
                    continue;
                }
                simd::for_each_vector<Value>(s->channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    Value total = zero;
                    for (isize i = down.begin; i < down.end; ++i)
                        for (isize j = across.begin; j < across.end; ++j) total = add(total, i, j, channel, count);
                    out(total, pixel, channel, count);
                });
            }
        });
    }
};

template <simd::value Value, bool Largest> struct pool_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "windows",
                .cycles = (s.input().size() + s.output().size() * s.options.as<pooling>().window.taps()) * 2 /
                          simd::lanes<Value>,
                .fusion = fusion::rows};
    }
    static constexpr pool_plan prepare(const signature& s) {
        const auto options = s.options.as<pooling>();
        const image_extents in = as_image(s.input(), layout_id::nhwc), out = as_image(s.output(), layout_id::nhwc);
        return {options,
                {options.window.y, in.height, out.height},
                {options.window.x, in.width, out.width},
                in.channels,
                {in.samples, s.input().batched ? in.samples : 0}};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_winners(c, [&]<class Index>() INGRAIN_INLINE_LAMBDA {
            drive<pool<Value, Largest>>(c, prepared<prepare>(c), input<0>(c).data, output<1, Index>(c).data);
        });
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        with_winners(c, [&]<class Index>() INGRAIN_INLINE_LAMBDA {
            drive<pool_gradient<Value, Largest>>(c, prepared<prepare>(c), output_gradient<0>(c).data,
                                                 output<1, const Index>(c).data);
        });
    }

private:
    template <generic_lambda Body>
    INGRAIN_INLINE static void with_winners(const kernel_call auto& c, const Body& body) {
        if constexpr (Largest)
            with_element_of<role::output, 1>(c, [&]<class Index>() INGRAIN_INLINE_LAMBDA {
                if constexpr (std::integral<Index>) body.template operator()<Index>();
            });
        else
            body.template operator()<std::uint8_t>();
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
