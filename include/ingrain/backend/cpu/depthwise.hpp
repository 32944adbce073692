/// Convolutions with one filter for each channel. Vectors run along the channels; the weight is [taps, channels].
#pragma once

#include <ingrain/backend/cpu/weight_gradient.hpp>

namespace ingrain::detail::cpu {

constexpr packing depthwise_packing(const convolution_shape& s, const machine& m) {
    return {s.out.channels, 1, s.window.taps(), 1, static_cast<int>(round_up(s.out.channels, m.lanes)), m.lanes};
}

constexpr isize depthwise_cycles(const convolution_shape& s, const machine& m) { return s.multiply_adds() / m.lanes; }

/// A job is one band of one image.
struct depthwise_sweep {
    cpu::sweep sweep;
    isize band = 1;
};

constexpr depthwise_sweep plan_depthwise(const convolution_shape& s, bool transposed, const machine& m) {
    const sweep swept = s.swept(transposed);
    return {swept, swept.band_rows(machine::jobs_for(depthwise_cycles(s, m)), 1)};
}

/// One row of cells, in runs of pixels that share each weight they load.
template <simd::value Value, sweep Sweep, bool Biased, kernel_call Call>
INGRAIN_INLINE void depthwise_row(const Call& c, const band_work& work, isize y, const float* weight,
                                  [[maybe_unused]] const float* bias) {
    constexpr isize lanes = simd::lanes<Value>, pitch = Sweep.pitch(), tap_size = round_up(Sweep.channels, lanes);
    constexpr isize run = divide_up(Sweep.x.cells, divide_up(Sweep.x.cells, 8)), step = Sweep.x.stride * Sweep.channels;
    const phase_taps down = Sweep.y.taps(work.phase_y), across = Sweep.x.taps(work.phase_x);
    const float* const line =
        work.source + Sweep.offset(down.offset, across.offset) + (y - work.first) * Sweep.y.stride * pitch;
    const isize cells = Sweep.x.cells_of(work.phase_x);

    INGRAIN_ROLLED
    for (isize x = 0; x < cells; x += run) {
        const isize left = lesser(x, Sweep.x.cells - run), right = lesser(x + run, cells);
        simd::for_each_vector<Value>(Sweep.channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
            Value sums[static_cast<std::size_t>(run)];
            INGRAIN_UNROLL
            for (isize at = 0; at < run; ++at)
                sums[at] = Biased ? simd::load<Value>(bias + channel, count) : simd::splat<Value>(0);
            INGRAIN_ROLLED
            for (isize i = 0; i < down.count; ++i) {
                INGRAIN_ROLLED
                for (isize j = 0; j < across.count; ++j) {
                    const isize tap =
                        (down.first + i * Sweep.y.tap_step) * Sweep.x.window.taps + across.first + j * Sweep.x.tap_step;
                    const Value factor = simd::load<Value>(weight + tap * tap_size + channel);
                    const float* const source = line + i * Sweep.y.source_step * pitch +
                                                j * Sweep.x.source_step * Sweep.channels + left * step + channel;
                    INGRAIN_UNROLL
                    for (isize at = 0; at < run; ++at)
                        sums[at] = simd::fma(factor, simd::load<Value>(source + at * step, count), sums[at]);
                }
            }
            alignas(memory_alignment) float finished[static_cast<std::size_t>(run * lanes)];
            INGRAIN_UNROLL
            for (isize at = 0; at < run; ++at) simd::store(finished + at * lanes, sums[at]);
            INGRAIN_ROLLED
            for (isize cell = x; cell < right; ++cell)
                deliver(c, simd::load<Value>(finished + (cell - left) * lanes),
                        result_row<Sweep>(work, y, cell, Sweep.channels), channel, count);
        });
    }
}

/// The forward pass or the input gradient. Delivers every pixel once, and needs the sweep's staging for each thread.
template <simd::value Value, depthwise_sweep Plan, bool Biased, kernel_call Call>
INGRAIN_INLINE void depthwise(const Call& c, const float* source, const float* weight, const float* bias) {
    const isize rows = Plan.sweep.rows_now(c.samples), bands = divide_up(rows, Plan.band);
    const interval jobs = c.worker.share(Plan.sweep.images_now(c.samples) * bands);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize top = job % bands * Plan.band;
        for_each_phase<Value, Plan.sweep>(source, job / bands, {top, lesser(top + Plan.band, rows)}, 1,
                                          static_cast<float*>(c.thread_scratch),
                                          [&](const band_work& work) INGRAIN_INLINE_LAMBDA {
                                              INGRAIN_ROLLED
                                              for (isize y = work.rows.begin; y < work.rows.end; ++y)
                                                  depthwise_row<Value, Plan.sweep, Biased>(c, work, y, weight, bias);
                                          });
    }
}

