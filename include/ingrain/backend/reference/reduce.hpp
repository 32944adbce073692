/// Reductions over axes.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain {
namespace detail::reference {

template <reduction_operation Op, std::floating_point Scalar>
INGRAIN_NOINLINE void reduce(view<const Scalar> x, view<Scalar> y) {
    std::fill_n(y.data, y.shape.size(), static_cast<Scalar>(Op::start));
    for (isize at = 0; at < x.shape.size(); ++at) {
        Scalar& total = y.data[broadcast_source(x.shape, at, y.shape)];
        total = Op::combine(total, x.data[at]);
    }
    const isize terms = x.shape.size() / y.shape.size();
    for (isize at = 0; Op::averages && at < y.shape.size(); ++at) y.data[at] /= static_cast<Scalar>(terms);
}

} // namespace detail::reference

template <reduction_operation Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) { detail::reference::reduce<Op>(input<0>(c), output<0>(c)); }
};

} // namespace ingrain
