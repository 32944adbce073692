/// A convolution's weight gradient, in the weight's packed order. A tile's rows are taps and input channels, its
/// vectors are output channels, and it sums over pixels.
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>

namespace ingrain::detail::cpu {

/// How a sum over all pixels is cut up. A unit is one band of one image. Units are dealt into chunks that the shape
/// fixes; each chunk has a partial gradient, and these are added in order.
struct pixel_sum {
    cpu::sweep sweep;
    isize band = 1;
    isize chunks = 1;
    isize size = 0; ///< Floats in the gradient.

    constexpr isize bands(isize samples) const { return divide_up(sweep.rows_now(samples), band); }
    constexpr isize units(isize samples) const { return sweep.images_now(samples) * bands(samples); }
    constexpr isize most_units() const { return units(sweep.batch); }
    constexpr interval rows(isize unit, isize samples) const {
        const isize top = unit % bands(samples) * band;
        return {top, lesser(top + band, sweep.rows_now(samples))};
    }
};

/// `jobs` is how many chunks would be of use.
constexpr pixel_sum plan_pixel_sum(const sweep& s, isize size, isize jobs) {
    constexpr isize pixels_in_cache = 256, least_pixels = 128;
    const isize rows = lesser(s.band_rows(1, 1), greater(1, pixels_in_cache / s.x.cells));
    pixel_sum plan{s, divide_up(s.y.cells, divide_up(s.y.cells, rows)), 1, size};
    plan.chunks = bounded(s.images * s.y.cells * s.x.cells / least_pixels, 1, lesser(jobs, plan.most_units()));
    return plan;
}

/// Waits for all partial gradients in the shared scratch, and delivers their sum.
template <simd::value Value, isize Size, kernel_call Call>
INGRAIN_INLINE void deliver_partials(const Call& c, isize chunks) {
    constexpr isize lanes = simd::lanes<Value>;
    const auto* const partial = static_cast<const float*>(c.shared_scratch);
    c.worker.sync();
    const interval mine = c.worker.share(Size / lanes);
    INGRAIN_ROLLED
    for (isize at = mine.begin * lanes; at < mine.end * lanes; at += lanes) {
        Value total = simd::load<Value>(partial + at);
        INGRAIN_ROLLED
        for (isize chunk = 1; chunk < chunks; ++chunk) total = total + simd::load<Value>(partial + chunk * Size + at);
        deliver(c, total, 0, at, lanes);
    }
}

/// Each row of taps is `runs` runs of `run` values that lie together in the input. A task is one section of every run
/// against one panel; a job is a slab of tasks over one chunk.
struct weight_gradient {
    pixel_sum sum;
    packing order;
    tile_shape tile;
    isize runs = 1;
    isize run = 1;
    isize section = 1;
    isize slab = 1;
    isize cycles = 0;

