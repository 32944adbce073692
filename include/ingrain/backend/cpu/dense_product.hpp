/// The forward pass and the input gradient of a large dense layer or 1x1 convolution. Every operand is walked in the
/// order in which it lies, and is asked for before it is needed. It gives the bits that correlate.hpp gives.
///
/// for each slab of this thread's panels     stays in L2; transposed once, for the input gradient
///   for each tile of this thread's rows     stays in L1, while the next is prefetched; a prologue stages it
///     for each panel of the slab
///       micro-kernel over the whole depth, then the epilogue
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>
#include <ingrain/backend/cpu/dense_tile.hpp>

namespace ingrain::detail::cpu {

struct dense_product {
    panel_layout stored; ///< The weight as it lies in memory.
    panel_layout panels;
    bool transposed = false;
    batched_count rows;
    isize most_rows = 1;
    isize tall = 1;    ///< Rows of a tile.
    isize slab = 1;    ///< The most panels in one.
    isize staging = 0; ///< Floats, if the source passes through a prologue. A transposed product has none.
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {"row tiles", 0, (transposed ? slab * panels.floats : staging) * float_bytes, cycles, fusion::rows};
    }
};

constexpr dense_product plan_dense_product(const convolution_shape& s, bool transposed, const machine& m) {
    dense_product plan{panel_layout(weight_packing_of(s, m)), panel_layout(panels_of(s, transposed, m)), transposed,
                       s.swept(transposed).rows_now, s.in.samples * s.in.pixels()};
    const panel_layout& panels = plan.panels;
    plan.tall = tall_rows(panels.width / m.lanes, m);
    // The rows only pass through the cache, so the slab may have more of it. Each slab reads them all again.
    const isize fitting = greater(1, machine::cache_block * 9 / 4 / panels.floats);
    plan.slab = divide_up(panels.total, divide_up(panels.total, fitting));
    if (s.normalised && !transposed) plan.staging = round_up(plan.tall * panels.inputs, line_floats);
    plan.cycles = s.multiply_adds() / (isize{2} * m.lanes);
    return plan;
}

struct product_share {
    interval rows;
    interval panels;
};

/// Threads form the grid in which the busiest has least to do. With many rows each keeps the same ones from layer to
/// layer, and with few it reads only its share of the weight. No sum is divided, so no bit depends on the grid.
constexpr product_share share_product(const worker& me, isize rows, isize tall, isize panels) {
    // Fetching a panel costs about as much as this many rows of arithmetic on it, and fetching a row as one panel.
    constexpr isize fetching = 16;
    const isize tiles = divide_up(rows, tall);
    isize across = 1, least = -1;
    for (isize tried = 1; tried <= me.count; ++tried) {
        if (me.count % tried != 0) continue;
        const isize cost = (divide_up(tiles, me.count / tried) * tall + fetching) * (divide_up(panels, tried) + 1);
        if (least >= 0 && cost >= least) continue;
        least = cost;
        across = tried;
    }
    const interval down = piece_of(tiles, me.index / across, me.count / across);
    return {{down.begin * tall, lesser(rows, down.end * tall)}, piece_of(panels, me.index % across, across)};
}

/// Gives the epilogue every row of the result once. May read rows of `source` beyond this call's samples, but not
/// beyond the largest batch. `bias` may be null.
template <simd::value Value> struct multiply_dense {
    using value = Value;

    template <kernel_call Call, handle_of<dense_product> Plan, result_sink Out, extent Biased>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* source, const float* weight,
                                   const float* bias, Biased biased) {
        const auto panels = member<&dense_product::panels>(plan);
        const isize depth = panels->inputs, outputs = panels->outputs;
        const product_share mine = share_product(c.worker, plan->rows(c.samples), plan->tall, panels->total);
        if (mine.rows.size() <= 0) return;
        auto* const scratch = static_cast<float*>(c.thread_scratch); // A transposed slab, or staged rows.
        const prologue before = prologue_of(c, plan->staging > 0);
        alignas(memory_alignment) float sums[std::size_t{machine_of<Value>.registers} * simd::lanes<Value>];

        INGRAIN_ROLLED
        for (isize slab = 0, slabs = divide_up(mine.panels.size(), plan->slab); slab < slabs; ++slab) {
            const interval piece = piece_of(mine.panels.size(), slab, slabs);
            const isize first = mine.panels.begin + piece.begin, count = piece.size();
            const isize step = divide_up(plan->tall * float_bytes, count);
            const float* const weights = plan->transposed ? scratch : weight + panels->start(0, first);
            for (isize at = 0; plan->transposed && at < count; ++at)
                transpose_panel<Value>(member<&dense_product::stored>(plan), panels, weight, 0, first + at,
                                       scratch + at * panels->floats);
            INGRAIN_ROLLED
            for (isize row = mine.rows.begin, height = 0; row < mine.rows.end; row += height) {
                height = next_height(mine.rows.end - row, plan->tall);
                // The last tile reaches back, if it must, and repeats rows that it does not emit.
                const isize top = lesser(row, plan->most_rows - height), end = lesser(row + height, mine.rows.end);
                if (plan->staging > 0)
                    normalise<Value>(before, source + top * depth, scratch, {height, 0, depth, depth, depth});
                const float* const factors = plan->staging > 0 ? scratch : source + top * depth;
                INGRAIN_ROLLED
                for (isize at = 0; at < count; ++at)
                    with_panel_vectors<Value>(panels, first + at, [&](auto columns) INGRAIN_INLINE_LAMBDA {
                        const isize left = panels->first_column(0, first + at), width = padded<Value>(columns);
                        for (isize y = row; y < end; ++y) out.prefetch(y * outputs + left, columns);
                        multiply_dense_tile<Value, false>(
                            member<&panel_layout::width>(panels), columns, height, factors, depth,
                            weights + at * panels->floats, depth, sums,
                            byte_prefetcher(source, end * depth * float_bytes + at * step * depth, step));
                        INGRAIN_ROLLED
                        for (isize y = row; y < end; ++y)
                            for_each_panel_vector<Value>(columns, [&](isize x, isize lanes) INGRAIN_INLINE_LAMBDA {
                                const Value sum = simd::load<Value>(sums + (y - top) * width + x);
                                out(biased ? sum + simd::load<Value>(bias + left + x, lanes) : sum, y * outputs,
                                    left + x, lanes);
                            });
                    });
            }
        }
    }
};

} // namespace ingrain::detail::cpu
