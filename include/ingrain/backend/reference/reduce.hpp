/// Reductions over axes.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/reduce.hpp>

namespace ingrain {
namespace detail::reference {

/// Where one term of one result lies in the input.
constexpr isize reduced_position(const shape& from, const shape& to, isize result, isize term) {
    isize position = 0;
    for (int axis = from.rank - 1; axis >= 0; --axis) {
        isize& index = to[axis] == 1 ? term : result;
        position += index % from[axis] * from.size(axis + 1);
        index /= from[axis];
    }
    return position;
}

/// An anchor is the mean, which makes a variance the plain two-pass one.
template <reduction_operation Op, std::floating_point Scalar, std::size_t Outputs, std::same_as<const Scalar>... Others>
INGRAIN_NOINLINE void reduce(Scalar option, const std::array<view<Scalar>, Outputs>& y, view<const Scalar> x,
                             view<Others>... others) {
    const shape& to = y[0].shape;
    const isize count = x.shape.size() / to.size();
    for (isize result = 0; result < to.size(); ++result) {
        const auto position = [&](isize term) { return reduced_position(x.shape, to, result, term); };
        Scalar anchor = 0;
        for (isize term = 0; Op::anchored && term < count; ++term)
            anchor += x.data[position(term)] / static_cast<Scalar>(count);

        std::array<Scalar, Op::totals> totals{};
        totals.fill(static_cast<Scalar>(Op::start));
        for (isize term = 0; term < count; ++term) {
            const isize at = position(term);
            const auto terms =
                Op::terms(x.data[at] - anchor, others.data[broadcast_source(x.shape, at, others.shape)]...);
            for (std::size_t kind = 0; kind < totals.size(); ++kind)
                totals[kind] = Op::combine(totals[kind], terms[kind]);
        }
        auto outputs = Op::finish(totals, static_cast<Scalar>(count), option);
        outputs[0] += anchor;
        for (std::size_t index = 0; index < Outputs; ++index)
            if (y[index].data != nullptr) y[index].data[result] = outputs[index];
    }
}

} // namespace detail::reference

template <reduction_operation Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        using scalar = typename Call::scalar;
        using outputs = decltype(Op::finish(std::array<scalar, Op::totals>{}, scalar{}, scalar{}));
        const double option = detail::reference::options_of<real_attribute>(c);
        [&]<int... In, int... Out>(std::integer_sequence<int, In...>, std::integer_sequence<int, Out...>) {
            detail::reference::reduce<Op>(static_cast<scalar>(option), std::array{output<Out, scalar>(c)...},
                                          input<In>(c)...);
        }(std::make_integer_sequence<int, Op::inputs>{},
          std::make_integer_sequence<int, static_cast<int>(std::tuple_size_v<outputs>)>{});
    }
};

} // namespace ingrain
