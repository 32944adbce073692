/// A 3x3 convolution of stride 1, or its input gradient, as 36 matrix products of transformed pixels and weights.
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>
#include <ingrain/backend/cpu/winograd_transforms.hpp>

namespace ingrain::detail::cpu::winograd {

/// The result, cut into patches of side x side pixels that are numbered through all images.
struct patching {
    cpu::sweep sweep;

    struct corner {
        isize image, y, x;
    };

    constexpr isize down() const { return divide_up(sweep.y.result, side); }
    constexpr isize across() const { return divide_up(sweep.x.result, side); }
    constexpr isize count(isize samples) const { return sweep.images_now(samples) * down() * across(); }
    constexpr isize most() const { return count(sweep.batch); }

    /// A rough cost of the products and of all three transforms.
    constexpr isize cycles(const packing& panels) const {
        constexpr isize transform = 80;
        const isize in = divide_up(panels.inputs, panels.lanes), out = divide_up(panels.outputs, panels.lanes);
        return most() * (out * panels.inputs * planes / 2 + transform * (in + out)) + transform * panels.inputs * out;
    }
};

template <patching Patches> INGRAIN_INLINE patching::corner corner_of(isize patch) {
    constexpr isize down = Patches.down(), across = Patches.across();
    return {patch / (down * across), patch / across % down * side, patch % across * side};
}

/// Where to start prefetching, in images of [Height, Width, Channels], for the patches from this one on. That is a row
/// of patches further, since the first of a row needs the start of all its lines.
template <patching Patches, isize Height, isize Width, isize Channels> INGRAIN_INLINE isize beyond(isize patch) {
    const patching::corner at = corner_of<Patches>(patch);
    return ((at.image * Height + at.y + side) * Width + at.x * side) * Channels;
}

/// Prefetches the source of the `Block` patches from this one on, in `Calls` calls.
template <patching Patches, isize Block, isize Calls>
INGRAIN_INLINE auto source_ahead(const float* source, isize patch) {
    constexpr sweep s = Patches.sweep;
    return lookahead<lookahead_step(s.images * s.source_size(), Block * side * side * s.channels, Calls)>{
        source, beyond<Patches, s.y.source, s.x.source, s.channels>(patch) + s.x.source * s.channels};
}

/// Transforms all channels of the source pixels that one patch reads.
template <simd::value Value, patching Patches>
INGRAIN_INLINE void transform_source(const float* source, isize patch, float* target, isize plane) {
    constexpr sweep s = Patches.sweep;
    constexpr isize top = s.y.transposed ? s.y.window.before + 1 - taps : -s.y.window.before,
                    left = s.x.transposed ? s.x.window.before + 1 - taps : -s.x.window.before, size = s.source_size();
    const patching::corner at = corner_of<Patches>(patch);
    transform_pixels<Value, points, s.y.source, s.x.source, s.channels, s.channels>(
        source + at.image * size, at.y + top, at.x + left, target, plane);
}

/// Whether it applies, and clearly saves time. First layers keep the definition, under which the blank parts of a
/// picture give exact zeros and ties.
constexpr bool pays(const convolution_shape& s, const machine& m) {
    for (const window_axis& axis : {s.window.y, s.window.x})
        if (axis.taps != taps || axis.stride != 1 || axis.dilation != 1) return false;
    const packing order = weight_packing_of(s, m);
    const isize direct = s.out.samples * s.out.pixels() * order.size() / (isize{2} * m.lanes);
    return s.groups == 1 && lesser(s.in.channels, s.out.channels) >= 8 &&
           5 * patching{s.swept(false)}.cycles(order) < 4 * direct;
}

/// Of the blocks of patches and the panels of the weight, whichever take less memory are transformed first and shared.
/// A job then transforms one of the others and multiplies it with all of those.
struct correlation {
    patching patches;
    packing stored;
    packing panels;
    int rows = 1;    ///< Of the register tile.
    isize block = 1; ///< Patches, a multiple of the rows.

    constexpr bool transposed() const { return patches.sweep.y.transposed; }
    constexpr bool shares_patches() const { return patches.most() < panels.outputs; }
    constexpr isize pitch() const { return round_up(panels.inputs, panels.lanes); }
    constexpr isize block_plane() const { return staggered(block * pitch()); }
    constexpr isize panel_plane() const { return staggered(isize{panels.inputs} * panels.panel); }
    constexpr isize product_plane() const { return staggered(block * panels.panel); }

