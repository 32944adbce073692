/// The weight gradient of a 3x3 convolution of stride 1: 36 matrix products that sum over patches, transformed back.
///
/// for each chunk of blocks of patches     a job, with one partial gradient; these are added in order at the end
///   for each block
///     transform the input
///     for each panel
///       transform the output gradient
///       for each of the 36 planes: micro-kernel over the input channels, summing the block's patches
///   for each panel: transform back
///
/// Where the patches are few, all their inputs are transformed first and shared, and a job is one panel.
#pragma once

#include <ingrain/backend/cpu/weight_gradient.hpp>
#include <ingrain/backend/cpu/winograd_patches.hpp>

namespace ingrain::detail::cpu::winograd {

struct weight_gradient {
    patching patches;
    panel_layout panels;
    bool by_panel = false;
    tile_shape tile{}; ///< Its rows are input channels.
    isize block = 1;
    isize chunks = 1;
    isize slab = 1;         ///< The panels of a job.
    isize pitch = 1;        ///< From patch to patch in a plane of the input.
    isize input_plane = 1;  ///< The floats in one plane of a block's input,
    isize output_plane = 1; ///< of its output gradient for one panel,
    isize sum_plane = 1;    ///< and of a panel's sums.
    isize block_step = 0;   ///< For prefetching the next plane, at every step of a tile.
    isize sum_step = 0;
    isize input_step = 0; ///< And the next block, at every plane.
    isize output_step = 0;
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        const isize shared = by_panel ? divide_up(patches.most, block) * planes * input_plane : chunks * panels.size;
        const isize own =
            patches.zero_floats + planes * (output_plane + slab * sum_plane + (by_panel ? 0 : input_plane));
        return {"winograd", shared * float_bytes, own * float_bytes, cycles, fusion::flat};
    }
};

constexpr weight_gradient plan_weight_gradient(const convolution_shape& s, const machine& m) {
    constexpr isize longest_block = 48, least_chunk = 128;
    const panel_layout panels(weight_packing_of(s, m));
    weight_gradient plan{{s.swept(false), panels.outputs}, panels};
    const isize patches = plan.patches.most;
    plan.by_panel = patches < 4 * panels.outputs;
    plan.tile = choose_tile(1, panels.inputs, static_cast<int>(panels.width / m.lanes), m);
    if (!plan.by_panel) plan.chunks = bounded(patches / least_chunk / 2 * 2, 2, machine::jobs);
    plan.block = divide_up(patches, round_up(divide_up(patches, longest_block), plan.chunks));
    plan.slab = plan.by_panel ? 1 : panels.count;
    plan.pitch = staggered(panels.inputs);
    // With room for the last tile, whose spare rows read beyond the channels and are never used.
    plan.input_plane = staggered(plan.block * plan.pitch + plan.tile.width);
    plan.output_plane = staggered(plan.block * panels.width);
    plan.sum_plane = staggered(round_up(panels.inputs, plan.tile.width) * panels.width);

    const isize steps = divide_up(panels.inputs, plan.tile.width) * plan.block,
                both = planes * (plan.input_plane + plan.sum_plane), patch_size = isize{side} * side * panels.outputs;
    plan.block_step = prefetch_step(both, plan.input_plane, steps);
    plan.sum_step = prefetch_step(both, plan.sum_plane, steps);
    if (!plan.by_panel) {
        plan.input_step = plan.patches.source_step(plan.block, planes * plan.slab);
        plan.output_step = prefetch_step(patches * patch_size, plan.block * patch_size, planes * plan.slab);
    }
    plan.cycles = plan.patches.cycles(m.lanes);
    return plan;
}

