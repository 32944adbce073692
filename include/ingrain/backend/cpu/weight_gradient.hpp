/// A convolution's weight gradient, in the weight's packed order. A tile's rows are taps and input channels, its
/// vectors are output channels, and it sums over pixels.
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>

namespace ingrain::detail::cpu {

/// A sum over pixels is cut into chunks that the shape fixes. Each has a partial gradient, and these are added in
/// order. `jobs` is how many would be of use.
constexpr isize chunks_of(const sweep& s, isize jobs) {
    constexpr isize least_pixels = 128;
    return bounded(s.images * s.y.cells * s.x.cells / least_pixels, 1, jobs);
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

/// Each row of taps is `runs` runs of `run` values that lie together in the input. A unit is one band of one image, and
/// a job is one section of every run against one slab of panels, over the units of one chunk.
struct weight_gradient {
    cpu::sweep sweep;
    packing order;
    tile_shape tile;
    bool compacts =
        false; ///< Whether each section's channels are copied: as they lie, they would share few cache sets.
    isize runs = 1;
    isize run = 1;
    isize section = 1;
    isize slab = 1;
    isize band = 1;
    isize chunks = 1;
    isize cycles = 0;

    constexpr isize sections() const { return divide_up(run, section); }
    constexpr isize all_panels() const { return order.groups * order.panels(); }
    constexpr isize slabs() const { return divide_up(all_panels(), slab); }
    constexpr isize bands(isize samples) const { return divide_up(sweep.rows_now(samples), band); }
    constexpr isize units(isize samples) const { return sweep.images_now(samples) * bands(samples); }
    constexpr isize tiles() const {
        return divide_up(sweep.y.window.taps, tile.height) * runs * divide_up(section, tile.width);
    }

    /// With a single unit, tiles deliver the gradient themselves and it never lies in memory.
    constexpr bool direct() const { return units(sweep.batch) == 1; }
    /// A panel of the output gradient is copied unless it is whole vectors, and contiguous or read only a few times.
    constexpr bool reads_in_place() const {
        return order.group_outputs() % order.lanes == 0 && (order.outputs == order.panel || tiles() <= 6);
    }
    /// Between pixels and between rows of the input, as the tiles read it.
    constexpr isize pixel() const { return compacts ? staggered(section) : sweep.channels; }
    constexpr isize pitch() const { return compacts ? sweep.x.reach(sweep.x.cells) * pixel() : sweep.pitch(); }

    constexpr isize staging_floats() const {
        return compacts ? sweep.y.reach(band) * pitch() : sweep.staging_floats(band);
    }
    constexpr isize shared_floats() const { return direct() ? 0 : chunks * order.size(); }
    constexpr isize thread_floats() const {
        return staging_floats() + (reads_in_place() ? 0 : band * sweep.x.cells * order.panel);
    }

    /// A job that takes a unit whole prefetches the next, by this much at each step of a tile.
    constexpr isize step_ahead(isize row) const {
        return sections() * slabs() > 1 ? 0
                                        : lookahead_step(sweep.images * sweep.y.cells * row, band * row,
                                                         band * sweep.x.cells * tiles() * slab);
    }
};

constexpr weight_gradient plan_weight_gradient(const convolution_shape& s, const machine& m) {
    constexpr isize most_pixels = 128, most_rows = 192, least_channels = 48;
    weight_gradient plan{s.swept(false), weight_packing_of(s, m), {}};
    const isize cells = plan.sweep.y.cells, pixels = lesser(most_pixels, cells * plan.sweep.x.cells);
    plan.band =
        plan.sweep.band_rows(bounded(machine::cache_block / plan.sweep.row_step(), plan.sweep.flat ? most_pixels : 1,
                                     greater(1, most_pixels / plan.sweep.x.cells)),
                             1, 1);
    plan.compacts =
        s.groups == 1 && s.in.channels >= least_channels && plan.order.panels() > 2 &&
        pixels * std::gcd(isize{s.in.channels} * s.window.x.stride, machine::cache_way) > 4 * machine::cache_way;
    plan.runs = s.window.x.dilation == 1 && s.groups == 1 && !plan.compacts ? 1 : s.window.x.taps;
    plan.run = isize{s.window.x.taps} * plan.order.inputs / plan.runs;
    plan.tile = choose_tile(s.window.y.taps, plan.run, plan.order.panel / m.lanes, m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes) + plan.order.size() * 8 / m.lanes;

    const isize widest = greater(least_channels, most_rows / (s.window.y.taps * plan.runs));
    plan.section = lesser(plan.run, round_up(divide_up(plan.run, divide_up(plan.run, widest)), plan.tile.width));
    const isize jobs = divide_up(machine::jobs_for(plan.cycles), plan.sections());
    const isize slabs = divide_up(plan.order.size() / plan.sections(), machine::cache_block);
    plan.chunks = lesser(chunks_of(plan.sweep, divide_up(jobs, slabs)), plan.units(plan.sweep.batch));
    // Every slab copies the input anew, so one for the threads' sake has at least two panels.
    plan.slab =
        divide_up(plan.all_panels(), greater(slabs, lesser(divide_up(jobs, plan.chunks), plan.all_panels() / 2)));
    return plan;
}

/// One section of one unit.
struct unit_work {
    const float* input = nullptr; ///< At the band's first pixel, and at `origin` in a run.
    isize origin = 0;
    interval section;
    const float* output_gradient = nullptr; ///< At the band's first pixel.
    isize rows = 0;
    float* partial = nullptr;
    bool first = false; ///< In its chunk, so the partial gradient holds nothing yet.
};

template <simd::value Value, weight_gradient Plan, int Columns, kernel_call Call, callable Ahead>
INGRAIN_INLINE void weight_gradient_panel(const Call& c, const unit_work& work, isize group, isize index,
                                          const Ahead& ahead) {
    constexpr sweep s = Plan.sweep;
    constexpr int lanes = simd::lanes<Value>, vectors = static_cast<int>(divide_up(Columns, lanes));
    constexpr isize width = isize{vectors} * lanes, pitch = Plan.pitch(), pixel = Plan.pixel();
    constexpr isize panel_pitch = Plan.reads_in_place() ? Plan.order.outputs : width;
    constexpr tile_shape tile{Plan.tile.height, Plan.tile.width, vectors};

    const float* panel = work.output_gradient + group * Plan.order.group_outputs() + index * Plan.order.panel;
    if constexpr (!Plan.reads_in_place()) {
        constexpr isize staged = Plan.staging_floats();
        float* const copy = static_cast<float*>(c.thread_scratch) + staged;
        for (isize cell = 0; cell < work.rows * s.x.cells; ++cell) {
            INGRAIN_UNROLL
            for (isize at = 0; at < Columns; at += lanes)
                simd::store(copy + cell * width + at,
                            simd::load<Value>(panel + cell * Plan.order.outputs + at, lesser(lanes, Columns - at)));
        }
        panel = copy;
    }

    const loop down{work.rows, s.y.stride * pitch, s.x.cells * panel_pitch},
        across{s.x.cells, s.x.stride * pixel, panel_pitch};
    const tile_walk walk{
        s.y.source_step * pitch, 1, {}, s.x.cells == 1 ? across : down, s.x.cells == 1 ? down : across};
    INGRAIN_ROLLED
    for (isize run = 0; run < Plan.runs; ++run) {
        const auto emit = [&](isize y, isize x, const float* sums) INGRAIN_INLINE_LAMBDA {
            const isize row =
                Plan.order.panel_start(group, index) + ((y * Plan.runs + run) * Plan.run + work.origin + x) * width;
            if constexpr (Plan.direct()) prefetch_result<width>(c, row + 2 * width * tile.width);
            INGRAIN_UNROLL
            for (isize at = 0; at < width; at += lanes) {
                const Value sum = simd::load<Value>(sums + at);
                if constexpr (Plan.direct())
                    deliver(c, sum, row, at, lanes);
                else
                    simd::store(work.partial + row + at,
                                work.first ? sum : sum + simd::load<Value>(work.partial + row + at));
            }
        };
        multiply_grid<Value, tile>(work.input + run * s.x.source_step * pixel + group * Plan.order.inputs, panel, walk,
                                   0, {0, s.y.window.taps}, s.y.window.taps - tile.height, work.section,
                                   Plan.run - work.origin - tile.width, emit, ahead);
    }
}

/// Delivers every vector of the packed gradient once, padding included. Needs the plan's shared and thread floats.
template <simd::value Value, weight_gradient Plan, kernel_call Call>
INGRAIN_INLINE void compute_weight_gradient(const Call& c, const float* input, const float* output_gradient) {
    constexpr sweep s = Plan.sweep;
    constexpr isize slabs = Plan.slabs(), sections = Plan.sections(), panels = Plan.order.panels(),
                    size = Plan.order.size();
    constexpr isize image_size = s.source_size(), input_row = s.row_step(), output_row = s.x.cells * Plan.order.outputs;
    const isize units = Plan.direct() ? 1 : Plan.units(c.samples), chunks = lesser(Plan.chunks, units);
    auto* const staging = static_cast<float*>(c.thread_scratch);

    const interval jobs = c.worker.share(chunks * sections * slabs);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize chunk = job / slabs / sections, start = job / slabs % sections * Plan.section,
                    first = job % slabs * Plan.slab;
        const isize end = lesser(first + Plan.slab, Plan.all_panels());
        const isize origin = Plan.compacts ? lesser(start, Plan.run - Plan.section) : 0;
        const interval mine = piece_of(units, chunk, chunks);
        INGRAIN_ROLLED
        for (isize unit = mine.begin; unit < mine.end; ++unit) {
            const isize image = unit / Plan.bands(c.samples), top = unit % Plan.bands(c.samples) * Plan.band;
            const interval rows{top, lesser(top + Plan.band, Plan.sweep.rows_now(c.samples))};
            unit_work work{input + image * image_size + origin,
                           origin,
                           {start - origin, lesser(start + Plan.section, Plan.run) - origin},
                           output_gradient + (image * s.y.cells + top) * output_row,
                           rows.size(),
                           static_cast<float*>(c.shared_scratch) + (Plan.direct() ? 0 : chunk * size),
                           unit == mine.begin};
            if constexpr (Plan.compacts)
                work.input = bring_channels<Value, s, Plan.section>(work.input, rows, staging);
            else
                work.input = bring_band<Value, s>(work.input, rows, staging);

            lookahead<Plan.step_ahead(input_row)> next_input{input, image * image_size + rows.end * input_row};
            lookahead<Plan.step_ahead(output_row)> next_output{work.output_gradient, rows.size() * output_row};
            const auto ahead = together(next_input, next_output);
            INGRAIN_ROLLED
            for (isize panel = first; panel < end; ++panel)
                with_panel_columns<Plan.order>(panel % panels, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                    weight_gradient_panel<Value, Plan, Columns>(c, work, panel / panels, panel % panels, ahead);
                });
        }
    }
    if constexpr (!Plan.direct()) deliver_partials<Value, size>(c, chunks);
}

} // namespace ingrain::detail::cpu
