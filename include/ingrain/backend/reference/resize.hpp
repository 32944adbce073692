/// Nearest and bilinear resizing.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/resize.hpp>

namespace ingrain {
namespace detail::reference {

/// Adds each input's share to the outputs or, if the input is the one to write, the reverse.
template <layout_tag Layout, number X, number Y>
INGRAIN_NOINLINE void resize(resizing rule, view<X> input, view<Y> output) {
    image<Layout, X> x(input);
    image<Layout, Y> y(output);
    for_each_cell(y, [&](isize n, isize row, isize column, isize c) {
        const resizing::source down = rule.source_of(row, y.height, x.height),
                               across = rule.source_of(column, y.width, x.width);
        for (int corner = 0; corner < (rule.bilinear != 0 ? 4 : 1); ++corner) {
            const bool lower = corner >= 2, right = corner % 2 != 0;
            const auto share =
                static_cast<Y>((lower ? down.share : 1 - down.share) * (right ? across.share : 1 - across.share));
            X& source = x(n, lower ? down.high : down.low, right ? across.high : across.low, c);
            if constexpr (std::is_const_v<X>)
                y(n, row, column, c) += share * source;
            else
                source += share * y(n, row, column, c);
        }
    });
}

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::resize, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        detail::reference::clear(output<0>(c));
        detail::reference::resize<Layout>(detail::reference::options_of<resizing>(c), input<0>(c), output<0>(c));
    }

    static void backward(const kernel_call auto& c) {
        detail::reference::clear(input_gradient<0>(c));
        detail::reference::resize<Layout>(detail::reference::options_of<resizing>(c), input_gradient<0>(c),
                                          output_gradient<0>(c));
    }
};

} // namespace ingrain
