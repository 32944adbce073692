/// Convolutions.
#pragma once

#include <ingrain/backend/reference/dense.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/transposed_convolution.hpp>

namespace ingrain {
namespace detail::reference {

/// Calls term(x, w, y) on the three elements of each product in a convolution.
template <layout_tag Layout, number X, number W, number Y, callable<X&, W&, Y&> Term>
INGRAIN_NOINLINE void convolution_terms(const convolution& options, view<X> input, view<W> weight, view<Y> output,
                                        Term term) {
    image<Layout, X> x(input);
    image<Layout, Y> y(output);
    const window& over = options.window;
    const int inputs = x.channels / options.groups, outputs = y.channels / options.groups;
    auto w = as_xtensor(weight, y.channels, inputs, over.y.taps, over.x.taps);
    for_each_cell(y, [&](isize n, isize row, isize column, isize o) {
        for (isize ty = 0; ty < over.y.taps; ++ty)
            for (isize tx = 0; tx < over.x.taps; ++tx) {
                const isize sy = over.y.source(row, ty), sx = over.x.source(column, tx);
                for (isize i = 0; i < inputs && x.contains(sy, sx); ++i)
                    term(x(n, sy, sx, o / outputs * inputs + i), w(o, i, ty, tx), y(n, row, column, o));
            }
    });
}

template <layout_tag Layout> struct convolution_product {
    static int bias_axis(const shape& y) { return channel_axis(y.rank, Layout::id); }
    static void terms(const kernel_call auto& c, auto x, auto w, auto y, auto term) {
        convolution_terms<Layout>(options_of<convolution>(c), x, w, y, term);
    }
};

/// The same products, with input and output exchanged.
template <layout_tag Layout> struct transposed_product : convolution_product<Layout> {
    static void terms(const kernel_call auto& c, auto x, auto w, auto y, auto term) {
        convolution_product<Layout>::terms(c, y, w, x,
                                           [term](auto& out, auto& weight, auto& in) { term(in, weight, out); });
    }
};

} // namespace detail::reference

template <layout_tag Layout>
struct trainable_op<ops::conv_transpose2d, backend::reference, Layout>
    : detail::reference::weighted_kernels<detail::reference::transposed_product<Layout>> {};

template <std::derived_from<ops::conv2d> Op, layout_tag Layout>
struct trainable_op<Op, backend::reference, Layout>
    : detail::reference::weighted_kernels<detail::reference::convolution_product<Layout>> {};

} // namespace ingrain
