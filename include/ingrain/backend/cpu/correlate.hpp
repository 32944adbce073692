/// A convolution's forward pass and its input gradient: the same product of pixels and weight panels, the second with
/// the weight transposed.
///
/// for each slab of panels              stays in L2; transposed once, for the input gradient
///   for each band of each image        a job; staged with its padding, if it has any
///     for each phase of the stride
///       for each panel of the slab
///         micro-kernel over the band's pixels, then the epilogue
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/sweep.hpp>
#include <ingrain/backend/cpu/tile.hpp>

namespace ingrain::detail::cpu {

constexpr packing weight_packing_of(const convolution_shape& s, const machine& m) {
    return choose_packing(s.out.channels, s.in.channels / s.groups, s.window.taps(), s.groups, m);
}

/// The weight as the tiles read it.
constexpr packing panels_of(const convolution_shape& s, bool transposed, const machine& m) {
    return transposed ? choose_packing(s.in.channels, s.out.channels / s.groups, s.window.taps(), s.groups, m)
                      : weight_packing_of(s, m);
}

struct correlation {
    cpu::sweep sweep;
    panel_layout stored; ///< The weight as it lies in memory.
    panel_layout panels;
    tile_shape tile{};
    isize slab = 1; ///< Panels.
    isize slabs = 1;
    isize band = 1;         ///< Rows of cells.
    isize staging = 0;      ///< Floats, for a band.
    isize source_step = 0;  ///< A job prefetches the next band, by this much for each pixel of each panel.
    isize result_ahead = 0; ///< And the result, this far on.
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {"register tiles", 0, (staging + (sweep.y.transposed ? slab * panels.floats : 0)) * float_bytes, cycles,
                fusion::rows};
    }
};

constexpr correlation plan_correlation(const convolution_shape& s, bool transposed, const machine& m) {
    correlation plan{s.swept(transposed), panel_layout(weight_packing_of(s, m)),
                     panel_layout(panels_of(s, transposed, m))};
    const sweep& over = plan.sweep;
    const panel_layout& panels = plan.panels;
    plan.tile = choose_tile(over.y.cells, over.x.cells, static_cast<int>(panels.width / m.lanes), m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes);

    // Threads divide whichever is larger, the weight or the images, so that each reads only its share of it.
    const isize jobs = machine::jobs_for(plan.cycles), source = over.images * over.source_size;
    const isize fitting = greater(1, machine::cache_block / panels.floats);
    plan.slab = divide_up(panels.total, greater(divide_up(panels.total, fitting), panels.size > source ? jobs : 1));
    plan.slabs = divide_up(panels.total, plan.slab);

    // Where memory is the limit, a band and its result stay in the first-level cache while the next is prefetched.
    constexpr isize least_pixels = 48, least_intensity = 50;
    const bool streams =
        s.multiply_adds() < least_intensity * s.in.samples * (s.in.sample_size() + s.out.sample_size());
    const isize pixels = over.y.phases * over.x.result, result_row = pixels * panels.outputs;
    const isize rows = streams && !over.staged ? greater(machine::cache_block / 4 / (over.row_step + result_row),
                                                         divide_up(least_pixels, over.x.cells))
                                               : greater(1, machine::cache_block / (over.pitch * over.y.stride));
    plan.band = over.band_rows(rows, divide_up(jobs, plan.slabs), plan.tile.height);
    plan.staging = over.staging_floats(plan.band);
    if (streams) plan.source_step = prefetch_step(source, plan.band * over.row_step, plan.band * pixels * plan.slab);
    plan.result_ahead = (over.flat && streams ? plan.band : plan.tile.height) * result_row;
    return plan;
}

/// Writes one panel of the transposed weight, [taps, outputs, panel width], from the stored weight.
template <simd::value Value, handle_of<panel_layout> From, handle_of<panel_layout> To>
INGRAIN_INLINE void transpose_panel(From from, To to, const float* weight, isize group, isize index, float* panel) {
    constexpr isize lanes = simd::lanes<Value>;
    const isize inputs = from->inputs, outputs = to->inputs, taps = from->taps, width = to->padded_width(index),
                first = index * to->width;
    for (isize stored = 0; stored < from->count; ++stored)
        for (isize at = 0, pitch = from->padded_width(stored); at < pitch; at += lanes) {
            const float* const source = weight + from->start(group, stored) + at;
            const isize output = stored * from->width + at;
            for (isize tap = 0; tap < taps; ++tap)
                for (isize column = 0; column < width; column += lanes)
                    simd::transpose_block<Value>(source + (tap * inputs + first + column) * pitch, pitch,
                                                 panel + (tap * outputs + output) * width + column, width,
                                                 inputs % lanes == 0 ? lanes : lesser(lanes, inputs - first - column),
                                                 outputs % lanes == 0 ? lanes : lesser(lanes, outputs - output), lanes);
        }
}

/// One band of one image in one phase.
struct band_work {
    const float* source = nullptr; ///< From stage_band, for the cells from row `first` on.
    isize first = 0;
    interval rows;
    isize columns = 0;
    phase_taps down;
    phase_taps across;
    isize result = 0; ///< The element at which the pixel of the phase's first cell starts.
};

