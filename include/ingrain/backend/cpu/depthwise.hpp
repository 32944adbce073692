/// Convolutions with one filter for each channel. Vectors run along the channels; the weight is [taps, channels].
#pragma once

#include <ingrain/backend/cpu/weight_gradient.hpp>

namespace ingrain::detail::cpu {

constexpr packing depthwise_packing(const convolution_shape& s, const machine& m) {
    return {s.out.channels, 1, s.window.taps(), 1, static_cast<int>(round_up(s.out.channels, m.lanes)), m.lanes};
}

constexpr isize depthwise_cycles(const convolution_shape& s, const machine& m) { return s.multiply_adds() / m.lanes; }

/// A row of the result is cut into runs of pixels that share each weight they load. The source is read where it lies,
/// so runs that reach beyond it or beyond the row test each cell.
struct depthwise_runs {
    axis_sweep x;
    isize run = 1;  ///< Pixels, a multiple of the phases.
    interval inner; ///< The runs that test nothing.

    constexpr isize count() const { return divide_up(x.result, run); }
    /// Whether a pixel reads through this tap, and if so how far from its run's `origin`.
    INGRAIN_INLINE constexpr bool reads(isize pixel, isize tap) const {
        return !x.transposed || shift(pixel, tap) % x.phases == 0;
    }
    INGRAIN_INLINE constexpr isize column(isize pixel, isize tap) const {
        return x.transposed ? shift(pixel, tap) / x.phases : x.window.source(pixel, tap);
    }
    INGRAIN_INLINE constexpr isize origin(isize index) const { return index * (run / x.phases) * x.stride; }
    INGRAIN_INLINE constexpr isize shift(isize pixel, isize tap) const {
        return pixel + x.window.before - tap * x.window.dilation;
    }
};

constexpr depthwise_runs plan_runs(const axis_sweep& x) {
    depthwise_runs plan{x, round_up(divide_up(x.result, divide_up(x.result, 8)), x.phases), {}};
    const isize step = plan.origin(1), room = x.source - x.lowest - x.reach(plan.run / x.phases);
    plan.inner.begin = lesser(divide_up(-x.lowest, step), plan.count());
    plan.inner.end = greater(plan.inner.begin, room < 0 ? 0 : lesser(room / step + 1, x.result / plan.run));
    return plan;
}

/// One vector of channels in one run. A `Tested` one with a constant index costs no more than the others.
template <simd::value Value, sweep Sweep, bool Tested> struct depthwise_run {
    static constexpr depthwise_runs runs = plan_runs(Sweep.x);
    static constexpr isize size = runs.run, taps = Sweep.x.window.taps,
                           tap_size = round_up(Sweep.channels, simd::lanes<Value>);

    const float* image;
    isize row;  ///< Of the result, counted through all images.
    isize cell; ///< Its row of cells in the image.
    phase_taps down;
    isize index;
    isize channel;
    isize count;

    INGRAIN_INLINE bool has(isize pixel) const { return !Tested || index * size + pixel < Sweep.x.result; }
    INGRAIN_INLINE isize result_at(isize pixel) const {
        return (row * Sweep.x.result + index * size + pixel) * Sweep.channels;
    }

    /// Calls body(row of the source, position of its first tap in the weight) for the rows inside the image.
    template <callable<const float*, isize> Body> INGRAIN_INLINE void for_each_row(const Body& body) const {
        INGRAIN_ROLLED
        for (isize i = 0; i < down.count; ++i)
            if (const isize y = cell * Sweep.y.stride + down.offset + i * Sweep.y.source_step;
                0 <= y && y < Sweep.y.source)
                body(image + y * Sweep.x.source * Sweep.channels + channel,
                     (down.first + i * Sweep.y.tap_step) * taps * tap_size + channel);
    }

    /// sum + factor * what a pixel reads through a tap, if anything.
    INGRAIN_INLINE Value add(Value sum, Value factor, const float* line, isize pixel, isize tap) const {
        const isize x = runs.origin(index) + runs.column(pixel, tap);
        if (!runs.reads(pixel, tap) || !has(pixel) || (Tested && (x < 0 || x >= Sweep.x.source))) return sum;
        return simd::fma(factor, simd::load<Value>(line + x * Sweep.channels, count), sum);
    }
};

constexpr isize result_rows(const sweep& s, isize samples) {
    return s.flat ? s.rows_now(samples) : s.images_now(samples) * s.y.result;
}

/// Calls body(depthwise_run, where to prefetch a run's worth of the result) over these rows, and prefetches the source.
template <simd::value Value, sweep Sweep, generic_lambda Body>
INGRAIN_INLINE void for_each_run(const float* source, interval rows, const Body& body) {
    constexpr depthwise_runs runs = plan_runs(Sweep.x);
    constexpr isize size = runs.run, last = runs.count() - 1, lanes = simd::lanes<Value>, lead = 512;
    constexpr isize source_row = Sweep.x.source * Sweep.channels, result_row = Sweep.x.result * Sweep.channels;
    constexpr isize piece = Sweep.row_step() / Sweep.y.phases, image_size = Sweep.source_size();
    constexpr isize step =
        lookahead_step(Sweep.images * image_size, piece, runs.count() * divide_up(Sweep.channels, lanes));
    INGRAIN_ROLLED
    for (isize row = rows.begin; row < rows.end; ++row) {
        const isize y = row % Sweep.y.result, cell = y / Sweep.y.phases, phase = y % Sweep.y.phases;
        const float* const image = source + row / Sweep.y.result * image_size;
        const phase_taps down = Sweep.y.taps(phase);
        lookahead<step> ahead{image, (cell * Sweep.y.stride + Sweep.y.highest + 1) * source_row + phase * piece + lead};
        const auto visit = [&]<bool Tested>(isize index) INGRAIN_INLINE_LAMBDA {
            const isize next =
                row * result_row + (is_distant(result_row) ? 0 : result_row) + index * size * Sweep.channels + lead;
            simd::for_each_vector<Value>(Sweep.channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                ahead();
                body(depthwise_run<Value, Sweep, Tested>{image, row, cell, down, index, channel, count},
                     next + channel * size);
            });
        };
        constexpr bool first_tested = runs.inner.begin > 0,
                       last_tested = runs.inner.end <= last && (last > 0 || !first_tested);
        constexpr interval between{first_tested ? 1 : 0, last_tested ? last : last + 1};
        if constexpr (first_tested) visit.template operator()<true>(0);
        INGRAIN_ROLLED
        for (isize index = between.begin; index < between.end; ++index) {
            if (runs.inner.contains(index)) {
                if constexpr (runs.inner.size() > 0) visit.template operator()<false>(index);
            } else if constexpr (runs.inner.size() < between.size()) {
                visit.template operator()<true>(index);
            }
        }
        if constexpr (last_tested) visit.template operator()<true>(last);
    }
}

