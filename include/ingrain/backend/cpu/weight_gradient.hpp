/// A convolution's weight gradient, in the weight's packed order. A tile's rows are taps and input channels, its
/// vectors are output channels, and it sums over pixels. A row of taps is some runs that lie together in the input.
///
/// for each chunk of the bands of all images     one partial gradient each, added in order at the end
///   for each section of a run, and each slab of panels     a job; its part of the gradient stays in L2
///     for each band of the chunk                staged with its padding, if it has any
///       for each panel of the slab              its part of the output gradient is packed, if that pays
///         for each run: micro-kernel over the section, summing the band's pixels
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>

namespace ingrain::detail::cpu {

/// A sum over pixels is cut into chunks that the shape fixes. `jobs` is how many would be of use.
constexpr isize chunks_of(const sweep& s, isize jobs) {
    constexpr isize least_pixels = 128;
    return bounded(s.images * s.y.cells * s.x.cells / least_pixels, 1, jobs);
}

/// Waits for all partial gradients of this size in the shared scratch, and gives the epilogue their sum.
template <simd::value Value, kernel_call Call, result_sink Out>
INGRAIN_INLINE void add_partials(const Call& c, Out& out, isize size, isize chunks) {
    constexpr isize lanes = simd::lanes<Value>;
    const auto* const partial = static_cast<const float*>(c.shared_scratch);
    c.worker.sync();
    const interval mine = c.worker.share(size / lanes);
    INGRAIN_ROLLED
    for (isize at = mine.begin * lanes; at < mine.end * lanes; at += lanes) {
        Value total = simd::load<Value>(partial + at);
        INGRAIN_ROLLED
        for (isize chunk = 1; chunk < chunks; ++chunk) total = total + simd::load<Value>(partial + chunk * size + at);
        out(total, 0, at, lanes);
    }
}

struct weight_gradient {
    cpu::sweep sweep;
    panel_layout panels;
    tile_shape tile{};
    bool compacts = false; ///< Whether a section's channels are copied: as they lie, they would share few cache sets.
    bool packs = false;    ///< Whether a panel of the output gradient is copied.
    bool direct = false;   ///< With a single band the tiles feed the epilogue, and no partial gradient lies in memory.
    isize runs = 1;
    isize run = 1;
    isize section = 1;
    isize sections = 1;
    isize slab = 1;
    isize slabs = 1;
    isize band = 1;
    isize chunks = 1;
    isize pixel = 1; ///< Between pixels of the input, as the tiles read it.
    isize pitch = 1; ///< And between rows.
    isize staging = 0;
    isize input_step = 0; ///< A job that takes a band whole prefetches the next, by this much at each step of a tile.
    isize output_step = 0;
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {"register tiles", direct ? 0 : chunks * panels.size * float_bytes,
                (staging + (packs ? band * sweep.x.cells * panels.width : 0)) * float_bytes, cycles, fusion::flat};
    }
};

