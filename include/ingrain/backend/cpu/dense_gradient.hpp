/// The weight gradient of a large dense layer or 1x1 convolution, in the weight's packed order. A tile's rows are input
/// channels, its vectors are output channels, and it sums over the rows of a band.
///
/// for each chunk of the bands               one partial gradient each; only a small weight has several
///   for each section of the inputs
///     for each band of the chunk            its section, staged if need be, stays in L2 while the next is prefetched
///       for each of this thread's panels    packed, and stays in L1 while the next is prefetched
///         micro-kernel over the section     the last band of a lone chunk feeds the epilogue
#pragma once

#include <ingrain/backend/cpu/dense_tile.hpp>
#include <ingrain/backend/cpu/weight_gradient.hpp>

namespace ingrain::detail::cpu {

struct dense_gradient {
    panel_layout panels;
    batched_count rows;
    isize tall = 1; ///< Rows of a tile.
    isize band = 1;
    isize bands = 1; ///< At the largest batch.
    isize chunks = 1;
    bool direct = false; ///< Whether there is one chunk.
    isize section = 1;
    isize sections = 1;
    bool normalised = false;
    isize pitch = 1;   ///< Of a section as the tiles read it. A staged one has room for a tile that overhangs it.
    isize staging = 0; ///< Floats.
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {"row tiles", bands == 1 ? 0 : chunks * panels.size * float_bytes,
                (staging + band * panels.width) * float_bytes, cycles, fusion::flat};
    }
};

constexpr dense_gradient plan_dense_gradient(const convolution_shape& s, const machine& m) {
    constexpr isize panel_floats = 4 << 10, most_section = 128, least_panels = 4;
    dense_gradient plan{panel_layout(weight_packing_of(s, m)), s.swept(false).rows_now};
    const panel_layout& panels = plan.panels;
    plan.tall = tall_rows(panels.width / m.lanes, m);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes) + panels.size * 8 / m.lanes;
    const isize rows = s.in.samples * s.in.pixels();
    plan.bands = divide_up(rows, bounded(panel_floats / panels.width, 128, 256));
    plan.band = divide_up(rows, plan.bands);
    plan.section =
        lesser(panels.inputs, round_up(divide_up(panels.inputs, divide_up(panels.inputs, most_section)), line_floats));
    plan.sections = divide_up(panels.inputs, plan.section);
    plan.normalised = s.normalised;
    // Whether, as they lie, a band's rows would share too few cache sets.
    const bool crowded = plan.band * std::gcd(panels.inputs, machine::cache_way) > 64 * machine::cache_way;
    plan.pitch = s.normalised || crowded ? staggered(plan.section + plan.tall) : panels.inputs;
    plan.staging = s.normalised || crowded ? plan.band * plan.pitch : 0;
    // Every thread fetches the input anew, so it should have a few panels for it.
    const isize jobs = plan.sections * greater(1, panels.total / least_panels);
    plan.chunks = lesser(divide_up(machine::jobs_for(plan.cycles), jobs), plan.bands);
    plan.direct = plan.chunks == 1;
    return plan;
}

/// Gives the epilogue every vector of the packed gradient once, padding included.
template <simd::value Value> struct sum_dense_gradient {
    using value = Value;

    template <kernel_call Call, handle_of<dense_gradient> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* input,
                                   const float* output_gradient) {
        const auto panels = member<&dense_gradient::panels>(plan);
        const isize inputs = panels->inputs, outputs = panels->outputs, rows = plan->rows(c.samples);
        const isize bands = divide_up(rows, plan->band), chunks = lesser(plan->chunks, bands);
        auto* const staging = static_cast<float*>(c.thread_scratch);
        const prologue before = prologue_of(c, plan->normalised);

        const interval jobs = c.worker.share(chunks * plan->sections * panels->total);
        INGRAIN_ROLLED
        for (isize job = jobs.begin, count = 0; job < jobs.end; job += count) {
            const origin own = origin_of(plan, job, bands, chunks);
            const isize first = own.panel, start = own.channel, chunk = job / panels->total / plan->sections;
            count = lesser(panels->total - first, jobs.end - job);
            const isize channels = lesser(plan->section, inputs - start);
            const interval mine = piece_of(bands, chunk, chunks);
            INGRAIN_ROLLED
            for (isize band = mine.begin; band < mine.end; ++band) {
                const isize top = band * plan->band, depth = lesser(plan->band, rows - top);
                const bool last = band + 1 == mine.end;
                const origin next =
                    last ? origin_of(plan, job + count, bands, chunks) : origin{top + depth, start, first};
                const float* const section = input + top * inputs + start;
                if (plan->normalised)
                    normalise<Value>(before, section, staging, {depth, start, channels, inputs, plan->pitch});
                else if (plan->staging > 0)
                    for (isize row = 0; row < depth; ++row)
                        simd::copy<Value>(section + row * inputs, staging + row * plan->pitch, channels);
                column_prefetcher next_section(input, next.row * inputs + next.channel, plan->section, inputs);
                INGRAIN_ROLLED
                for (isize at = first; at < first + count; ++at) {
                    const isize corner = top * outputs + panels->first_column(0, at);
                    column_prefetcher next_panel(output_gradient,
                                                 at + 1 < first + count
                                                     ? corner + panels->width
                                                     : next.row * outputs + panels->first_column(0, next.panel),
                                                 panels->width, outputs);
                    const auto ahead = [&]() INGRAIN_INLINE_LAMBDA {
                        return next_panel.done() ? next_section.take() : next_panel.take();
                    };
                    with_panel_vectors<Value>(panels, at, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                        const auto width = padded<Value>(columns);
                        const panel_work work{
                            plan->staging > 0 ? staging : section,
                            pack(output_gradient + corner, outputs, depth, columns, staging + plan->staging),
                            channels,
                            plan->staging > 0 ? plan->pitch : inputs - start,
                            depth,
                            panels->start(0, at) + start * width,
                            static_cast<float*>(c.shared_scratch),
                            chunk * panels->size,
                            band > mine.begin,
                            plan->direct && last};
                        sum_panel(plan, out, work, width, ahead);
                    });
                }
            }
        }
        with_constant<false>(member<&dense_gradient::direct>(plan), [&]<bool Direct>() INGRAIN_INLINE_LAMBDA {
            if constexpr (!Direct) add_partials<Value>(c, out, panels->size, chunks);
        });
    }

