/// A convolution's forward pass and its input gradient: the same product of pixels and weight panels, the second with
/// the weight transposed.
#pragma once

#include <ingrain/backend/cpu/lookahead.hpp>
#include <ingrain/backend/cpu/sweep.hpp>
#include <ingrain/backend/cpu/tile.hpp>

namespace ingrain::detail::cpu {

constexpr packing weight_packing_of(const convolution_shape& s, const machine& m) {
    return choose_packing(s.out.channels, s.in.channels / s.groups, s.window.taps(), s.groups, m);
}

/// A job is one band of one image against one slab of panels.
struct correlation {
    cpu::sweep sweep;
    packing stored; ///< The weight as it lies in memory.
    packing panels; ///< The weight as the tiles read it.
    tile_shape tile;
    isize slab = 1;
    isize band = 1;
    isize cycles = 0;
    bool streams = false; ///< Whether it does few multiply-adds for each float that it moves.

    constexpr bool transposed() const { return sweep.y.transposed; }
    constexpr isize all_panels() const { return panels.groups * panels.panels(); }
    constexpr isize panel_floats() const { return panels.depth() * panels.panel; }
    /// The floats of the result that one row of cells makes.
    constexpr isize result_row() const { return sweep.y.phases * sweep.x.result * panels.outputs; }
    /// A job prefetches the next band, by this much of the source for each pixel of each panel.
    constexpr isize source_step() const {
        return !streams ? 0
                        : lookahead_step(sweep.images * sweep.source_size(), band * sweep.row_step(),
                                         band * sweep.y.phases * sweep.x.result * slab);
    }
    constexpr isize scratch_floats() const {
        return sweep.staging_floats(band) + (transposed() ? slab * panel_floats() : 0);
    }
};

constexpr correlation plan_correlation(const convolution_shape& s, bool transposed, const machine& m) {
    correlation plan{s.swept(transposed), weight_packing_of(s, m), {}, {}};
    plan.panels = transposed ? choose_packing(s.in.channels, s.out.channels / s.groups, s.window.taps(), s.groups, m)
                             : plan.stored;
    plan.tile = choose_tile(plan.sweep.y.cells, plan.sweep.x.cells, plan.panels.panel / m.lanes, m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes);

    // Threads divide whichever is larger, the weight or the images, so that each reads only its share of it.
    const isize jobs = machine::jobs_for(plan.cycles);
    const bool by_weight = plan.panels.size() > plan.sweep.images * plan.sweep.source_size();
    const isize fitting = greater(1, machine::cache_block / plan.panel_floats());
    plan.slab = divide_up(plan.all_panels(), greater(divide_up(plan.all_panels(), fitting), by_weight ? jobs : 1));
    // Where memory is the limit, a band and its result stay in the first-level cache while the next is prefetched.
    constexpr isize least_pixels = 48, least_intensity = 50;
    plan.streams = s.multiply_adds() < least_intensity * s.in.samples * (s.in.sample_size() + s.out.sample_size());
    const isize rows = plan.streams && !plan.sweep.staged()
                           ? greater(machine::cache_block / 4 / (plan.sweep.row_step() + plan.result_row()),
                                     divide_up(least_pixels, plan.sweep.x.cells))
                           : greater(1, machine::cache_block / (plan.sweep.pitch() * plan.sweep.y.stride));
    plan.band = plan.sweep.band_rows(rows, divide_up(jobs, divide_up(plan.all_panels(), plan.slab)), plan.tile.height);
    return plan;
}

/// Writes one panel of the transposed weight, [taps, outputs, panel width], from the stored weight.
template <simd::value Value, packing From, packing To>
INGRAIN_INLINE void transpose_panel(const float* weight, isize group, isize index, float* panel) {
    constexpr packing from = From, to = To;
    constexpr isize lanes = simd::lanes<Value>, inputs = from.inputs, outputs = to.inputs;
    const isize width = to.panel_width(index);
    for (isize output = 0; output < outputs; output += lanes) {
        const isize pitch = from.panel_width(output / from.panel);
        const float* const source = weight + from.panel_start(group, output / from.panel) + output % from.panel;
        for (isize tap = 0; tap < from.taps; ++tap)
            for (isize column = 0; column < width; column += lanes) {
                const isize input = index * to.panel + column;
                simd::transpose_block<Value>(source + (tap * inputs + input) * pitch, pitch,
                                             panel + (tap * outputs + output) * width + column, width,
                                             inputs % lanes == 0 ? lanes : lesser(lanes, inputs - input),
                                             outputs % lanes == 0 ? lanes : lesser(lanes, outputs - output), lanes);
            }
    }
}

/// One band of one image in one phase.
struct band_work {
    const float* source = nullptr; ///< From bring_band, for the cells from row `first` on.
    isize first = 0;
    interval rows;
    isize image = 0;
    isize phase_y = 0;
    isize phase_x = 0;
};

/// The element at which a cell's row of `channels` starts in the result.
template <sweep Sweep> INGRAIN_INLINE isize result_row(const band_work& work, isize y, isize x, isize channels) {
    return ((work.image * Sweep.y.result + y * Sweep.y.phases + work.phase_y) * Sweep.x.result + x * Sweep.x.phases +
            work.phase_x) *
           channels;
}

/// Brings in a band, reaching back so that it has `least` rows, and calls body(work) for each phase.
template <simd::value Value, sweep Sweep, callable<const band_work&> Body>
INGRAIN_INLINE void for_each_phase(const float* source, isize image, interval rows, isize least, float* staging,
                                   const Body& body) {
    const isize first = lesser(rows.begin, Sweep.y.cells - least);
    const float* const band =
        bring_band<Value, Sweep>(source + image * Sweep.source_size(), {first, rows.end}, staging);
    INGRAIN_ROLLED
    for (isize phase = 0; phase < Sweep.y.phases * Sweep.x.phases; ++phase) {
        const isize phase_y = phase / Sweep.x.phases;
        body(band_work{band,
                       first,
                       {rows.begin, lesser(rows.end, Sweep.y.cells_of(phase_y))},
                       image,
                       phase_y,
                       phase % Sweep.x.phases});
    }
}

template <simd::value Value, correlation Plan, int Columns, bool Biased, kernel_call Call, callable Ahead>
INGRAIN_INLINE void correlate_panel(const Call& c, const band_work& work, const float* panel, const float* bias,
                                    isize group, isize index, Ahead& ahead) {
    constexpr sweep s = Plan.sweep;
    constexpr int lanes = simd::lanes<Value>, vectors = static_cast<int>(divide_up(Columns, lanes));
    constexpr isize width = isize{vectors} * lanes, depth = Plan.panels.inputs, tap_size = depth * width,
                    pitch = s.pitch();
    constexpr tile_shape tile{Plan.tile.height, Plan.tile.width, vectors};
    const phase_taps down = Plan.sweep.y.taps(work.phase_y), across = Plan.sweep.x.taps(work.phase_x);

    tile_walk walk{s.y.stride * pitch,
                   s.x.stride * s.channels,
                   {down.count, s.y.source_step * pitch, s.y.tap_step * s.x.window.taps * tap_size},
                   {across.count, s.x.source_step * s.channels, s.x.tap_step * tap_size},
                   {depth, 1, width}};
    if constexpr (s.x.source_step == 1 && depth == s.channels) { // a row of taps is contiguous in both operands
        walk.inner.count *= across.count;
        walk.middle.count = 1;
    }
    constexpr isize result_ahead = (s.flat && Plan.streams ? Plan.band : tile.height) * Plan.result_row();
    const isize first_column = group * Plan.panels.group_outputs() + index * Plan.panels.panel;
    multiply_grid<Value, tile>(work.source + Plan.sweep.offset(down.offset, across.offset) + group * depth,
                               panel + (down.first * s.x.window.taps + across.first) * tap_size, walk, work.first,
                               work.rows, s.y.cells - tile.height, {0, Plan.sweep.x.cells_of(work.phase_x)},
                               s.x.cells - tile.width, [&](isize y, isize x, const float* sums) INGRAIN_INLINE_LAMBDA {
                                   const isize row = result_row<Plan.sweep>(work, y, x, Plan.panels.outputs);
                                   ahead();
                                   prefetch_result<Columns>(c, row + first_column + result_ahead);
                                   INGRAIN_UNROLL
                                   for (isize at = 0; at < Columns; at += lanes) {
                                       const isize count = lesser(lanes, Columns - at);
                                       Value sum = simd::load<Value>(sums + at);
                                       if constexpr (Biased)
                                           sum = sum + simd::load<Value>(bias + first_column + at, count);
                                       deliver(c, sum, row, first_column + at, count);
                                   }
                               });
}

/// Delivers every pixel of the result once. Needs Plan.scratch_floats() for each thread. May read rows of `source`
/// beyond this call's samples, but not beyond the largest batch.
template <simd::value Value, correlation Plan, bool Biased, kernel_call Call>
INGRAIN_INLINE void correlate(const Call& c, const float* source, const float* weight, const float* bias) {
    constexpr isize panels = Plan.panels.panels(), slabs = divide_up(Plan.all_panels(), Plan.slab);
    auto* const staging = static_cast<float*>(c.thread_scratch);
    constexpr isize staged = Plan.sweep.staging_floats(Plan.band), image_size = Plan.sweep.source_size(),
                    row_step = Plan.sweep.row_step();
    [[maybe_unused]] float* const turned = staging + staged;
    const isize rows = Plan.sweep.rows_now(c.samples), bands = divide_up(rows, Plan.band),
                per_slab = Plan.sweep.images_now(c.samples) * bands;

    const interval jobs = c.worker.share(slabs * per_slab);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize first = slabs == 1 ? 0 : job / per_slab * Plan.slab,
                    end = lesser(first + Plan.slab, Plan.all_panels());
        const isize part = job % per_slab, top = part % bands * Plan.band;
        if constexpr (Plan.transposed())
            for (isize at = first; at < end && (job == jobs.begin || part == 0); ++at)
                transpose_panel<Value, Plan.stored, Plan.panels>(weight, at / panels, at % panels,
                                                                 turned + (at - first) * Plan.panel_floats());

        lookahead<Plan.source_step()> ahead{source, part / bands * image_size + (top + Plan.band) * row_step};
        for_each_phase<Value, Plan.sweep>(
            source, part / bands, {top, lesser(top + Plan.band, rows)}, Plan.tile.height, staging,
            [&](const band_work& work) INGRAIN_INLINE_LAMBDA {
                INGRAIN_ROLLED
                for (isize at = first; at < end; ++at) {
                    const isize group = at / panels, index = at % panels;
                    const float* const panel = Plan.transposed() ? turned + (at - first) * Plan.panel_floats()
                                                                 : weight + Plan.panels.panel_start(group, index);
                    with_panel_columns<Plan.panels>(index, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                        correlate_panel<Value, Plan, Columns, Biased>(c, work, panel, bias, group, index, ahead);
                    });
                }
            });
    }
}

} // namespace ingrain::detail::cpu