constexpr weight_gradient plan_weight_gradient(const convolution_shape& s, const machine& m) {
    constexpr isize most_pixels = 128, most_rows = 192, least_channels = 48;
    weight_gradient plan{s.swept(false), panel_layout(weight_packing_of(s, m))};
    const sweep& over = plan.sweep;
    const panel_layout& panels = plan.panels;
    const isize pixels = lesser(most_pixels, over.y.cells * over.x.cells);
    plan.band = over.band_rows(bounded(machine::cache_block / over.row_step, over.flat ? most_pixels : 1,
                                       greater(1, most_pixels / over.x.cells)),
                               1, 1);
    plan.compacts =
        s.groups == 1 && s.in.channels >= least_channels && panels.count > 2 &&
        pixels * std::gcd(isize{s.in.channels} * s.window.x.stride, machine::cache_way) > 4 * machine::cache_way;
    // Or each section would put all channels through the prologue.
    if (s.normalised && s.groups == 1 && s.in.channels > most_rows) plan.compacts = true;
    plan.runs = s.window.x.dilation == 1 && s.groups == 1 && !plan.compacts ? 1 : s.window.x.taps;
    plan.run = isize{s.window.x.taps} * panels.inputs / plan.runs;
    plan.tile = choose_tile(s.window.y.taps, plan.run, static_cast<int>(panels.width / m.lanes), m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes) + panels.size * 8 / m.lanes;

    const isize widest = greater(least_channels, most_rows / (s.window.y.taps * plan.runs));
    plan.section = lesser(plan.run, round_up(divide_up(plan.run, divide_up(plan.run, widest)), plan.tile.width));
    plan.sections = divide_up(plan.run, plan.section);
    const isize jobs = divide_up(machine::jobs_for(plan.cycles), plan.sections);
    const isize least_slabs = divide_up(panels.size / plan.sections, machine::cache_block);
    const isize bands = over.images * divide_up(over.y.cells, plan.band);
    plan.direct = bands == 1;
    plan.chunks = lesser(chunks_of(over, divide_up(jobs, least_slabs)), bands);
    // Every slab copies the input anew, so one for the threads' sake has at least two panels.
    plan.slab = divide_up(panels.total, greater(least_slabs, lesser(divide_up(jobs, plan.chunks), panels.total / 2)));
    plan.slabs = divide_up(panels.total, plan.slab);

    // The output gradient is read in place if it is whole vectors, and contiguous or read only a few times.
    const isize tiles =
        divide_up(s.window.y.taps, plan.tile.height) * plan.runs * divide_up(plan.section, plan.tile.width);
    plan.packs = panels.group_outputs % m.lanes != 0 || (panels.outputs != panels.width && tiles > 6);
    plan.pixel = plan.compacts ? staggered(plan.section) : over.channels;
    plan.pitch = plan.compacts ? over.x.reach(over.x.cells) * plan.pixel : over.pitch;
    plan.staging = plan.compacts ? over.y.reach(plan.band) * plan.pitch : over.staging_floats(plan.band);
    const auto step_ahead = [&](isize row) {
        return plan.sections * plan.slabs > 1 ? 0
                                              : prefetch_step(over.images * over.y.cells * row, plan.band * row,
                                                              plan.band * over.x.cells * tiles * plan.slab);
    };
    plan.input_step = step_ahead(over.row_step);
    plan.output_step = step_ahead(over.x.cells * panels.outputs);
    return plan;
}

/// One section of one band.
struct section_work {
    const float* input = nullptr; ///< At the band's first pixel, and at `origin` in a run.
    isize origin = 0;
    interval section;
    const float* output_gradient = nullptr; ///< At the band's first pixel.
    isize rows = 0;
    float* partial = nullptr;
    bool first = false;      ///< In its chunk, so the partial gradient holds nothing yet.
    float* packed = nullptr; ///< Room for a panel of the output gradient.
};

/// Gives the epilogue every vector of the packed gradient once, padding included.
template <simd::value Value> struct sum_weight_gradient {
    using value = Value;

    template <kernel_call Call, handle_of<weight_gradient> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* input,
                                   const float* output_gradient) {
        const auto s = member<&weight_gradient::sweep>(plan);
        const auto panels = member<&weight_gradient::panels>(plan);
        const isize rows_now = s->rows_now(c.samples), per_image = plan->direct ? 1 : divide_up(rows_now, plan->band);
        const isize bands = plan->direct ? 1 : s->images_now(c.samples) * per_image,
                    chunks = lesser(plan->chunks, bands);
        const isize output_row = s->x.cells * panels->outputs;
        auto* const staging = static_cast<float*>(c.thread_scratch);
        const prologue before = prologue_of(c, s->normalised);

        const interval jobs = c.worker.share(chunks * plan->sections * plan->slabs);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize chunk = job / plan->slabs / plan->sections,
                        start = job / plan->slabs % plan->sections * plan->section,
                        first = job % plan->slabs * plan->slab;
            const isize end = lesser(first + plan->slab, panels->total);
            const isize origin = plan->compacts ? lesser(start, plan->run - plan->section) : 0;
            const interval mine = piece_of(bands, chunk, chunks);
            INGRAIN_ROLLED
            for (isize band = mine.begin; band < mine.end; ++band) {
                const isize image = band / per_image, top = band % per_image * plan->band;
                const interval rows{top, lesser(top + plan->band, rows_now)};
                const float* const pixels = input + image * s->source_size;
                const section_work work{
                    plan->compacts
                        ? stage_channels<Value>(s, before, {origin, origin + plan->section}, pixels, rows, staging)
                        : stage_band<Value>(s, before, pixels, rows, staging),
                    origin,
                    {start - origin, lesser(start + plan->section, plan->run) - origin},
                    output_gradient + (image * s->y.cells + top) * output_row,
                    rows.size(),
                    static_cast<float*>(c.shared_scratch) + (plan->direct ? 0 : chunk * panels->size),
                    band == mine.begin,
                    staging + plan->staging};
                prefetch_both ahead{prefetcher{input, image * s->source_size + rows.end * s->row_step,
                                               member<&weight_gradient::input_step>(plan)},
                                    prefetcher{work.output_gradient, rows.size() * output_row,
                                               member<&weight_gradient::output_step>(plan)}};
                INGRAIN_ROLLED
                for (isize at = first; at < end; ++at) {
                    const isize group = panels->group_of(at), index = at - group * panels->count;
                    with_panel_vectors<Value>(panels, index, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                        with_constant<false, true>(member<&weight_gradient::direct>(plan),
                                                   [&]<bool Direct>() INGRAIN_INLINE_LAMBDA {
                                                       sum_panel<Direct>(plan, out, work, group, index, columns, ahead);
                                                   });
                    });
                }
            }
        }
        with_constant<false>(member<&weight_gradient::direct>(plan), [&]<bool Direct>() INGRAIN_INLINE_LAMBDA {
            if constexpr (!Direct) add_partials<Value>(c, out, panels->size, chunks);
        });
    }

