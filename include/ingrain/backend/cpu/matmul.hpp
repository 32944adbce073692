/// Products of stacks of matrices, on the register tile.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>
#include <ingrain/backend/cpu/tile.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/ops/matmul.hpp>

namespace ingrain {
namespace detail::cpu {

/// A job is one matrix of a against one panel of b.
struct matmul_plan {
    matrix_product turns;
    isize rows = 1;
    packing panels;
    tile_shape tile;

    /// Whether the rows of b are whole vectors as they lie. Otherwise each panel is copied.
    constexpr bool reads_in_place() const { return turns.transpose_b == 0 && panels.outputs % panels.lanes == 0; }
};

constexpr matmul_plan plan_matmul(const signature& s, const machine& m) {
    const auto turns = s.options.as<matrix_product>();
    const packing panels = choose_packing(s.output()[-1], s.input()[turns.transpose_a != 0 ? -2 : -1], 1, 1, m);
    return {turns, s.output()[-2], panels, choose_tile(s.output()[-2], 1, panels.panel / m.lanes, m)};
}

/// Delivers `Columns` columns of one matrix, from `first` on. Needs a panel of thread scratch unless b is read in
/// place.
template <simd::value Value, matmul_plan Plan, int Columns, kernel_call Call>
INGRAIN_INLINE void multiply_panel(const Call& c, isize matrix, isize first) {
    constexpr isize lanes = simd::lanes<Value>, width = round_up(Columns, lanes);
    constexpr isize depth = Plan.panels.inputs, columns = Plan.panels.outputs;
    const float* const a = input<0>(c).data + matrix * Plan.rows * depth;
    const float* const b = input<1>(c).data + matrix * depth * columns;
    auto* const copy = static_cast<float*>(c.thread_scratch);
    if constexpr (Plan.turns.transpose_b != 0) {
        simd::transpose_matrix<Value>(b + first * depth, depth, copy, width, Columns, depth, width);
    } else if constexpr (!Plan.reads_in_place()) {
        for (isize k = 0; k < depth; ++k)
            simd::for_each_vector<Value>(Columns, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                simd::store(copy + k * width + at, simd::load<Value>(b + k * columns + first + at, count));
            });
    }
    constexpr bool turned = Plan.turns.transpose_a != 0, in_place = Plan.reads_in_place();
    constexpr tile_shape tile{Plan.tile.height, 1, static_cast<int>(width / lanes)};
    const tile_walk walk{turned ? 1 : depth, 0, {}, {}, {depth, turned ? Plan.rows : 1, in_place ? columns : width}};
    const auto emit = [&](isize row, isize /*x*/, const float* sums) INGRAIN_INLINE_LAMBDA {
        INGRAIN_UNROLL
        for (isize at = 0; at < Columns; at += lanes)
            deliver(c, simd::load<Value>(sums + at), (matrix * Plan.rows + row) * columns, first + at,
                    lesser(lanes, Columns - at));
    };
    multiply_grid<Value, tile>(a, in_place ? b + first : copy, walk, 0, {0, Plan.rows}, Plan.rows - tile.height, {0, 1},
                               0, emit);
}

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::matmul, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        const detail::cpu::matmul_plan product = detail::cpu::plan_matmul(s, m);
        return {"register tiles", 0,
                product.reads_in_place() ? 0 : product.panels.depth() * product.panels.panel * detail::cpu::float_bytes,
                s.output().size() * product.panels.depth() / (isize{2} * m.lanes), fusion::rows};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        static constexpr detail::cpu::matmul_plan product = detail::cpu::plan_matmul(Call::signature, m);
        constexpr isize panels = product.panels.panels();
        const interval jobs =
            c.worker.share(output<0>(c).shape.size() / (product.rows * product.panels.outputs) * panels);
        INGRAIN_ROLLED
        for (isize job = jobs.begin; job < jobs.end; ++job)
            detail::cpu::with_panel_columns<product.panels>(job % panels, [&]<int Columns>() INGRAIN_INLINE_LAMBDA {
                detail::cpu::multiply_panel<simd::floats<Arch>, product, Columns>(c, job / panels,
                                                                                  job % panels * product.panels.panel);
            });
    }

private:
    static constexpr detail::cpu::machine m = detail::cpu::machine_of<simd::floats<Arch>>;
};

} // namespace ingrain
