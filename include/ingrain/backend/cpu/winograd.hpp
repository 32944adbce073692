/// A 3x3 convolution of stride 1, or its input gradient, as 36 matrix products of transformed pixels and weights.
/// Of the blocks of patches and the panels of the weight, whichever take less memory are shared:
///
/// transform all panels                        or, the other way round, all patches
/// for each block of patches                   a job; or each panel
///   transform it
///   for each panel                            or each block
///     for each of the 36 planes: micro-kernel over the block's patches
///     for each patch: transform back, then the epilogue
#pragma once

#include <ingrain/backend/cpu/winograd_patches.hpp>

namespace ingrain::detail::cpu::winograd {

struct correlation {
    patching patches;
    panel_layout stored;
    panel_layout panels;
    bool transposed = false;
    bool by_panel = false; ///< Whether the patches are shared, and a job is a panel.
    tile_shape tile{};
    isize block = 1;         ///< Patches, a multiple of the tile's rows.
    isize pitch = 1;         ///< From patch to patch in a plane.
    isize block_plane = 1;   ///< The floats in one plane of a block,
    isize panel_plane = 1;   ///< of a panel,
    isize product_plane = 1; ///< and of their product.
    isize block_step = 0;    ///< For prefetching the next plane of each, at every step of a tile.
    isize panel_step = 0;
    isize source_step = 0; ///< And the next job's source and result, at every plane.
    isize result_step = 0;
    isize cycles = 0;

    INGRAIN_INLINE constexpr isize own_floats() const { return planes * (by_panel ? panel_plane : block_plane); }

    constexpr kernel_plan summary() const {
        const isize shared = by_panel ? divide_up(patches.most, block) * block_plane : panels.count * panel_plane;
        // The products' place also serves to transpose a panel.
        const isize products = greater(planes * product_plane, transposed ? panels.floats : 0);
        return {"winograd", planes * shared * float_bytes,
                (patches.zero_floats + own_floats() + products) * float_bytes, cycles, fusion::rows};
    }
};

constexpr correlation plan_correlation(const convolution_shape& s, bool transposed, const machine& m) {
    const panel_layout panels(panels_of(s, transposed, m));
    correlation plan{{s.swept(transposed), panels.outputs}, panel_layout(weight_packing_of(s, m)), panels, transposed};
    const isize patches = plan.patches.most;
    plan.by_panel = patches < panels.outputs;
    plan.tile = choose_tile(patches, 1, static_cast<int>(panels.width / m.lanes), m);
    plan.block = round_up(patches > 96 ? 24 : divide_up(patches, greater(1, patches / 24)), plan.tile.height);
    plan.pitch = round_up(panels.inputs, m.lanes);
    plan.block_plane = staggered(plan.block * plan.pitch);
    plan.panel_plane = staggered(panels.inputs * panels.width);
    plan.product_plane = staggered(plan.block * panels.width);

    const isize steps = plan.block / plan.tile.height * panels.inputs,
                both = planes * (plan.block_plane + plan.panel_plane);
    plan.block_step = prefetch_step(both, plan.block_plane, steps);
    plan.panel_step = prefetch_step(both, plan.panel_plane, steps);
    if (!plan.by_panel && !is_distant(panels.count * planes * plan.panel_plane)) {
        plan.source_step = plan.patches.source_step(plan.block, planes * panels.count);
        plan.result_step = divide_up(plan.block * side * side * panels.outputs, planes * panels.count);
    }
    plan.cycles = plan.patches.cycles(m.lanes);
    return plan;
}

/// Gives the epilogue every pixel of the result once.
template <simd::value Value> struct correlate {
    using value = Value;

    template <kernel_call Call, handle_of<correlation> Plan, result_sink Out, extent Biased>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* source, const float* weight,
                                   const float* bias, Biased biased) {
        const auto patches = member<&correlation::patches>(plan);
        const bool by_panel = plan->by_panel;
        const isize count = patches->count(c.samples), blocks = divide_up(count, plan->block),
                    panels = plan->panels.count;
        auto* const shared = static_cast<float*>(c.shared_scratch);
        auto* const zeros = static_cast<float*>(c.thread_scratch);
        float* const own = zeros + patches->zero_floats;
        float* const products = own + plan->own_floats();
        simd::fill<Value>(zeros, patches->zero_floats);

        const auto block_at = [=](isize block) INGRAIN_INLINE_LAMBDA {
            return plan->by_panel ? shared + block * planes * plan->block_plane : own;
        };
        const auto panel_at = [=](isize panel) INGRAIN_INLINE_LAMBDA {
            return plan->by_panel ? own : shared + panel * planes * plan->panel_plane;
        };
        const auto patches_of = [=](isize block) INGRAIN_INLINE_LAMBDA {
            return interval{block * plan->block, lesser((block + 1) * plan->block, count)};
        };
        const auto transform = [&](bool weights, interval part) INGRAIN_INLINE_LAMBDA {
            const auto row_of = [&](isize patch) INGRAIN_INLINE_LAMBDA {
                return block_at(patch / plan->block) + patch % plan->block * plan->pitch;
            };
            if (!weights) return transform_source<Value>(patches, part, source, zeros, row_of, plan->block_plane);
            INGRAIN_ROLLED
            for (isize at = part.begin; at < part.end; ++at) transform_panel(plan, weight, at, panel_at(at), products);
        };

        transform(!by_panel, c.worker.share(by_panel ? count : panels));
        c.worker.sync();
        const interval jobs = c.worker.share(by_panel ? panels : blocks);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            transform(by_panel, by_panel ? interval{job, job + 1} : patches_of(job));
            const isize next = (job + 1) * plan->block;
            prefetcher next_source{source, patches->source_beyond(next), member<&correlation::source_step>(plan)};
            isize next_result = patches->beyond(next, patches->result);
            const auto at_each_plane = [&]() INGRAIN_INLINE_LAMBDA {
                next_source();
                out.prefetch(std::exchange(next_result, next_result + plan->result_step),
                             member<&correlation::result_step>(plan));
            };
            const isize others = by_panel ? blocks : panels;
            INGRAIN_ROLLED
            for (isize other = 0; other < others; ++other) {
                const isize block = by_panel ? other : job, panel = by_panel ? job : other;
                with_panel_columns(member<&correlation::panels>(plan), panel, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                    multiply_planes(plan, patches_of(block).size(), block_at(block), panel_at(panel), columns, products,
                                    at_each_plane);
                    transform_back(plan, out, patches_of(block), products, panel * plan->panels.width, columns, bias,
                                   biased);
                });
            }
        }
    }

