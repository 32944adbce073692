/// How a convolution, or its input gradient, sweeps over an NHWC source: which taps each cell of the result reads, and
/// bands of source rows with their zero padding in place, so that inner loops have no edge cases.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/backend/cpu/prologue.hpp>
#include <ingrain/ops/window.hpp>

#include <numeric>

namespace ingrain::detail::cpu {

/// The taps of one phase: tap first + j * tap_step reads the source at cell * stride + offset + j * source_step.
struct phase_taps {
    isize first = 0;
    isize count = 0;
    isize offset = 0;
};

/// One axis. Result index cell * phases + phase belongs to a cell and a phase. A convolution has one phase. Its input
/// gradient has one for each step of the stride, each a convolution of stride 1 with some of the taps.
struct axis_sweep {
    window_axis window;
    bool transposed = false;
    isize source = 1;
    isize result = 1;
    isize phases = 1;
    isize cells = 1;
    isize stride = 1;
    isize tap_step = 1;
    isize source_step = 1;
    isize lowest = 0; ///< The offsets that any phase reads, and 0.
    isize highest = 0;

    INGRAIN_INLINE constexpr phase_taps taps(isize phase) const {
        if (!transposed) return {0, window.taps, -window.before};
        for (isize tap = 0; tap < tap_step && tap < window.taps; ++tap) {
            const isize reach = phase + window.before - tap * window.dilation;
            if (reach % phases == 0) return {tap, divide_up(window.taps - tap, tap_step), reach / phases};
        }
        return {};
    }
    /// How many cells have this phase.
    INGRAIN_INLINE constexpr isize cells_of(isize phase) const { return (result - phase + phases - 1) / phases; }
    /// How much of the source a run of cells reads.
    INGRAIN_INLINE constexpr isize reach(isize count) const { return (count - 1) * stride + highest - lowest + 1; }
    constexpr bool leaves_source() const { return lowest < 0 || lowest + reach(cells) > source; }
};

constexpr axis_sweep sweep_axis(const window_axis& window, isize inputs, isize outputs, bool transposed) {
    if (!transposed)
        return {window,
                false,
                inputs,
                outputs,
                1,
                outputs,
                window.stride,
                1,
                window.dilation,
                -window.before,
                window.span() - 1 - window.before};
    const int common = std::gcd(window.stride, window.dilation);
    axis_sweep sweep{window,
                     true,
                     outputs,
                     inputs,
                     window.stride,
                     divide_up(inputs, window.stride),
                     1,
                     window.stride / common,
                     -window.dilation / common};
    for (isize phase = 0; phase < sweep.phases; ++phase) {
        const phase_taps taps = sweep.taps(phase);
        if (taps.count == 0) continue;
        sweep.highest = greater(sweep.highest, taps.offset);
        sweep.lowest = lesser(sweep.lowest, taps.offset + (taps.count - 1) * sweep.source_step);
    }
    return sweep;
}

struct sweep {
    axis_sweep y;
    axis_sweep x;
    isize channels = 1; ///< Of the source.
    isize images = 1;
    isize batch = 0;         ///< The largest batch, or 0 if the tensors have none.
    bool flat = false;       ///< All pixels of all samples are the rows of one image, one pixel wide.
    bool normalised = false; ///< Whether the source passes through a prologue.

    bool staged = y.leaves_source() || x.leaves_source();            ///< Whether bands need padding, and so a copy.
    isize pitch = (staged ? x.reach(x.cells) : x.source) * channels; ///< From row to row of a band.
    isize source_size = y.source * x.source * channels;
    isize row_step = y.stride * x.source * channels; ///< How far one row of cells moves through the source.
    batched_count images_now{images, flat ? 0 : batch};
    batched_count rows_now{y.cells, flat ? batch : 0};

    constexpr isize staging_floats(isize band) const {
        return staged || normalised ? round_up(y.reach(band) * pitch, memory_alignment) : 0;
    }
    /// From the start of a band to what its first cell reads at these offsets.
    INGRAIN_INLINE constexpr isize offset(isize down, isize across) const {
        return (down - y.lowest) * pitch + (across - x.lowest) * channels;
    }

