/// Products of stacks of matrices.
///
/// for each matrix, and each panel of b     a job; packed, unless its rows are whole vectors
///   micro-kernel over the rows of a, then the epilogue
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/backend/cpu/tile.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/ops/matmul.hpp>

namespace ingrain {
namespace detail::cpu {

struct matmul_plan {
    matrix_product turns;
    isize rows = 1;
    panel_layout panels;
    tile_shape tile;
    bool packs = false; ///< Whether each panel is copied. Otherwise the rows of b are whole vectors as they lie.
    batched_count matrices;
};

template <simd::value Value> struct matmul_kernels {
    using value = Value;

    static constexpr matmul_plan prepare(const signature& s) {
        constexpr machine m = machine_of<Value>;
        const auto turns = s.options.as<matrix_product>();
        const shape& y = s.output();
        const packing panels = choose_packing(y[-1], s.input()[turns.transpose_a != 0 ? -2 : -1], 1, 1, m);
        return {turns,
                y[-2],
                panel_layout(panels),
                choose_tile(y[-2], 1, panels.panel / m.lanes, m),
                turns.transpose_b != 0 || y[-1] % m.lanes != 0,
                {y.size() / (isize{y[-2]} * y[-1]), y.batched && y.rank > 2 ? y[0] : 0}};
    }
    static constexpr kernel_plan plan(const signature& s) {
        const matmul_plan product = prepare(s);
        return {"register tiles", 0, product.packs ? product.panels.floats * float_bytes : 0,
                s.output().size() * product.panels.inputs / (isize{2} * simd::lanes<Value>), fusion::rows};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        drive<matmul_kernels>(c, prepared<prepare>(c), input<0>(c).data, input<1>(c).data);
    }

    template <kernel_call Call, handle_of<matmul_plan> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* a, const float* b) {
        const auto panels = member<&matmul_plan::panels>(plan);
        const isize rows = plan->rows, depth = panels->inputs, pitch = panels->outputs;
        const interval jobs = c.worker.share(plan->matrices(c.samples) * panels->count);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job) {
            const isize matrix = job / panels->count, index = job % panels->count, first = index * panels->width;
            with_panel_vectors<Value>(panels, index, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                const float* const panel =
                    pack(plan, b + matrix * depth * pitch, first, columns, static_cast<float*>(c.thread_scratch));
                const bool turned = plan->turns.transpose_a != 0;
                const loop sum{depth, turned ? rows : 1, plan->packs ? isize{padded<Value>(columns)} : pitch};
                const auto tile = make_micro_kernel<Value>(member<&matmul_plan::tile>(plan), columns,
                                                           {turned ? 1 : depth, 0, {}, {}, sum});
                const auto emit = [&](isize row, isize /*x*/, const float* sums) INGRAIN_INLINE_LAMBDA {
                    for_each_panel_vector<Value>(columns, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                        out(simd::load<Value>(sums + at), (matrix * rows + row) * pitch, first + at, count);
                    });
                };
                multiply_grid(tile, a + matrix * rows * depth, panel, 0, {0, rows}, rows - tile.height, {0, 1}, 0,
                              emit);
            });
        }
    }

private:
    /// The panel of one matrix from column `first` on: where it lies, or in `copy`.
    template <handle_of<matmul_plan> Plan, extent Columns>
    INGRAIN_INLINE static const float* pack(Plan plan, const float* b, isize first, Columns columns, float* copy) {
        if (!plan->packs) return b + first;
        const isize depth = plan->panels.inputs, pitch = plan->panels.outputs, width = padded<Value>(columns);
        if (plan->turns.transpose_b != 0)
            simd::transpose_matrix<Value>(b + first * depth, depth, copy, width, columns, depth, width);
        else
            for (isize k = 0; k < depth; ++k)
                for_each_panel_vector<Value>(columns, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                    simd::store(copy + k * width + at, simd::load<Value>(b + k * pitch + first + at, count));
                });
        return copy;
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::matmul, backend::cpu<Arch>, Layout> : detail::cpu::matmul_kernels<simd::floats<Arch>> {};

} // namespace ingrain