private:
    /// Writes [planes, inputs, width] for one panel. The input gradient takes the taps from last to first.
    template <handle_of<correlation> Plan>
    INGRAIN_INLINE static void transform_panel(Plan plan, const float* weight, isize index, float* target,
                                               float* turned) {
        const auto panels = member<&correlation::panels>(plan);
        const isize plane = plan->panel_plane, size = panels->inputs * panels->padded_width(index),
                    step = plan->transposed ? -size : size;
        if (plan->transposed)
            transpose_panel<Value>(member<&correlation::stored>(plan), panels, weight, 0, index, turned);
        const float* const first =
            plan->transposed ? turned + (taps * taps - 1) * size : weight + panels->start(0, index);
        INGRAIN_ROLLED
        for (isize at = 0; at < size; at += simd::lanes<Value>)
            columns_then_rows<Value, taps, points>(
                [&](isize j) INGRAIN_INLINE_LAMBDA {
                    return divide(evaluate(load_line<Value, taps>(first + j * step + at, taps * step)));
                },
                [&](isize i, const line<Value, taps>& x) INGRAIN_INLINE_LAMBDA {
                    store_line(target + i * points * plane + at, plane, divide(evaluate(x)));
                });
    }

    template <handle_of<correlation> Plan, extent Columns, callable AtEachPlane>
    INGRAIN_INLINE static void multiply_planes(Plan plan, isize rows, const float* block, const float* panel,
                                               Columns columns, float* products, const AtEachPlane& at_each_plane) {
        const isize width = padded<Value>(columns);
        const auto tile = make_micro_kernel<Value>(member<&correlation::tile>(plan), columns,
                                                   {plan->pitch, 0, {}, {}, {plan->panels.inputs, 1, width}});
        INGRAIN_ROLLED
        for (isize at = 0; at < planes; ++at) {
            at_each_plane();
            prefetch_both ahead{
                prefetcher{block, (at + 1) * plan->block_plane, member<&correlation::block_step>(plan)},
                prefetcher{panel, (at + 1) * plan->panel_plane, member<&correlation::panel_step>(plan)}};
            INGRAIN_ROLLED
            for (isize row = 0; row < rows; row += tile.height)
                tile(block + at * plan->block_plane + row * plan->pitch, panel + at * plan->panel_plane,
                     products + at * plan->product_plane + row * width, false, ahead);
        }
    }

    /// So many channels from `first` on, of the patches in one block.
    template <handle_of<correlation> Plan, result_sink Out, extent Columns, extent Biased>
    INGRAIN_INLINE static void transform_back(Plan plan, Out& out, interval patches, const float* products, isize first,
                                              Columns columns, const float* bias, Biased biased) {
        const image_size of = plan->patches.result;
        const isize width = padded<Value>(columns), plane = plan->product_plane;
        INGRAIN_ROLLED
        for (isize patch = patches.begin; patch < patches.end; ++patch) {
            const patching::corner at = plan->patches.corner_of(patch);
            const isize corner = ((at.image * of.height + at.y) * of.width + at.x) * of.channels;
            simd::for_each_vector<Value>(columns, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                const float* const sums = products + (patch - patches.begin) * width + column;
                const auto emit_row = [&](isize i, const line<Value, points>& x) INGRAIN_INLINE_LAMBDA {
                    if (of.height % side != 0 && at.y + i >= of.height) return;
                    const line<Value, side> y = collect<side>(x);
                    INGRAIN_UNROLL
                    for (int j = 0; j < side; ++j) {
                        if (of.width % side != 0 && j >= of.width % side && at.x + j >= of.width) continue;
                        const Value sum = y[static_cast<std::size_t>(j)];
                        out(biased ? sum + simd::load<Value>(bias + first + column, count) : sum,
                            corner + (i * of.width + j) * of.channels, first + column, count);
                    }
                };
                columns_then_rows<Value, points, side>(
                    [&](isize j) INGRAIN_INLINE_LAMBDA {
                        return collect<side>(load_line<Value, points>(sums + j * plane, points * plane));
                    },
                    emit_row);
            });
        }
    }
};

} // namespace ingrain::detail::cpu::winograd