/// Gives the epilogue every pixel of the result once. May read rows of `source` beyond this call's samples, but not
/// beyond the largest batch. `bias` may be null.
template <simd::value Value> struct correlate {
    using value = Value;

    template <kernel_call Call, handle_of<correlation> Plan, result_sink Out, extent Biased>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* source, const float* weight,
                                   const float* bias, Biased biased) {
        const auto s = member<&correlation::sweep>(plan);
        const auto panels = member<&correlation::panels>(plan);
        auto* const staging = static_cast<float*>(c.thread_scratch);
        const prologue before = prologue_of(c, s->normalised);
        float* const turned = staging + plan->staging;
        const isize rows = s->rows_now(c.samples), bands = divide_up(rows, plan->band),
                    per_slab = s->images_now(c.samples) * bands;

        const interval jobs = c.worker.share(plan->slabs * per_slab);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize first = plan->slabs == 1 ? 0 : job / per_slab * plan->slab,
                        end = lesser(first + plan->slab, panels->total);
            const isize part = job % per_slab, image = part / bands, top = part % bands * plan->band;
            if (s->y.transposed && (job == jobs.begin || part == 0))
                for (isize at = first; at < end; ++at)
                    transpose_panel<Value>(member<&correlation::stored>(plan), panels, weight, panels->group_of(at),
                                           at - panels->group_of(at) * panels->count,
                                           turned + (at - first) * panels->floats);

            prefetcher ahead{source, image * s->source_size + (top + plan->band) * s->row_step,
                             member<&correlation::source_step>(plan)};
            // The band reaches back, if it must, so as to have a tile's rows.
            const isize staged_row = lesser(top, s->y.cells - plan->tile.height),
                        bottom = lesser(top + plan->band, rows);
            const float* const band =
                stage_band<Value>(s, before, source + image * s->source_size, {staged_row, bottom}, staging);
            INGRAIN_ROLLED
            for (isize phase = 0, phases = s->y.phases * s->x.phases; phase < phases; ++phase) {
                const isize y = phase / s->x.phases, x = phase % s->x.phases;
                const band_work work{band,
                                     staged_row,
                                     {top, lesser(bottom, s->y.cells_of(y))},
                                     s->x.cells_of(x),
                                     s->y.taps(y),
                                     s->x.taps(x),
                                     ((image * s->y.result + y) * s->x.result + x) * panels->outputs};
                INGRAIN_ROLLED
                for (isize at = first; at < end; ++at) {
                    const isize group = panels->group_of(at), index = at - group * panels->count;
                    const float* const panel =
                        s->y.transposed ? turned + (at - first) * panels->floats : weight + panels->start(group, index);
                    with_panel_vectors<Value>(panels, index, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                        multiply_panel(plan, out, work, panel, group, index, columns, bias, biased, ahead);
                    });
                }
            }
        }
    }

private:
    template <handle_of<correlation> Plan, result_sink Out, extent Columns, extent Biased, prefetching Ahead>
    INGRAIN_INLINE static void multiply_panel(Plan plan, Out& out, const band_work& work, const float* panel,
                                              isize group, isize index, Columns columns, const float* bias,
                                              Biased biased, Ahead& ahead) {
        const auto s = member<&correlation::sweep>(plan);
        const isize width = padded<Value>(columns), depth = plan->panels.inputs, tap_size = depth * width;
        tile_walk walk{s->y.stride * s->pitch,
                       s->x.stride * s->channels,
                       {work.down.count, s->y.source_step * s->pitch, s->y.tap_step * s->x.window.taps * tap_size},
                       {work.across.count, s->x.source_step * s->channels, s->x.tap_step * tap_size},
                       {depth, 1, width}};
        if (s->x.source_step == 1 && depth == s->channels) { // a row of taps is contiguous in both operands
            walk.inner.count *= work.across.count;
            walk.middle.count = 1;
        }
        const isize first = plan->panels.first_column(group, index), result = work.result,
                    result_across = s->x.phases * plan->panels.outputs,
                    result_down = s->y.phases * s->x.result * plan->panels.outputs;
        const auto emit = [&](isize y, isize x, const float* sums) INGRAIN_INLINE_LAMBDA {
            const isize row = result + y * result_down + x * result_across;
            ahead();
            out.prefetch(row + first + plan->result_ahead, columns);
            for_each_panel_vector<Value>(columns, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value sum = simd::load<Value>(sums + at);
                out(biased ? sum + simd::load<Value>(bias + first + at, count) : sum, row, first + at, count);
            });
        };
        multiply_grid(make_micro_kernel<Value>(member<&correlation::tile>(plan), columns, walk),
                      work.source + s->offset(work.down.offset, work.across.offset) + group * depth,
                      panel + (work.down.first * s->x.window.taps + work.across.first) * tap_size, work.first,
                      work.rows, s->y.cells - plan->tile.height, {0, work.columns}, s->x.cells - plan->tile.width,
                      emit);
    }
};

} // namespace ingrain::detail::cpu