/// Gives the epilogue every vector of the packed gradient once, padding included.
template <simd::value Value> struct sum_weight_gradient {
    using value = Value;

    template <kernel_call Call, handle_of<weight_gradient> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* input,
                                   const float* output_gradient) {
        const auto patches = member<&weight_gradient::patches>(plan);
        const auto panels = member<&weight_gradient::panels>(plan);
        const bool by_panel = plan->by_panel;
        const isize count = patches->count(c.samples), blocks = divide_up(count, plan->block),
                    chunks = lesser(plan->chunks, blocks), sum_size = planes * plan->sum_plane;
        auto* const shared = static_cast<float*>(c.shared_scratch);
        auto* const zeros = static_cast<float*>(c.thread_scratch);
        float* const outputs = zeros + patches->zero_floats;
        float* const sums = outputs + planes * plan->output_plane;
        simd::fill<Value>(zeros, patches->zero_floats);

        const auto block_at = [=](isize block) INGRAIN_INLINE_LAMBDA {
            return plan->by_panel ? shared + block * planes * plan->input_plane : sums + plan->slab * sum_size;
        };
        const auto row_of = [&](isize patch) INGRAIN_INLINE_LAMBDA {
            return block_at(patch / plan->block) + patch % plan->block * plan->pitch;
        };

        if (by_panel) {
            transform_source<Value>(patches, c.worker.share(count), input, zeros, row_of, plan->input_plane);
            c.worker.sync();
        }
        const interval jobs = c.worker.share(by_panel ? panels->count : chunks);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize first = by_panel ? job : 0;
            const interval mine = piece_of(blocks, by_panel ? 0 : job, chunks);
            INGRAIN_ROLLED
            for (isize block = mine.begin; block < mine.end; ++block) {
                const interval part{block * plan->block, lesser((block + 1) * plan->block, count)};
                if (!by_panel) transform_source<Value>(patches, part, input, zeros, row_of, plan->input_plane);
                prefetch_both next_block{
                    prefetcher{input, patches->source_beyond(part.end), member<&weight_gradient::input_step>(plan)},
                    prefetcher{output_gradient, patches->beyond(part.end, patches->result),
                               member<&weight_gradient::output_step>(plan)}};
                INGRAIN_ROLLED
                for (isize at = 0, slab = plan->slab; at < slab; ++at)
                    with_panel_columns(panels, first + at, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                        transform_outputs(plan, part, output_gradient + (first + at) * panels->width, columns, zeros,
                                          outputs);
                        multiply_planes(plan, part.size(), block_at(block), outputs, columns, sums + at * sum_size,
                                        block != mine.begin, next_block);
                    });
            }
            const auto emit = [&](isize position, Value gradient) INGRAIN_INLINE_LAMBDA {
                if (!plan->by_panel) return simd::store(shared + job * panels->size + position, gradient);
                out.prefetch(position + 4 * line_floats, fixed<1>);
                out(gradient, 0, position, simd::lanes<Value>);
            };
            INGRAIN_ROLLED
            for (isize at = 0, slab = plan->slab; at < slab; ++at)
                transform_back(plan, sums + at * sum_size, first + at, emit);
        }
        if (!by_panel) add_partials<Value>(c, out, panels->size, chunks);
    }

private:
    template <handle_of<weight_gradient> Plan, extent Columns>
    INGRAIN_INLINE static void transform_outputs(Plan plan, interval patches, const float* output_gradient,
                                                 Columns columns, const float* zeros, float* target) {
        const image_size of = plan->patches.result;
        INGRAIN_ROLLED
        for (isize patch = patches.begin; patch < patches.end; ++patch) {
            const patching::corner at = plan->patches.corner_of(patch);
            transform_pixels<Value, side>(
                output_gradient + at.image * of.height * of.width * of.channels, of, at.y, at.x, columns, zeros,
                target + (patch - patches.begin) * padded<Value>(columns), plan->output_plane);
        }
    }

    template <handle_of<weight_gradient> Plan, extent Columns, prefetching Ahead>
    INGRAIN_INLINE static void multiply_planes(Plan plan, isize patches, const float* block, const float* outputs,
                                               Columns columns, float* sums, bool continues, Ahead& at_each_plane) {
        const isize width = padded<Value>(columns);
        const auto tile = make_micro_kernel<Value>(member<&weight_gradient::tile>(plan), columns,
                                                   {0, 1, {}, {}, {patches, plan->pitch, width}});
        INGRAIN_ROLLED
        for (isize at = 0; at < planes; ++at) {
            at_each_plane();
            prefetch_both ahead{
                prefetcher{block, (at + 1) * plan->input_plane, member<&weight_gradient::block_step>(plan)},
                prefetcher{sums, (at + 1) * plan->sum_plane, member<&weight_gradient::sum_step>(plan)}};
            INGRAIN_ROLLED
            for (isize row = 0, rows = plan->panels.inputs; row < rows; row += tile.width)
                tile(block + at * plan->input_plane + row, outputs + at * plan->output_plane,
                     sums + at * plan->sum_plane + row * width, continues, ahead);
        }
    }

    /// Calls emit(position in the packed weight, vector) for one panel.
    template <handle_of<weight_gradient> Plan, callable<isize, Value> Emit>
    INGRAIN_INLINE static void transform_back(Plan plan, const float* sums, isize index, const Emit& emit) {
        const isize plane = plan->sum_plane, size = plan->panels.inputs * plan->panels.padded_width(index),
                    start = plan->panels.start(0, index);
        INGRAIN_ROLLED
        for (isize at = 0; at < size; at += simd::lanes<Value>)
            columns_then_rows<Value, points, taps>(
                [&](isize j) INGRAIN_INLINE_LAMBDA {
                    return collect<taps>(divide(load_line<Value, points>(sums + j * plane + at, points * plane)));
                },
                [&](isize i, const line<Value, points>& x) INGRAIN_INLINE_LAMBDA {
                    const line<Value, taps> row = collect<taps>(divide(x));
                    INGRAIN_UNROLL
                    for (int j = 0; j < taps; ++j)
                        emit(start + (i * taps + j) * size + at, row[static_cast<std::size_t>(j)]);
                });
    }
};

} // namespace ingrain::detail::cpu::winograd
