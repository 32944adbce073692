/// The weight gradient of a 3x3 convolution of stride 1: 36 matrix products that sum over patches, transformed back.
#pragma once

#include <ingrain/backend/cpu/weight_gradient.hpp>
#include <ingrain/backend/cpu/winograd.hpp>

namespace ingrain::detail::cpu::winograd {

/// Where patches are many, a job is a chunk of their blocks against all panels, and makes a partial gradient. Where
/// they are few, they are transformed first and shared, and a job is one panel.
struct weight_gradient {
    patching patches;
    packing order;
    int rows = 1; ///< Of the register tile, which are input channels.
    isize block = 1;
    isize chunks = 1;

    constexpr bool shares_patches() const { return patches.most() < isize{4} * order.outputs; }
    constexpr isize slab() const { return shares_patches() ? 1 : order.panels(); }
    constexpr isize pitch() const { return staggered(order.inputs); }
    /// With room for the last tile, whose spare rows read beyond the channels and are never delivered.
    constexpr isize input_plane() const { return staggered(block * pitch() + rows); }
    constexpr isize output_plane() const { return staggered(block * order.panel); }
    constexpr isize sum_plane() const { return staggered(round_up(order.inputs, rows) * order.panel); }

    constexpr isize shared_floats() const {
        return shares_patches() ? divide_up(patches.most(), block) * planes * input_plane() : chunks * order.size();
    }
    constexpr isize thread_floats() const {
        return planes * (output_plane() + slab() * sum_plane() + (shares_patches() ? 0 : input_plane()));
    }
};

constexpr weight_gradient plan_weight_gradient(const convolution_shape& s, const machine& m) {
    constexpr isize longest_block = 48, least_chunk = 128;
    weight_gradient plan{{s.swept(false)}, weight_packing_of(s, m)};
    const isize patches = plan.patches.most();
    plan.rows = choose_tile(1, plan.order.inputs, plan.order.panel / m.lanes, m).width;
    if (!plan.shares_patches()) plan.chunks = bounded(patches / least_chunk / 2 * 2, 2, machine::jobs);
    plan.block = divide_up(patches, round_up(divide_up(patches, longest_block), plan.chunks));
    return plan;
}

/// Adds one transformed block of the input, times `Columns` channels of the output gradient, to a panel's `sums`.
/// Calls `ahead` for each plane.
template <simd::value Value, weight_gradient Plan, int Columns, callable Ahead>
INGRAIN_INLINE void add_block(interval patches, const float* block, const float* output_gradient, float* scratch,
                              float* sums, bool continues, const Ahead& ahead) {
    constexpr isize height = Plan.patches.sweep.y.result, across = Plan.patches.sweep.x.result,
                    outputs = Plan.order.outputs;
    constexpr int vectors = static_cast<int>(divide_up(Columns, simd::lanes<Value>));
    constexpr isize width = isize{vectors} * simd::lanes<Value>, pitch = Plan.pitch(), input_plane = Plan.input_plane(),
                    output_plane = Plan.output_plane(), sum_plane = Plan.sum_plane();
    INGRAIN_ROLLED
    for (isize patch = patches.begin; patch < patches.end; ++patch) {
        const patching::corner at = corner_of<Plan.patches>(patch);
        transform_pixels<Value, side, height, across, outputs, Columns>(
            output_gradient + at.image * height * across * outputs, at.y, at.x,
            scratch + (patch - patches.begin) * width, output_plane);
    }
    const tile_walk walk{0, 1, {}, {}, {patches.size(), pitch, width}};
    constexpr isize steps = divide_up(Plan.order.inputs, Plan.rows) * Plan.block,
                    both = planes * (input_plane + sum_plane);
    INGRAIN_ROLLED
    for (isize at = 0; at < planes; ++at) {
        ahead();
        lookahead<lookahead_step(both, input_plane, steps)> next_block{block, (at + 1) * input_plane};
        lookahead<lookahead_step(both, sum_plane, steps)> next_sums{sums, (at + 1) * sum_plane};
        INGRAIN_ROLLED
        for (isize row = 0; row < Plan.order.inputs; row += Plan.rows)
            multiply_tile<Value, tile_shape{1, Plan.rows, vectors}>(
                block + at * input_plane + row, scratch + at * output_plane, walk, sums + at * sum_plane + row * width,
                continues, together(next_block, next_sums));
    }
}

/// Transforms a panel's sums back, and calls emit(position in the packed weight, vector).
template <simd::value Value, weight_gradient Plan, callable<isize, Value> Emit>
INGRAIN_INLINE void finish_panel(const float* sums, isize index, const Emit& emit) {
    constexpr isize plane = Plan.sum_plane();
    const isize size = Plan.order.inputs * Plan.order.panel_width(index), start = Plan.order.panel_start(0, index);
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

/// Delivers every vector of the packed gradient once, padding included. Needs the plan's shared and thread floats.
template <simd::value Value, weight_gradient Plan, kernel_call Call>
INGRAIN_INLINE void compute_weight_gradient(const Call& c, const float* input, const float* output_gradient) {
    constexpr bool by_panel = Plan.shares_patches();
    constexpr isize slab = Plan.slab(), pitch = Plan.pitch(), input_plane = Plan.input_plane(),
                    size = Plan.order.size(), sum_size = planes * Plan.sum_plane(),
                    output_size = planes * Plan.output_plane();
    constexpr sweep s = Plan.patches.sweep;
    constexpr isize patch_size = isize{side} * side * Plan.order.outputs,
                    output_step =
                        lookahead_step(Plan.patches.most() * patch_size, Plan.block * patch_size, planes * slab);
    const isize patches = Plan.patches.count(c.samples), blocks = divide_up(patches, Plan.block),
                chunks = lesser(Plan.chunks, blocks);
    auto* const shared = static_cast<float*>(c.shared_scratch);
    auto* const scratch = static_cast<float*>(c.thread_scratch);
    float* const sums = scratch + output_size;
    const auto block_at = [=](isize block) INGRAIN_INLINE_LAMBDA {
        return by_panel ? shared + block * planes * input_plane : sums + slab * sum_size;
    };
    const auto transform = [&](interval part) INGRAIN_INLINE_LAMBDA {
        INGRAIN_ROLLED
        for (isize at = part.begin; at < part.end; ++at)
            transform_source<Value, Plan.patches>(input, at, block_at(at / Plan.block) + at % Plan.block * pitch,
                                                  input_plane);
    };

    if constexpr (by_panel) {
        transform(c.worker.share(patches));
        c.worker.sync();
    }
    const interval jobs = c.worker.share(by_panel ? Plan.order.panels() : chunks);
    INGRAIN_ROLLED
    for (isize job = jobs.begin; job < jobs.end; ++job) {
        const isize first = by_panel ? job : 0;
        const interval mine = piece_of(blocks, by_panel ? 0 : job, chunks);
        INGRAIN_ROLLED
        for (isize block = mine.begin; block < mine.end; ++block) {
            const interval part{block * Plan.block, lesser((block + 1) * Plan.block, patches)};
            if constexpr (!by_panel) transform(part);
            auto next_input = source_ahead<Plan.patches, by_panel ? 0 : Plan.block, planes * slab>(input, part.end);
            lookahead<by_panel ? 0 : output_step> next_output{
                output_gradient, beyond<Plan.patches, s.y.result, s.x.result, Plan.order.outputs>(part.end)};
            INGRAIN_ROLLED
            for (isize at = 0; at < slab; ++at)
                with_panel_columns<Plan.order>(first + at, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                    add_block<Value, Plan, Columns>(
                        part, block_at(block), output_gradient + (first + at) * Plan.order.panel, scratch,
                        sums + at * sum_size, block != mine.begin, together(next_input, next_output));
                });
        }
        INGRAIN_ROLLED
        for (isize at = 0; at < slab; ++at)
            finish_panel<Value, Plan>(sums + at * sum_size, first + at,
                                      [&](isize position, Value gradient) INGRAIN_INLINE_LAMBDA {
                                          if constexpr (by_panel) {
                                              prefetch_result<1>(c, position + 4 * line_floats);
                                              deliver(c, gradient, 0, position, simd::lanes<Value>);
                                          } else {
                                              simd::store(shared + job * size + position, gradient);
                                          }
                                      });
    }
    if constexpr (!by_panel) deliver_partials<Value, size>(c, chunks);
}

} // namespace ingrain::detail::cpu::winograd