    constexpr isize shared_floats() const {
        return planes *
               (shares_patches() ? divide_up(patches.most(), block) * block_plane() : panels.panels() * panel_plane());
    }
    constexpr isize own_floats() const { return planes * (shares_patches() ? panel_plane() : block_plane()); }
    /// The products' place also serves to transpose a panel.
    constexpr isize thread_floats() const {
        return own_floats() + greater(planes * product_plane(), transposed() ? panels.depth() * panels.panel : 0);
    }
};

constexpr correlation plan_correlation(const convolution_shape& s, bool transposed, const machine& m) {
    const cpu::correlation direct = cpu::plan_correlation(s, transposed, m);
    correlation plan{{direct.sweep}, direct.stored, direct.panels};
    const isize patches = plan.patches.most();
    plan.rows = choose_tile(patches, 1, plan.panels.panel / m.lanes, m).height;
    plan.block = round_up(divide_up(patches, greater(1, patches / 24)), plan.rows);
    if (patches > 96) plan.block = round_up(24, plan.rows);
    return plan;
}

/// Writes [planes, inputs, width] for one panel. The input gradient takes the taps from last to first.
template <simd::value Value, correlation Plan>
INGRAIN_INLINE void transform_panel(const float* weight, isize index, float* target, [[maybe_unused]] float* turned) {
    constexpr isize plane = Plan.panel_plane();
    const isize size = Plan.panels.inputs * Plan.panels.panel_width(index), step = Plan.transposed() ? -size : size;
    if constexpr (Plan.transposed()) transpose_panel<Value, Plan.stored, Plan.panels>(weight, 0, index, turned);
    const float* const first =
        Plan.transposed() ? turned + (taps * taps - 1) * size : weight + Plan.panels.panel_start(0, index);
    INGRAIN_ROLLED
    for (isize at = 0; at < size; at += simd::lanes<Value>)
        columns_then_rows<Value, taps, points>(
            [&](isize j) INGRAIN_INLINE_LAMBDA {
                return divide(evaluate(load_line<Value, taps>(first + j * step + at, taps * step)));
            },
            [&](isize i, const line<Value, taps>& x)
                INGRAIN_INLINE_LAMBDA { store_line(target + i * points * plane + at, plane, divide(evaluate(x))); });
}

/// Delivers `Columns` channels from `first` on, of the patches in one transformed block. Calls `ahead` for each plane.
template <simd::value Value, correlation Plan, int Columns, bool Biased, kernel_call Call, callable Ahead>
INGRAIN_INLINE void multiply_block(const Call& c, interval patches, const float* block, const float* panel, isize first,
                                   [[maybe_unused]] const float* bias, float* products, const Ahead& ahead) {
    constexpr sweep s = Plan.patches.sweep;
    constexpr int vectors = static_cast<int>(divide_up(Columns, simd::lanes<Value>));
    constexpr isize width = isize{vectors} * simd::lanes<Value>, pitch = Plan.pitch(), plane = Plan.product_plane(),
                    block_plane = Plan.block_plane(), panel_plane = Plan.panel_plane();
    const tile_walk walk{pitch, 0, {}, {}, {Plan.panels.inputs, 1, width}};
    constexpr isize steps = Plan.block / Plan.rows * Plan.panels.inputs, both = planes * (block_plane + panel_plane);
    INGRAIN_ROLLED
    for (isize at = 0; at < planes; ++at) {
        ahead();
        lookahead<lookahead_step(both, block_plane, steps)> next_block{block, (at + 1) * block_plane};
        lookahead<lookahead_step(both, panel_plane, steps)> next_panel{panel, (at + 1) * panel_plane};
        INGRAIN_ROLLED
        for (isize row = 0; row < patches.end - patches.begin; row += Plan.rows)
            multiply_tile<Value, tile_shape{Plan.rows, 1, vectors}>(
                block + at * block_plane + row * pitch, panel + at * panel_plane, walk,
                products + at * plane + row * width, false, together(next_block, next_panel));
    }
    INGRAIN_ROLLED
    for (isize patch = patches.begin; patch < patches.end; ++patch) {
        const patching::corner at = corner_of<Plan.patches>(patch);
        simd::for_each_vector<Value>(Columns, [&](isize column, isize count) INGRAIN_INLINE_LAMBDA {
            const float* const sums = products + (patch - patches.begin) * width + column;
            const auto deliver_row = [&](isize i, const line<Value, points>& x) INGRAIN_INLINE_LAMBDA {
                if (s.y.result % side != 0 && at.y + i >= s.y.result) return;
                const line<Value, side> y = collect<side>(x);
                INGRAIN_UNROLL
                for (int j = 0; j < side; ++j) {
                    if (s.x.result % side != 0 && j >= s.x.result % side && at.x + j >= s.x.result) continue;
                    Value sum = y[static_cast<std::size_t>(j)];
                    if constexpr (Biased) sum = sum + simd::load<Value>(bias + first + column, count);
                    deliver(c, sum, ((at.image * s.y.result + at.y + i) * s.x.result + at.x + j) * Plan.panels.outputs,
                            first + column, count);
                }
            };
            columns_then_rows<Value, points, side>(
                [&](isize j) INGRAIN_INLINE_LAMBDA {
                    return collect<side>(load_line<Value, points>(sums + j * plane, points * plane));
                },
                deliver_row);
        });
    }
}

/// Delivers every pixel of the result once. Needs the plan's shared and thread floats.
template <simd::value Value, correlation Plan, bool Biased, kernel_call Call>
INGRAIN_INLINE void correlate(const Call& c, const float* source, const float* weight, const float* bias) {
    constexpr bool by_panel = Plan.shares_patches();
    constexpr isize panels = Plan.panels.panels(), pitch = Plan.pitch(), block_plane = Plan.block_plane(),
                    panel_size = planes * Plan.panel_plane(), own_size = Plan.own_floats();
    constexpr sweep s = Plan.patches.sweep;
    constexpr isize result_step = divide_up(Plan.block * side * side * Plan.panels.outputs, planes * panels);
    const isize patches = Plan.patches.count(c.samples), blocks = divide_up(patches, Plan.block);
    auto* const shared = static_cast<float*>(c.shared_scratch);
    auto* const own = static_cast<float*>(c.thread_scratch);
    const auto block_at = [=](isize block)
                              INGRAIN_INLINE_LAMBDA { return by_panel ? shared + block * planes * block_plane : own; };
    const auto panel_at = [=](isize panel)
                              INGRAIN_INLINE_LAMBDA { return by_panel ? own : shared + panel * panel_size; };
    const auto patches_of = [=](isize block) INGRAIN_INLINE_LAMBDA {
        return interval{block * Plan.block, lesser((block + 1) * Plan.block, patches)};
    };
    const auto transform = [&]<bool Panels>(interval part) INGRAIN_INLINE_LAMBDA {
        INGRAIN_ROLLED
        for (isize at = part.begin; at < part.end; ++at) {
            if constexpr (Panels)
                transform_panel<Value, Plan>(weight, at, panel_at(at), own + own_size);
            else
                transform_source<Value, Plan.patches>(source, at, block_at(at / Plan.block) + at % Plan.block * pitch,
                                                      block_plane);
        }
    };

    transform.template operator()<!by_panel>(c.worker.share(by_panel ? patches : panels));
    c.worker.sync();
    const interval jobs = c.worker.share(by_panel ? panels : blocks);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        transform.template operator()<by_panel>(by_panel ? interval{job, job + 1} : patches_of(job));
        auto next_source = source_ahead<Plan.patches, Plan.block, planes * panels>(source, (job + 1) * Plan.block);
        isize next_result = beyond<Plan.patches, s.y.result, s.x.result, Plan.panels.outputs>((job + 1) * Plan.block);
        const auto ahead = [&]() INGRAIN_INLINE_LAMBDA {
            if constexpr (!by_panel && !is_distant(panels * panel_size)) {
                next_source();
                prefetch_result<result_step>(c, std::exchange(next_result, next_result + result_step));
            }
        };
        INGRAIN_ROLLED
        for (isize other = 0; other < (by_panel ? blocks : panels); ++other) {
            const isize block = by_panel ? other : job, panel = by_panel ? job : other;
            with_panel_columns<Plan.panels>(panel, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                multiply_block<Value, Plan, Columns, Biased>(c, patches_of(block), block_at(block), panel_at(panel),
                                                             panel * Plan.panels.panel, bias, own + own_size, ahead);
            });
        }
    }
}

} // namespace ingrain::detail::cpu::winograd
