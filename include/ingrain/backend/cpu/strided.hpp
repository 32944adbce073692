/// Transposes and slices.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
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
    small_list<strided_axis, max_rank> outer; ///< Starts with the batch, if there is one.
    strided_axis rows;
    strided_axis columns;
};

constexpr strided_plan plan_strided(const signature& s) {
    const auto reading = s.options.as<striding>();
    const shape& to = s.output();
    const int fixed = to.batched ? 1 : 0;
    strided_plan plan;
    small_list<strided_axis, max_rank> merged;
    for (int at = fixed; at < to.rank; ++at) {
        if (to[at] == 1) continue;
        strided_axis next{to[at], reading.strides[at], to.size(at + 1)};
        if (!merged.empty() && merged[merged.count - 1].from == next.from * next.extent)
            next.extent *= merged[--merged.count].extent;
        merged.add(next);
    }
    if (!merged.empty()) plan.columns = merged[--merged.count];
    if (to.batched) plan.outer.add({to[0], reading.strides[0], to.size(1)});
    for (const strided_axis& each : merged) {
        if (each.from == 1)
            plan.rows = each;
        else
            plan.outer.add(each);
    }
    return plan;
}

/// Calls body(start in the input, start in the result) for this thread's share of the planes.
template <kernel_call Call, callable<isize, isize> Body>
INGRAIN_INLINE void for_each_plane(const Call& c, const Body& body) {
    static constexpr strided_plan plan = plan_strided(Call::signature);
    const interval planes = c.worker.share(output<0>(c).shape.size() / (plan.rows.extent * plan.columns.extent));
    for (isize plane = planes.begin; plane < planes.end; ++plane) {
        isize from = Call::signature.options.words[0], to = 0, rest = plane;
        for_each_index<plan.outer.count>([&]<int Back>() INGRAIN_INLINE_LAMBDA {
            constexpr strided_axis each = plan.outer[plan.outer.count - 1 - Back];
            from += rest % each.extent * each.from;
            to += rest % each.extent * each.to;
            rest /= each.extent;
        });
        body(from, to);
    }
}

} // namespace detail::cpu

template <strided_operation Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        const detail::cpu::strided_plan planes = detail::cpu::plan_strided(s);
        return {.name = planes.columns.from == 1 ? "copy runs"
                        : planes.rows.extent > 1 ? "transpose blocks"
                                                 : "loops",
                .cycles = s.output().size() / 6};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        detail::cpu::for_each_plane(c, [&](isize from, isize to) INGRAIN_INLINE_LAMBDA {
            move_plane<detail::cpu::plan_strided(Call::signature), false>(input<0>(c).data + from,
                                                                          output<0>(c).data + to);
        });
    }

    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        const auto dx = input_gradient<0>(c);
        const interval part = c.worker.share(dx.shape.size());
        simd::fill<value>(dx.data + part.begin, part.size());
        c.worker.sync();
        detail::cpu::for_each_plane(c, [&](isize from, isize to) INGRAIN_INLINE_LAMBDA {
            move_plane<detail::cpu::plan_strided(Call::signature), true>(output_gradient<0>(c).data + to,
                                                                         dx.data + from);
        });
    }

private:
    using value = simd::floats<Arch>;

    template <detail::cpu::strided_plan Plan, bool Back, simd::detail::element Element>
    INGRAIN_INLINE static void move_plane(const Element* source, Element* target) {
        constexpr isize rows = Plan.rows.extent, columns = Plan.columns.extent;
        if constexpr (Plan.columns.from == 1) {
            simd::copy<value>(source, target, columns);
        } else if constexpr (rows > 1 && !Back && std::same_as<Element, float>) {
            simd::transpose_matrix<value>(source, Plan.columns.from, target, Plan.rows.to, columns, rows, columns);
        } else {
            for (isize row = 0; row < rows; ++row)
                for (isize column = 0; column < columns; ++column) {
                    const isize from = row + column * Plan.columns.from, to = row * Plan.rows.to + column;
                    target[Back ? from : to] = source[Back ? to : from];
                }
        }
    }
};

} // namespace ingrain
