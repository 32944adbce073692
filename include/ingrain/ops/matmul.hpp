/// Products of stacks of matrices.
#pragma once

#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/strided.hpp>

namespace ingrain {

/// Whether to exchange the last two axes of an operand first, which costs nothing.
struct matmul_options {
    bool transpose_a = false;
    bool transpose_b = false;
};

/// The options of a matmul's node.
struct matrix_product {
    int transpose_a = 0;
    int transpose_b = 0;
};

namespace ops {

/// y[..., i, j] = sum_k a[..., i, k] * b[..., k, j], where both have the same leading axes.
struct matmul {
    static constexpr std::string_view name = "matmul";
    static constexpr isize multiply_adds(const signature& s, layout_id /*order*/) {
        return s.output().size() * s.input()[s.options.as<matrix_product>().transpose_a != 0 ? -2 : -1];
    }
    static constexpr void derive(derivation& d) {
        const auto [turn_a, turn_b] = d.options<matrix_product>();
        const tensor a = d.input(0), b = d.input(1), dy = d.output_gradient();
        const auto product = [&d](int of, tensor left, tensor right, matrix_product turns) {
            if (d.wanted(of)) d.set(of, d.graph().apply<matmul>({left, right}, d.input(of).type(), turns));
        };
        turn_a != 0 ? product(0, b, dy, {turn_b, 1}) : product(0, dy, b, {0, 1 - turn_b});
        turn_b != 0 ? product(1, dy, a, {1, turn_a}) : product(1, a, dy, {1 - turn_a, 0});
    }
};

} // namespace ops

template <> struct registry<id_of<ops::matmul>> : registered<ops::matmul> {};

/// Leading axes broadcast. If b is a single matrix, a may have any rank and its rows may be the batch.
constexpr tensor matmul(tensor a, tensor b, const matmul_options& options = {}) {
    graph& g = a.graph();
    const graph::layer scope(g, "matmul");
    const shape left = a.shape(), right = b.shape();
    const int depth = left[options.transpose_a ? -2 : -1];
    if (!detail::require_real(a) || !detail::require_real(b) || !detail::require_fixed_axis(b, -2) ||
        !g.require(depth == right[options.transpose_b ? -1 : -2], "shapes ", left, " and ", right,
                   " cannot be multiplied"))
        return g.nothing();
    if (const detail::stored_source stored(b); stored.bytes && !options.transpose_a)
        return stored.multiply(a, options.transpose_b);
    if (right.rank == 2 && !options.transpose_a) return dense(a, options.transpose_b ? b : transpose(b, {1, 0}));

    shape stack = left.with(-2, 1).with(-1, 1);
    if (!detail::require_fixed_axis(a, -2) ||
        !g.require(detail::broadcast_into(stack, right.with(-2, 1).with(-1, 1)), "the leading axes of ", left, " and ",
                   right, " do not broadcast"))
        return g.nothing();
    const auto stacked = [&stack](int rows, int columns) { return stack.with(-2, rows).with(-1, columns); };
    return g.apply<ops::matmul>(
        {broadcast_to(a, stacked(left[-2], left[-1])), broadcast_to(b, stacked(right[-2], right[-1]))},
        {stacked(left[options.transpose_a ? -1 : -2], right[options.transpose_b ? -2 : -1])},
        matrix_product{options.transpose_a ? 1 : 0, options.transpose_b ? 1 : 0});
}

} // namespace ingrain