private:
    static constexpr isize lanes = simd::lanes<Value>;

    template <bool Direct, handle_of<weight_gradient> Plan, result_sink Out, extent Columns, prefetching Ahead>
    INGRAIN_INLINE static void sum_panel(Plan plan, Out& out, const section_work& work, isize group, isize index,
                                         Columns columns, Ahead& ahead) {
        const auto s = member<&weight_gradient::sweep>(plan);
        const auto width = padded<Value>(columns);
        const isize outputs = plan->panels.outputs, panel_pitch = plan->packs ? isize{width} : outputs;
        const float* panel = work.output_gradient + plan->panels.first_column(group, index);
        if (plan->packs) {
            for (isize cell = 0, cells = work.rows * s->x.cells; cell < cells; ++cell)
                for_each_panel_vector<Value>(columns, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                    simd::store(work.packed + cell * width + at, simd::load<Value>(panel + cell * outputs + at, count));
                });
            panel = work.packed;
        }

        const loop down{work.rows, s->y.stride * plan->pitch, s->x.cells * panel_pitch},
            across{s->x.cells, s->x.stride * plan->pixel, panel_pitch};
        const auto tile = make_micro_kernel<Value>(
            member<&weight_gradient::tile>(plan), columns,
            {s->y.source_step * plan->pitch, 1, {}, s->x.cells == 1 ? across : down, s->x.cells == 1 ? down : across});
        const isize tap_row = plan->runs * plan->run * width;
        INGRAIN_ROLLED
        for (isize run = 0, runs = plan->runs; run < runs; ++run) {
            const isize start = plan->panels.start(group, index) + (run * plan->run + work.origin) * width;
            const auto emit = [&](isize y, isize x, const float* sums) INGRAIN_INLINE_LAMBDA {
                const isize row = start + y * tap_row + x * width;
                if constexpr (Direct) out.prefetch(row + 2 * width * tile.width, width);
                for_each_panel_vector<Value>(width, [&](isize at, isize /*count*/) INGRAIN_INLINE_LAMBDA {
                    const Value sum = simd::load<Value>(sums + at);
                    if constexpr (Direct)
                        out(sum, row, at, lanes);
                    else
                        simd::store(work.partial + row + at,
                                    work.first ? sum : sum + simd::load<Value>(work.partial + row + at));
                });
            };
            multiply_grid(tile, work.input + run * s->x.source_step * plan->pixel + group * plan->panels.inputs, panel,
                          0, {0, s->y.window.taps}, s->y.window.taps - tile.height, work.section,
                          plan->run - work.origin - tile.width, emit, ahead);
        }
    }
};

} // namespace ingrain::detail::cpu
