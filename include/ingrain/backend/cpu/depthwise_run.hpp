/// The micro-kernel of a depthwise convolution: one vector of channels, for a run of pixels in a row of the result.
/// The source is read where it lies, so a run near an edge tests the columns that it reads. A prologue works on what is
/// loaded: though it sees each row several times, that is faster than staging them.
#pragma once

#include <ingrain/backend/cpu/sweep.hpp>

namespace ingrain::detail::cpu {

inline constexpr int usual_run = 8;

/// What is unrolled of a window's width. Without taps, nothing is: each tap is loaded for each pixel.
struct run_form {
    int pixels = usual_run;
    int taps = 0;
    int stride = 1;
    bool transposed = false;
    int parity = 0; ///< Of a transposed window: its padding before, modulo the stride.

    friend constexpr bool operator==(const run_form&, const run_form&) = default;

    /// The columns of the source that a run reads, from `lowest` to `highest`.
    constexpr int lowest() const { return transposed ? -((taps - 1 - parity) / stride) : 0; }
    constexpr int highest() const {
        return transposed ? (pixels - 1 + parity) / stride : (pixels - 1) * stride + taps - 1;
    }
    /// The pixel that reads a column through a tap. It may lie outside the run.
    INGRAIN_INLINE constexpr int pixel_of(int column, int tap) const {
        if (transposed) return column * stride - parity + tap;
        return (column - tap) % stride == 0 ? (column - tap) / stride : -1;
    }
};

/// Short windows without gaps slide: each column is loaded once, for all pixels that read it.
constexpr run_form form_of(const axis_sweep& x, isize pixels) {
    constexpr int most_taps = 7, most_columns = 32;
    const window_axis& window = x.window;
    const run_form sliding{static_cast<int>(pixels), window.taps, window.stride, x.transposed,
                           x.transposed ? window.before % window.stride : 0};
    const bool slides = window.dilation == 1 && window.taps <= most_taps && pixels % x.phases == 0 &&
                        sliding.highest() - sliding.lowest() < most_columns;
    return slides ? sliding : run_form{sliding.pixels};
}

/// The run-time executor has these, of which the first serves any window.
inline constexpr std::array<run_form, 11> runtime_forms{{{},
                                                         {usual_run, 3, 1},
                                                         {usual_run, 3, 2},
                                                         {usual_run, 3, 1, true},
                                                         {usual_run, 3, 2, true, 0},
                                                         {usual_run, 3, 2, true, 1},
                                                         {usual_run, 5, 1},
                                                         {usual_run, 5, 2},
                                                         {usual_run, 5, 1, true},
                                                         {usual_run, 5, 2, true, 0},
                                                         {usual_run, 5, 2, true, 1}}};

template <simd::value Value, run_form Form, bool Tested, handle_of<sweep> Sweep, callable<Value> Prologue>
struct depthwise_run {
    static constexpr int size = Form.pixels;
    static constexpr int group = Form.taps > 0 ? Form.taps : 1; ///< The taps that `for_each_product` takes at once.

    Sweep s;
    const float* image;
    isize result; ///< The element at which the run's first pixel starts.
    isize top;    ///< The row of the source that its first tap reads.
    phase_taps down;
    isize first; ///< Pixel, in its row.
    isize channel;
    isize count;
    Prologue before;

    INGRAIN_INLINE bool has(isize pixel) const { return !Tested || first + pixel < s->x.result; }
    INGRAIN_INLINE isize result_at(isize pixel) const { return result + pixel * s->channels; }
    INGRAIN_INLINE isize tap_size() const { return round_up(s->channels, simd::lanes<Value>); }

    /// Calls body(row of the source, first tap, its position in the weight) for each group of taps inside the image.
    template <callable<const float*, isize, isize> Body> INGRAIN_INLINE void for_each_group(const Body& body) const {
        const isize taps = Form.taps > 0 ? Form.taps : s->x.window.taps;
        INGRAIN_ROLLED
        for (isize i = 0; i < down.count; ++i) {
            const isize y = top + i * s->y.source_step;
            if (y < 0 || y >= s->y.source) continue;
            for (isize tap = 0; tap < taps; tap += group)
                body(image + y * s->x.source * s->channels + channel, tap,
                     ((down.first + i * s->y.tap_step) * taps + tap) * tap_size() + channel);
        }
    }

    /// Calls body(pixel, tap in the group, what the pixel reads through that tap).
    template <callable<int, int, Value> Body>
    INGRAIN_INLINE void for_each_product(const float* line, [[maybe_unused]] isize tap, const Body& body) const {
        const window_axis& window = s->x.window;
        const isize channels = s->channels, width = s->x.source;
        const auto inside = [width](isize x) INGRAIN_INLINE_LAMBDA {
            return !Tested || static_cast<std::size_t>(x) < static_cast<std::size_t>(width);
        };
        if constexpr (Form.taps > 0) {
            constexpr int lowest = Form.lowest(), highest = Form.highest();
            const isize origin = Form.transposed ? first / Form.stride + window.before / Form.stride
                                                 : first * Form.stride - window.before;
            INGRAIN_UNROLL
            for (int column = lowest; column <= highest; ++column) {
                if (!inside(origin + column)) continue;
                const Value x = before(simd::load<Value>(line + (origin + column) * channels, count));
                INGRAIN_UNROLL
                for (int own = 0; own < Form.taps; ++own)
                    if (const int pixel = Form.pixel_of(column, own); 0 <= pixel && pixel < size) body(pixel, own, x);
            }
        } else {
            const isize phases = s->x.phases, lead = size % phases == 0 ? 0 : first % phases;
            INGRAIN_UNROLL
            for (int pixel = 0; pixel < size; ++pixel) {
                isize x = window.source(first + pixel, tap);
                if (s->x.transposed) {
                    const isize shift = lead + pixel + window.before - tap * window.dilation;
                    if (phases > 1 && shift % phases != 0) continue;
                    x = phases > 1 ? first / phases + shift / phases : first + shift;
                }
                if (has(pixel) && inside(x)) body(pixel, 0, before(simd::load<Value>(line + x * channels, count)));
            }
        }
    }
};

} // namespace ingrain::detail::cpu
