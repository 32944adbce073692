/// Softmax and its logarithm.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/softmax.hpp>

#include <cmath>

namespace ingrain {
namespace detail::reference {

template <std::floating_point Scalar>
INGRAIN_NOINLINE void softmax(bool logarithm, int axis, view<const Scalar> input, view<Scalar> output) {
    const auto [outer, extent, inner] = split_at(input.shape, axis);
    auto x = as_xtensor(input, outer, extent, inner);
    auto y = as_xtensor(output, outer, extent, inner);
    for (isize o = 0; o < outer; ++o)
        for (isize i = 0; i < inner; ++i) {
            Scalar largest = x(o, 0, i), total = 0;
            for (isize k = 0; k < extent; ++k) largest = std::max(largest, x(o, k, i));
            for (isize k = 0; k < extent; ++k) total += std::exp(x(o, k, i) - largest);
            for (isize k = 0; k < extent; ++k)
                y(o, k, i) =
                    logarithm ? x(o, k, i) - largest - std::log(total) : std::exp(x(o, k, i) - largest) / total;
        }
}

template <std::floating_point Scalar>
INGRAIN_NOINLINE void softmax_gradient(bool logarithm, int axis, view<const Scalar> output, view<const Scalar> above,
                                       view<Scalar> below) {
    const auto [outer, extent, inner] = split_at(output.shape, axis);
    auto stored = as_xtensor(output, outer, extent, inner);
    const auto y = [&](isize o, isize k, isize i) { return ops::softmax::kept(stored(o, k, i)); };
    auto dy = as_xtensor(above, outer, extent, inner);
    auto dx = as_xtensor(below, outer, extent, inner);
    for (isize o = 0; o < outer; ++o)
        for (isize i = 0; i < inner; ++i) {
            Scalar total = 0;
            for (isize k = 0; k < extent; ++k) total += logarithm ? dy(o, k, i) : dy(o, k, i) * y(o, k, i);
            for (isize k = 0; k < extent; ++k)
                dx(o, k, i) =
                    logarithm ? dy(o, k, i) - std::exp(y(o, k, i)) * total : y(o, k, i) * (dy(o, k, i) - total);
        }
}

} // namespace detail::reference

template <std::derived_from<ops::softmax> Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        detail::reference::softmax(Op::logarithm, c.signature.options.words[0], input<0>(c), output<0>(c));
    }
    template <kernel_call Call> static void backward(const Call& c) {
        detail::reference::softmax_gradient(Op::logarithm, c.signature.options.words[0],
                                            output<0, const typename Call::scalar>(c), output_gradient<0>(c),
                                            input_gradient<0>(c));
    }
};

} // namespace ingrain
