/// Transposes and slices.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/ops/strided.hpp>

namespace ingrain {
namespace detail::cpu {

struct strided_axis {
    isize extent = 1;
    isize from = 1; ///< The stride in the input.
    isize to = 1;
};

/// The result as planes of `rows` x `columns`. Columns are contiguous in the result. If they are not in the input but
/// another axis is, that one gives the rows, and planes are transposed in blocks; otherwise there is one row.
struct strided_plan {
    isize offset = 0;
    batched_count planes;
    loop_nest<2> starts; ///< Of the planes, in the input and in the result.
    strided_axis rows;
    strided_axis columns;
};

constexpr strided_plan plan_strided(const signature& s) {
    const auto reading = s.options.as<striding>();
    const shape& to = s.output();
    strided_plan plan;
    small_list<strided_axis, max_rank> merged;
    for (int at = to.batched ? 1 : 0; at < to.rank; ++at) {
        if (to[at] == 1) continue;
        strided_axis next{to[at], reading.strides[at], to.size(at + 1)};
        if (!merged.empty() && merged[merged.count - 1].from == next.from * next.extent)
            next.extent *= merged[--merged.count].extent;
        merged.add(next);
    }
    if (!merged.empty()) plan.columns = merged[--merged.count];
    const auto enclose = [&](const strided_axis& each) {
        plan.starts.enclose(each.extent, 2, [&](int side) { return side == 0 ? each.from : each.to; });
    };
    for (int at = merged.count - 1; at >= 0; --at)
        if (merged[at].from == 1 && plan.rows.extent == 1)
            plan.rows = merged[at];
        else
            enclose(merged[at]);
    if (to.batched) enclose({to[0], reading.strides[0], to.size(1)});
    plan.offset = reading.offset;
    plan.planes = {to.size() / (plan.rows.extent * plan.columns.extent), to.batched ? to[0] : 0};
    return plan;
}

template <simd::value Value> struct strided_kernels {
    static constexpr strided_plan prepare(const signature& s) { return plan_strided(s); }
    static constexpr kernel_plan plan(const signature& s) {
        const strided_plan planes = plan_strided(s);
        return {.name = planes.columns.from == 1 ? "copy runs"
                        : planes.rows.extent > 1 ? "transpose blocks"
                                                 : "loops",
                .cycles = s.output().size() / 6};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            move<false>(c, input<0, Element>(c).data, output<0, Element>(c).data);
        });
    }

    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const auto dx = input_gradient<0>(c);
        const interval part = c.worker.share(dx.shape.size());
        simd::fill<Value>(dx.data + part.begin, part.size());
        c.worker.sync();
        move<true>(c, output_gradient<0>(c).data, dx.data);
    }

private:
    /// This thread's share of the planes, from the input to the result or `Back`.
    template <bool Back, simd::detail::element Element>
    INGRAIN_INLINE static void move(const kernel_call auto& c, const Element* all_source, Element* all_target) {
        const auto p = prepared<prepare>(c);
        const auto starts = member<&strided_plan::starts>(p);
        const isize rows = p->rows.extent, columns = p->columns.extent, across = p->columns.from, down = p->rows.to;
        const interval planes = c.worker.share(p->planes(c.samples));
        isize in_input = 0, in_result = 0;
        for (isize plane = planes.begin, left = 0; plane < planes.end; ++plane, --left) {
            if (left == 0) { // of the innermost loop
                in_input = p->offset + offset_in(starts, 0, plane);
                in_result = offset_in(starts, 1, plane);
                left = starts->inner_loops > 0 ? starts->extents[0] - plane % starts->extents[0] : planes.end;
            } else {
                in_input += starts->strides[0][0];
                in_result += starts->strides[0][1];
            }
            const Element* const source = all_source + (Back ? in_result : in_input);
            Element* const target = all_target + (Back ? in_input : in_result);
            if (across == 1 && rows == 1) {
                simd::copy<Value>(source, target, columns);
                continue;
            }
            if constexpr (!Back && std::same_as<Element, float>)
                if (rows > 1) {
                    simd::transpose_matrix<Value>(source, across, target, down, columns, rows, columns);
                    continue;
                }
            for (isize row = 0; row < rows; ++row)
                for (isize column = 0; column < columns; ++column) {
                    const isize from = row + column * across, to = row * down + column;
                    target[Back ? from : to] = source[Back ? to : from];
                }
        }
    }
};

} // namespace detail::cpu

template <strided_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> : detail::cpu::strided_kernels<simd::floats<Arch>> {};

} // namespace ingrain