private:
    static constexpr isize lanes = simd::lanes<Value>;

    struct origin {
        isize row, channel, panel;
    };

    /// Jobs count chunks, within them sections, and within those panels.
    template <handle_of<dense_gradient> Plan>
    INGRAIN_INLINE static origin origin_of(Plan plan, isize job, isize bands, isize chunks) {
        const isize section = job / plan->panels.total;
        return {piece_of(bands, section / plan->sections, chunks).begin * plan->band,
                section % plan->sections * plan->section, job % plan->panels.total};
    }

    /// Some columns of a matrix as contiguous rows of whole vectors: where they lie, or in `copy`.
    template <extent Columns>
    INGRAIN_INLINE static const float* pack(const float* matrix, isize pitch, isize rows, Columns columns,
                                            float* copy) {
        const auto width = padded<Value>(columns);
        if (pitch == columns && pitch % lanes == 0) return matrix;
        for (isize row = 0; row < rows; ++row)
            for_each_panel_vector<Value>(columns, [&](isize x, isize valid) INGRAIN_INLINE_LAMBDA {
                simd::store(copy + row * width + x, simd::load<Value>(matrix + row * pitch + x, valid));
            });
        return copy;
    }

    /// One section against one packed panel.
    struct panel_work {
        const float* section;
        const float* panel;
        isize channels;
        isize readable; ///< Channels. A tile that would cross them moves back, and repeats rows that it does not emit.
        isize depth;
        isize start;     ///< In the gradient.
        float* partials; ///< Unused if the work both starts and ends a sum.
        isize partial;   ///< Where that of the chunk starts.
        bool continues, ends;
    };

    template <handle_of<dense_gradient> Plan, result_sink Out, extent Width, callable<> Ahead>
    INGRAIN_INLINE static void sum_panel(Plan plan, Out& out, const panel_work& work, Width width, const Ahead& ahead) {
        alignas(memory_alignment) float sums[std::size_t{machine_of<Value>.registers} * lanes];
        INGRAIN_ROLLED
        for (isize row = 0, height = 0; row < work.channels; row += height) {
            height = next_height(work.channels - row, plan->tall);
            const isize start = work.start + row * width, size = lesser(height, work.channels - row) * width;
            const isize partial = work.partial + start, back = greater(0, row + height - work.readable);
            if (work.ends) out.prefetch(start + size, size);
            if (work.continues || !work.ends) prefetch(work.partials, partial, size);
            multiply_dense_tile<Value, true>(member<&panel_layout::width>(member<&dense_gradient::panels>(plan)), width,
                                             height, work.section + row - back, plan->pitch, work.panel, work.depth,
                                             sums, ahead());
            const auto total = [&](isize at) INGRAIN_INLINE_LAMBDA {
                const Value sum = simd::load<Value>(sums + back * width + at);
                return work.continues ? sum + simd::load<Value>(work.partials + partial + at) : sum;
            };
            if (work.ends) {
                INGRAIN_ROLLED
                for (isize at = 0; at < size; at += lanes) out(total(at), start, at, lanes);
            } else {
                for (isize at = 0; at < size; at += lanes) simd::store(work.partials + partial + at, total(at));
            }
        }
    }
};

} // namespace ingrain::detail::cpu