    constexpr isize sections() const { return divide_up(run, section); }
    constexpr isize tasks() const { return order.groups * order.panels() * sections(); }
    /// With a single unit, tiles deliver the gradient themselves and it never lies in memory.
    constexpr bool direct() const { return sum.most_units() == 1; }
    /// Whether the output gradient is already one panel of whole vectors.
    constexpr bool reads_in_place() const { return order.outputs == order.panel; }
    constexpr isize shared_floats() const { return direct() ? 0 : sum.chunks * sum.size; }
    constexpr isize thread_floats() const {
        return sum.sweep.staging_floats(sum.band) + (reads_in_place() ? 0 : sum.band * sum.sweep.x.cells * order.panel);
    }
};

constexpr weight_gradient plan_weight_gradient(const convolution_shape& s, const machine& m) {
    weight_gradient plan{{}, weight_packing_of(s, m), {}};
    plan.runs = s.window.x.dilation == 1 && s.groups == 1 ? 1 : s.window.x.taps;
    plan.run = isize{s.window.x.taps} * plan.order.inputs / plan.runs;
    plan.tile = choose_tile(s.window.y.taps, plan.run, plan.order.panel / m.lanes, m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes) + plan.order.size() * 8 / m.lanes;

    const isize jobs = machine::jobs_for(plan.cycles), panel_floats = plan.order.depth() * plan.order.panel;
    const isize panels = plan.order.groups * plan.order.panels();
    plan.sum = plan_pixel_sum(s.swept(false), plan.order.size(),
                              divide_up(jobs, divide_up(plan.order.size(), machine::cache_block)));
    const isize slabs = greater(divide_up(jobs, plan.sum.chunks), divide_up(plan.order.size(), machine::cache_block));
    plan.section = round_up(
        divide_up(plan.run, greater(divide_up(slabs, panels), divide_up(panel_floats, 2 * machine::cache_block))),
        plan.tile.width);
    plan.slab = greater(1, plan.tasks() / slabs);
    return plan;
}

/// One unit's operands.
struct unit_work {
    const float* input = nullptr;           ///< From bring_band.
    const float* output_gradient = nullptr; ///< At the band's first pixel.
    isize rows = 0;
    float* partial = nullptr;
    bool first = false; ///< In its chunk, so the partial gradient holds nothing yet.
};

/// `fresh` says that the copy of this panel of the output gradient has yet to be made.
template <simd::value Value, weight_gradient Plan, int Columns, kernel_call Call>
INGRAIN_INLINE void weight_gradient_task(const Call& c, const unit_work& work, isize group, isize index, isize section,
                                         bool fresh) {
    constexpr sweep s = Plan.sum.sweep;
    constexpr int lanes = simd::lanes<Value>, vectors = static_cast<int>(divide_up(Columns, lanes));
    constexpr isize width = isize{vectors} * lanes, pitch = s.pitch();
    constexpr tile_shape tile{Plan.tile.height, Plan.tile.width, vectors};

    const float* panel = work.output_gradient + group * Plan.order.group_outputs() + index * Plan.order.panel;
    if constexpr (!Plan.reads_in_place()) {
        constexpr isize staged = Plan.sum.sweep.staging_floats(Plan.sum.band);
        float* const copy = static_cast<float*>(c.thread_scratch) + staged;
        for (isize pixel = 0; fresh && pixel < work.rows * s.x.cells; ++pixel) {
            INGRAIN_UNROLL
            for (isize at = 0; at < Columns; at += lanes)
                simd::store(copy + pixel * width + at,
                            simd::load<Value>(panel + pixel * Plan.order.outputs + at, lesser(lanes, Columns - at)));
        }
        panel = copy;
    }

    const loop down{work.rows, s.y.stride * pitch, s.x.cells * width},
        across{s.x.cells, s.x.stride * s.channels, width};
    const tile_walk walk{
        s.y.source_step * pitch, 1, {}, s.x.cells == 1 ? across : down, s.x.cells == 1 ? down : across};
    const interval part{section * Plan.section, lesser((section + 1) * Plan.section, Plan.run)};
    INGRAIN_ROLLED
    for (isize run = 0; run < Plan.runs; ++run)
        multiply_grid<Value, tile>(
            work.input + run * s.x.source_step * s.channels + group * Plan.order.inputs, panel, walk, 0,
            {0, s.y.window.taps}, s.y.window.taps - tile.height, part, Plan.run - tile.width,
            [&](isize y, isize x, const float* sums) INGRAIN_INLINE_LAMBDA {
                const isize row = Plan.order.panel_start(group, index) + ((y * Plan.runs + run) * Plan.run + x) * width;
                INGRAIN_UNROLL
                for (isize at = 0; at < width; at += lanes) {
                    const Value sum = simd::load<Value>(sums + at);
                    if constexpr (Plan.direct())
                        deliver(c, sum, row, at, lanes);
                    else
                        simd::store(work.partial + row + at,
                                    work.first ? sum : sum + simd::load<Value>(work.partial + row + at));
                }
            });
}

/// Delivers every vector of the packed gradient once, padding included. Needs the plan's shared and thread floats.
template <simd::value Value, weight_gradient Plan, kernel_call Call>
INGRAIN_INLINE void compute_weight_gradient(const Call& c, const float* input, const float* output_gradient) {
    constexpr sweep s = Plan.sum.sweep;
    constexpr isize slabs = divide_up(Plan.tasks(), Plan.slab), sections = Plan.sections(),
                    panels = Plan.order.panels();
    const isize units = Plan.direct() ? 1 : Plan.sum.units(c.samples), chunks = lesser(Plan.sum.chunks, units);

    const interval jobs = c.worker.share(chunks * slabs);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize chunk = job / slabs, first = job % slabs * Plan.slab, end = lesser(first + Plan.slab, Plan.tasks());
        const interval mine = piece_of(units, chunk, chunks);
        INGRAIN_ROLLED
        for (isize unit = mine.begin; unit < mine.end; ++unit) {
            const isize image = unit / Plan.sum.bands(c.samples);
            const interval rows = Plan.sum.rows(unit, c.samples);
            const unit_work work{bring_band<Value, s>(input + image * Plan.sum.sweep.source_size(), rows,
                                                      static_cast<float*>(c.thread_scratch)),
                                 output_gradient + (image * s.y.cells + rows.begin) * s.x.cells * Plan.order.outputs,
                                 rows.size(),
                                 static_cast<float*>(c.shared_scratch) + (Plan.direct() ? 0 : chunk * Plan.sum.size),
                                 unit == mine.begin};
            INGRAIN_ROLLED
            for (isize task = first; task < end; ++task) {
                const isize panel = task / sections, section = task % sections;
                with_panel_columns<Plan.order>(panel % panels, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                    weight_gradient_task<Value, Plan, Columns>(c, work, panel / panels, panel % panels, section,
                                                               task == first || section == 0);
                });
            }
        }
    }
    if constexpr (!Plan.direct()) deliver_partials<Value, Plan.sum.size>(c, chunks);
}

} // namespace ingrain::detail::cpu