/// The forward pass or the input gradient. Delivers every pixel once.
template <simd::value Value, sweep Sweep, bool Biased, kernel_call Call>
INGRAIN_INLINE void depthwise(const Call& c, const float* source, const float* weight, const float* bias) {
    const auto compute = [&]<bool Tested>(const depthwise_run<Value, Sweep, Tested>& run,
                                          isize next) INGRAIN_INLINE_LAMBDA {
        using shape = depthwise_run<Value, Sweep, Tested>;
        prefetch_result<shape::size * simd::lanes<Value>>(c, next);
        Value sums[static_cast<std::size_t>(shape::size)];
        INGRAIN_UNROLL
        for (Value& sum : sums) sum = Biased ? simd::load<Value>(bias + run.channel, run.count) : simd::splat<Value>(0);
        run.for_each_row([&](const float* line, isize first) INGRAIN_INLINE_LAMBDA {
            INGRAIN_UNROLL
            for (isize pixel = 0; pixel < shape::size; ++pixel) {
                INGRAIN_UNROLL_WINDOW
                for (isize tap = 0; tap < shape::taps; ++tap)
                    sums[pixel] = run.add(sums[pixel], simd::load<Value>(weight + first + tap * shape::tap_size), line,
                                          pixel, tap);
            }
        });
        INGRAIN_UNROLL
        for (isize pixel = 0; pixel < shape::size; ++pixel)
            if (run.has(pixel)) deliver(c, sums[pixel], run.result_at(pixel), run.channel, run.count);
    };
    for_each_run<Value, Sweep>(source, c.worker.share(result_rows(Sweep, c.samples)), compute);
}

constexpr isize depthwise_chunks(const convolution_shape& s, const machine& m) {
    return chunks_of(s.swept(false), machine::jobs_for(depthwise_cycles(s, m)));
}

/// Delivers the packed weight gradient. Needs `Chunks` gradients of shared scratch.
template <simd::value Value, sweep Sweep, isize Chunks, kernel_call Call>
INGRAIN_INLINE void depthwise_weight_gradient(const Call& c, const float* input, const float* output_gradient) {
    constexpr isize lanes = simd::lanes<Value>,
                    size = round_up(Sweep.channels, lanes) * Sweep.y.window.taps * Sweep.x.window.taps;
    const interval jobs = c.worker.share(Chunks);
    INGRAIN_ROLLED
    for (isize chunk = jobs.begin; chunk < jobs.end; ++chunk) {
        float* const partial = static_cast<float*>(c.shared_scratch) + chunk * size;
        simd::fill<Value>(partial, size);
        const auto add = [&]<bool Tested>(const depthwise_run<Value, Sweep, Tested>& run,
                                          isize next) INGRAIN_INLINE_LAMBDA {
            using shape = depthwise_run<Value, Sweep, Tested>;
            prefetch<shape::size * lanes>(output_gradient, next);
            Value dy[static_cast<std::size_t>(shape::size)];
            INGRAIN_UNROLL
            for (isize pixel = 0; pixel < shape::size; ++pixel)
                dy[pixel] = run.has(pixel)
                                ? simd::load<Value>(output_gradient + run.result_at(pixel) + run.channel, run.count)
                                : simd::splat<Value>(0);
            run.for_each_row([&](const float* line, isize first) INGRAIN_INLINE_LAMBDA {
                INGRAIN_UNROLL_WINDOW
                for (isize tap = 0; tap < shape::taps; ++tap) {
                    float* const target = partial + first + tap * shape::tap_size;
                    Value sums[] = {simd::load<Value>(target), simd::splat<Value>(0)}; // two chains hide latency
                    INGRAIN_UNROLL
                    for (isize pixel = 0; pixel < shape::size; ++pixel)
                        sums[pixel % 2] = run.add(sums[pixel % 2], dy[pixel], line, pixel, tap);
                    simd::store(target, sums[0] + sums[1]);
                }
            });
        };
        for_each_run<Value, Sweep>(input, piece_of(result_rows(Sweep, c.samples), chunk, Chunks), add);
    }
    deliver_partials<Value, size>(c, Chunks);
}

} // namespace ingrain::detail::cpu
