/// The fully connected layer.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/dense.hpp>

namespace ingrain {
namespace detail::reference {

template <number Element> auto as_rows(const view<Element>& x) {
    return as_xtensor(x, x.shape.size() / x.shape[-1], isize{x.shape[-1]});
}

/// Calls term(x, w, y) on the three elements of each product in y = x * transpose(w). The forward pass and both
/// gradients are sums over these.
template <number X, number W, number Y, callable<X&, W&, Y&> Term>
INGRAIN_NOINLINE void dense_terms(view<X> input, view<W> weight, view<Y> output, Term term) {
    auto x = as_rows(input);
    auto w = as_rows(weight);
    auto y = as_rows(output);
    for (std::size_t row = 0; row < y.shape()[0]; ++row)
        for (std::size_t o = 0; o < w.shape()[0]; ++o)
            for (std::size_t i = 0; i < w.shape()[1]; ++i) term(x(row, i), w(o, i), y(row, o));
}

/// Calls term(b, y) on each element of y and the bias of its channel.
template <number B, number Y, callable<B&, Y&> Term>
INGRAIN_NOINLINE void bias_terms(view<B> b, view<Y> y, int axis, Term term) {
    for (isize at = 0; at < y.shape.size(); ++at) term(b.data[index_along(y.shape, at, axis)], y.data[at]);
}

/// The kernels of y = f(x, weight) + bias, where Product::terms(c, x, w, y, term) visits the products that make up f.
template <std::semiregular Product> struct weighted_kernels {
    template <kernel_call Call> static void forward(const Call& c) {
        const auto y = output<0>(c);
        clear(y);
        Product::terms(c, input<0>(c), input<1>(c), y, to_output);
        if (const auto bias = input<2>(c); bias.data != nullptr)
            bias_terms(bias, y, Product::bias_axis(y.shape), add_bias);
    }
    template <kernel_call Call> static void backward(const Call& c) {
        using scalar = typename Call::scalar;
        const auto dy = output_gradient<0>(c);
        if (const auto dx = input_gradient<0, scalar>(c); dx.data != nullptr) {
            clear(dx);
            Product::terms(c, dx, input<1, scalar>(c), dy, to_input);
        } else if (const auto dw = input_gradient<1, scalar>(c); dw.data != nullptr) {
            clear(dw);
            Product::terms(c, input<0, scalar>(c), dw, dy, to_weight);
        } else {
            const auto db = input_gradient<2, scalar>(c);
            clear(db);
            bias_terms(db, dy, Product::bias_axis(dy.shape), to_bias);
        }
    }

private:
    static constexpr auto to_output = [](auto x, auto w, auto& y) { y += x * w; };
    static constexpr auto to_input = [](auto& dx, auto w, auto dy) { dx += w * dy; };
    static constexpr auto to_weight = [](auto x, auto& dw, auto dy) { dw += x * dy; };
    static constexpr auto add_bias = [](auto b, auto& y) { y += b; };
    static constexpr auto to_bias = [](auto& db, auto dy) { db += dy; };
};

struct dense_product {
    static int bias_axis(const shape& y) { return y.rank - 1; }
    static void terms(const kernel_call auto& /*c*/, auto x, auto w, auto y, auto term) { dense_terms(x, w, y, term); }
};

} // namespace detail::reference

template <layout_tag Layout>
struct trainable_op<ops::dense, backend::reference, Layout>
    : detail::reference::weighted_kernels<detail::reference::dense_product> {};

} // namespace ingrain