constexpr pixel_sum plan_depthwise_gradient(const convolution_shape& s, const machine& m) {
    return plan_pixel_sum(s.swept(false), depthwise_packing(s, m).size(), machine::jobs_for(depthwise_cycles(s, m)));
}

/// Adds one unit to the partial gradient of `count` channels, a register's worth of taps at a time.
template <simd::value Value, sweep Sweep>
INGRAIN_INLINE void depthwise_gradient_unit(const unit_work& work, isize channel, isize count) {
    constexpr isize taps = isize{Sweep.y.window.taps} * Sweep.x.window.taps,
                    block = divide_up(taps, divide_up(taps, 12));
    constexpr isize pitch = Sweep.pitch(), tap_size = round_up(Sweep.channels, simd::lanes<Value>);
    INGRAIN_ROLLED
    for (isize first = 0; first < taps; first += block) {
        Value sums[static_cast<std::size_t>(block)];
        INGRAIN_UNROLL
        for (isize at = 0; at < block; ++at) sums[at] = simd::splat<Value>(0);
        INGRAIN_ROLLED
        for (isize y = 0; y < work.rows; ++y) {
            INGRAIN_ROLLED
            for (isize x = 0; x < Sweep.x.cells; ++x) {
                const Value dy =
                    simd::load<Value>(work.output_gradient + (y * Sweep.x.cells + x) * Sweep.channels + channel, count);
                const float* const source =
                    work.input + y * Sweep.y.stride * pitch + x * Sweep.x.stride * Sweep.channels + channel;
                INGRAIN_UNROLL
                for (isize at = 0; at < block; ++at) {
                    const isize tap = block == taps ? at : lesser(first + at, taps - 1);
                    const isize offset = tap / Sweep.x.window.taps * Sweep.y.source_step * pitch +
                                         tap % Sweep.x.window.taps * Sweep.x.source_step * Sweep.channels;
                    sums[at] = simd::fma(dy, simd::load<Value>(source + offset, count), sums[at]);
                }
            }
        }
        INGRAIN_UNROLL
        for (isize at = 0; at < block; ++at) {
            if (first + at >= taps) continue;
            float* const target = work.partial + (first + at) * tap_size + channel;
            simd::store(target, work.first ? sums[at] : sums[at] + simd::load<Value>(target));
        }
    }
}

/// Delivers the packed weight gradient. Needs Plan.chunks gradients of shared scratch, and staging for each thread.
template <simd::value Value, pixel_sum Plan, kernel_call Call>
INGRAIN_INLINE void depthwise_weight_gradient(const Call& c, const float* input, const float* output_gradient) {
    constexpr sweep s = Plan.sweep;
    const isize units = Plan.units(c.samples), chunks = lesser(Plan.chunks, units);
    const interval jobs = c.worker.share(chunks);
    for (isize chunk = jobs.begin; chunk < jobs.end; ++chunk) {
        const interval mine = piece_of(units, chunk, chunks);
        for (isize unit = mine.begin; unit < mine.end; ++unit) {
            const isize image = unit / Plan.bands(c.samples);
            const interval rows = Plan.rows(unit, c.samples);
            const unit_work work{bring_band<Value, s>(input + image * Plan.sweep.source_size(), rows,
                                                      static_cast<float*>(c.thread_scratch)),
                                 output_gradient + (image * s.y.cells + rows.begin) * s.x.cells * s.channels,
                                 rows.size(), static_cast<float*>(c.shared_scratch) + chunk * Plan.size,
                                 unit == mine.begin};
            simd::for_each_vector<Value>(s.channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                depthwise_gradient_unit<Value, Plan.sweep>(work, channel, count);
            });
        }
    }
    deliver_partials<Value, Plan.size>(c, chunks);
}

} // namespace ingrain::detail::cpu