    /// Rows of cells in a band of at most `fitting` that, where the images are few, leaves `jobs` bands in all.
    constexpr isize band_rows(isize fitting, isize jobs, isize multiple) const {
        const isize bands = greater(divide_up(y.cells, fitting), divide_up(jobs, images));
        return lesser(y.cells, round_up(divide_up(y.cells, bands), multiple));
    }
};

/// The extents of a convolution; a dense layer is one with a single tap.
struct convolution_shape {
    image_extents in;
    image_extents out;
    ingrain::window window;
    int groups = 1;
    bool batched = false;
    bool normalised = false; ///< Whether the input passes through a prologue.

    constexpr bool pointwise() const {
        return window.taps() == 1 && window.y.stride * window.x.stride == 1 && in.pixels() == out.pixels();
    }
    constexpr isize multiply_adds() const {
        return out.samples * out.sample_size() * window.taps() * (in.channels / groups);
    }

    constexpr sweep swept(bool transposed) const {
        const isize channels = transposed ? out.channels : in.channels, most = batched ? in.samples : 0,
                    rows = in.samples * in.pixels();
        if (pointwise())
            return {sweep_axis({}, rows, rows, transposed),
                    sweep_axis({}, 1, 1, transposed),
                    channels,
                    1,
                    most,
                    true,
                    normalised};
        return {sweep_axis(window.y, in.height, out.height, transposed),
                sweep_axis(window.x, in.width, out.width, transposed),
                channels,
                in.samples,
                most,
                false,
                normalised};
    }
};

/// The source of these rows of cells, from its lowest offsets on: in `image` itself, or copied to `staging`.
template <simd::value Value, handle_of<sweep> Sweep>
INGRAIN_INLINE const float* stage_band(Sweep s, const prologue& first, const float* image, interval rows,
                                       float* staging) {
    const isize pitch = s->pitch, source_pitch = s->x.source * s->channels,
                top = rows.begin * s->y.stride + s->y.lowest;
    const auto copy = [&](const float* source, float* target, isize floats) INGRAIN_INLINE_LAMBDA {
        if (!s->normalised) return simd::copy<Value>(source, target, floats);
        normalise<Value>(first, source, target, {floats / s->channels, 0, s->channels, s->channels, s->channels});
    };
    if (!s->staged) {
        if (!s->normalised) return image + top * pitch;
        copy(image + top * pitch, staging, s->y.reach(rows.size()) * pitch);
        return staging;
    }
    const isize before = lesser(-s->x.lowest * s->channels, pitch), inside = lesser(source_pitch, pitch - before);
    for (isize row = 0, end = s->y.reach(rows.size()); row < end; ++row) {
        float* const line = staging + row * pitch;
        if (top + row < 0 || top + row >= s->y.source) {
            simd::fill<Value>(line, pitch);
            continue;
        }
        simd::fill<Value>(line, before);
        copy(image + (top + row) * source_pitch, line + before, inside);
        simd::fill<Value>(line + before + inside, pitch - before - inside);
    }
    return staging;
}

/// Like stage_band, but always copies, takes only these `channels`, and staggers the pixels.
template <simd::value Value, handle_of<sweep> Sweep>
INGRAIN_INLINE const float* stage_channels(Sweep s, const prologue& first, interval channels, const float* image,
                                           interval rows, float* staging) {
    const isize count = channels.size(), columns = s->x.reach(s->x.cells), pixel = staggered(count),
                top = rows.begin * s->y.stride + s->y.lowest;
    const auto source = [&](isize y, isize x) INGRAIN_INLINE_LAMBDA {
        return image + (y * s->x.source + x) * s->channels + channels.begin;
    };
    const auto normalise_run = [&](isize y, isize x, isize pixels, float* target) INGRAIN_INLINE_LAMBDA {
        normalise<Value>(first, source(y, x), target, {pixels, channels.begin, count, s->channels, pixel});
    };
    if (s->normalised && s->flat) {
        normalise_run(top, 0, rows.size(), staging);
        return staging;
    }
    for (isize row = 0, end = s->y.reach(rows.size()); row < end; ++row)
        for (isize column = 0; column < columns; ++column) {
            const isize y = top + row, x = s->x.lowest + column;
            float* const target = staging + (row * columns + column) * pixel;
            if (s->staged && (y < 0 || y >= s->y.source || x < 0 || x >= s->x.source))
                simd::fill<Value>(target, count);
            else if (!s->normalised)
                simd::copy<Value>(source(y, x), target, count);
            else if (x == 0)
                normalise_run(y, 0, lesser(s->x.source, columns - column), target);
        }
    return staging;
}

} // namespace ingrain::detail::cpu
