/// The operations on weights that stay in their stored type.
///
/// for each block of rows                  stays in L2; each thread rounds it once for integer arithmetic
///   for each panel of the result          threads share out the tiles of all panels
///     stored_panels::multiply, then the epilogue on each tile
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/backend/cpu/stored_panels.hpp>
#include <ingrain/backend/cpu/stored_vector.hpp>
#include <ingrain/ops/stored.hpp>

namespace ingrain {
namespace detail::cpu {

/// Of a tensor whose last axis is a row.
constexpr batched_count rows_of(const shape& extents) {
    return {extents.size() / extents[-1], extents.batched ? extents[0] : 0};
}

struct stored_product_plan {
    stored_form form;
    batched_count rows;
    isize depth = 1;
    isize columns = 1;
};

template <simd::value Value> struct stored_product_kernels {
    using value = Value;

    static constexpr stored_product_plan prepare(const signature& s) {
        return {s.options.as<stored_form>(), rows_of(s.input()), s.input()[-1], s.output()[-1]};
    }
    static constexpr kernel_plan plan(const signature& s) {
        // Widening a weight costs as much as multiplying it by a few rows.
        const isize rows = s.input().size() / s.input()[-1];
        const bool integer = s.options.as<stored_form>().arithmetic == product_arithmetic::integer;
        const isize rounded = integer ? panels::rounded_rows::floats(lesser(rows, most_rows), s.input()[-1]) : 0;
        return {integer ? "integer panels" : "widened panels", 0,
                (sum_floats + panels::panel_floats(s.input()[-1]) + rounded) * float_bytes,
                (rows + 2 * least_rows) * s.input(1).size() / (2 * panels::lanes), fusion::rows};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        drive<stored_product_kernels>(c, prepared<prepare>(c), input<0>(c).data, input_bytes<1>(c));
    }

    template <kernel_call Call, handle_of<stored_product_plan> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const float* x, const std::byte* weight) {
        const isize rows = plan->rows(c.samples), depth = plan->depth, columns = plan->columns;
        const bool transposed = plan->form.transposed != 0;
        const stored_matrix b{weight, plan->form.type, transposed ? depth : columns, transposed};
        auto* const sums = static_cast<float*>(c.thread_scratch);
        const auto emit = [&](isize row, interval part, const float* values) INGRAIN_INLINE_LAMBDA {
            simd::for_each_vector<Value>(part.size(), [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                out(simd::load<Value>(values + at, count), row * columns, part.begin + at, count);
            });
        };
        const auto columns_from = [=](isize first, isize size) {
            return interval{first, lesser(first + size, columns)};
        };
        const isize count = divide_up(columns, panels::width);

        if (rows < least_rows) {
            const isize unit = greater(panels::width, transposed ? 1 : block_size_of(b.type)),
                        most = sum_floats - sum_floats % unit;
            const interval own = c.worker.share(divide_up(columns, unit));
            for (isize first = own.begin * unit; first < own.end * unit; first += most)
                for (isize row = 0; row < rows; ++row) {
                    const interval part = columns_from(first, lesser(most, own.end * unit - first));
                    stored_vector<Value>::multiply(x + row * depth, b, depth, part, sums);
                    emit(row, part, sums);
                }
            return;
        }

        const isize blocks = divide_up(rows, most_rows), tiles = divide_up(divide_up(rows, blocks), panels::tile_rows);
        const interval jobs = c.worker.share(blocks * count * tiles);
        const isize block_rows = tiles * panels::tile_rows;
        typename panels::rounded_rows rounded{nullptr, lesser(rows, block_rows)};
        if (plan->form.arithmetic == product_arithmetic::integer)
            rounded.data = sums + sum_floats + panels::panel_floats(depth);
        INGRAIN_ROLLED
        for (isize job = jobs.begin, end = 0, rounded_from = -1; job < jobs.end; job = end) {
            const isize panel = job / tiles, top = (panel / count * tiles + job % tiles) * panels::tile_rows;
            end = lesser((panel + 1) * tiles, jobs.end);
            if (top >= rows) continue;
            const isize start = panel / count * block_rows;
            if (rounded.data != nullptr && std::exchange(rounded_from, start) != start)
                for (isize row = start; row < lesser(start + block_rows, rows); ++row)
                    rounded.set(row - start, x + row * depth, b, depth);
            const interval part = columns_from(panel % count * panels::width, panels::width);
            panels::multiply(
                x + top * depth, [=](isize row) { return row * depth; }, 1,
                lesser((end - job) * panels::tile_rows, rows - top), b, {{0, depth}, part},
                {{0, depth}, columns_from((panel + 1) % count * panels::width, panels::width)}, sums + sum_floats, sums,
                [&](interval done) INGRAIN_INLINE_LAMBDA {
                    INGRAIN_ROLLED
                    for (isize row = done.begin; row < done.end; ++row) {
                        out.prefetch((top + row + panels::tile_rows) * columns + part.begin, fixed<panels::width>);
                        emit(top + row, part, sums + row * panels::width);
                    }
                },
                rounded.from(top - start));
        }
    }

private:
    using panels = stored_panels<Value>;

    /// Fewer are multiplied one at a time, and as floats.
    static constexpr isize least_rows = 3;
    static constexpr isize most_rows = 48 * panels::tile_rows, sum_floats = most_rows * panels::width;
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::stored_product, backend::cpu<Arch>, Layout>
    : detail::cpu::stored_product_kernels<simd::floats<Arch>> {};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::widen, backend::cpu<Arch>, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto y = output<0>(c);
        detail::cpu::widen_run<simd::floats<Arch>>(c.signature.options.template as<stored_form>().type,
                                                   detail::input_bytes<0>(c), y.shape.size(), y.data);
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::stored_gather, backend::cpu<Arch>, Layout> {
    static void forward(const kernel_call auto& c) {
        const isize entries = c.signature.input()[0], width = c.signature.input()[1];
        const detail::cpu::stored_matrix table{detail::input_bytes<0>(c),
                                               c.signature.options.template as<stored_form>().type, width};
        const auto indices = input<1, std::int32_t>(c);
        float* const y = output<0>(c).data;
        for (isize at = 0, count = indices.shape.size(); at < count; ++at) {
            const isize index = indices.data[at];
            const bool inside = 0 <= index && index < entries;
            if (!inside) c.refuse_index("index", at, index, entries);
            detail::cpu::widen_run<simd::floats<Arch>>(table.type, table.at(inside ? index : 0, 0), width,
                                                       y + at * width);
        }
    }
};

} // namespace ingrain
