/// Products of stacks of matrices.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/matmul.hpp>

namespace ingrain {
namespace detail::reference {

template <number Element> auto as_matrices(const view<Element>& x) {
    return as_xtensor(x, x.shape.size(0, x.shape.rank - 2), isize{x.shape[-2]}, isize{x.shape[-1]});
}

template <std::floating_point Scalar>
INGRAIN_NOINLINE void matmul(matrix_product turns, view<const Scalar> left, view<const Scalar> right,
                             view<Scalar> result) {
    auto a = as_matrices(left);
    auto b = as_matrices(right);
    auto y = as_matrices(result);
    const std::size_t depth = a.shape()[turns.transpose_a != 0 ? 1 : 2];
    clear(result);
    for (std::size_t m = 0; m < y.shape()[0]; ++m)
        for (std::size_t i = 0; i < y.shape()[1]; ++i)
            for (std::size_t j = 0; j < y.shape()[2]; ++j)
                for (std::size_t k = 0; k < depth; ++k)
                    y(m, i, j) += (turns.transpose_a != 0 ? a(m, k, i) : a(m, i, k)) *
                                  (turns.transpose_b != 0 ? b(m, j, k) : b(m, k, j));
}

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::matmul, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto turns = detail::reference::options_of<matrix_product>(c);
        detail::reference::matmul(turns, input<0>(c), input<1>(c), output<0>(c));
    }
};

} // namespace ingrain
