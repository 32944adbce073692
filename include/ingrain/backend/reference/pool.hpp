/// Max and average pooling.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/pool.hpp>

#include <cmath>

namespace ingrain {
namespace detail::reference {

template <layout_tag Layout, std::floating_point Scalar, std::integral Index>
INGRAIN_NOINLINE void max_pool(window over, view<const Scalar> input, view<Scalar> output, view<Index> winners) {
    image<Layout, const Scalar> x(input);
    image<Layout, Scalar> y(output);
    image<Layout, Index> winner(winners);
    for_each_cell(y, [&](isize n, isize row, isize column, isize c) {
        bool first = true;
        for (int tap = 0; tap < over.taps(); ++tap) {
            const isize sy = over.y.source(row, tap / over.x.taps), sx = over.x.source(column, tap % over.x.taps);
            if (!x.contains(sy, sx)) continue;
            const Scalar value = x(n, sy, sx, c);
            const bool wins = std::exchange(first, false) || value > y(n, row, column, c) || std::isnan(value);
            if (!wins) continue;
            y(n, row, column, c) = value;
            if (winners.data != nullptr) winner(n, row, column, c) = static_cast<Index>(tap);
        }
    });
}

template <layout_tag Layout, std::floating_point Scalar, std::integral Index>
INGRAIN_NOINLINE void max_pool_gradient(window over, view<const Scalar> output, view<const Index> winners,
                                        view<Scalar> input) {
    image<Layout, const Scalar> dy(output);
    image<Layout, const Index> winner(winners);
    image<Layout, Scalar> dx(input);
    clear(input);
    for_each_cell(dy, [&](isize n, isize row, isize column, isize c) {
        const isize tap = winner(n, row, column, c);
        dx(n, over.y.source(row, tap / over.x.taps), over.x.source(column, tap % over.x.taps), c) +=
            dy(n, row, column, c);
    });
}

/// Adds each input's share to its window's average or, if the input is the one to write, the reverse.
template <layout_tag Layout, number X, number Y>
INGRAIN_NOINLINE void average_pool(pooling options, view<X> input, view<Y> output) {
    image<Layout, X> x(input);
    image<Layout, Y> y(output);
    const window& over = options.window;
    for_each_cell(y, [&](isize n, isize row, isize column, isize c) {
        const auto count =
            static_cast<Y>(options.divisor(over.y, row, x.height) * options.divisor(over.x, column, x.width));
        for (int tap = 0; tap < over.taps(); ++tap) {
            const isize sy = over.y.source(row, tap / over.x.taps), sx = over.x.source(column, tap % over.x.taps);
            if (!x.contains(sy, sx)) continue;
            if constexpr (std::is_const_v<X>)
                y(n, row, column, c) += x(n, sy, sx, c) / count;
            else
                x(n, sy, sx, c) += y(n, row, column, c) / count;
        }
    });
}

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::max_pool2d, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 1>(c, [&]<class Index>() {
            if constexpr (std::integral<Index>)
                detail::reference::max_pool<Layout>(detail::reference::options_of<pooling>(c).window, input<0>(c),
                                                    output<0>(c), output<1, Index>(c));
        });
    }
    static void backward(const kernel_call auto& c) {
        with_element_of<role::output, 1>(c, [&]<class Index>() {
            if constexpr (std::integral<Index>)
                detail::reference::max_pool_gradient<Layout>(detail::reference::options_of<pooling>(c).window,
                                                             output_gradient<0>(c), output<1, const Index>(c),
                                                             input_gradient<0>(c));
        });
    }
};

template <layout_tag Layout> struct trainable_op<ops::avg_pool2d, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        detail::reference::clear(output<0>(c));
        detail::reference::average_pool<Layout>(detail::reference::options_of<pooling>(c), input<0>(c), output<0>(c));
    }
    static void backward(const kernel_call auto& c) {
        detail::reference::clear(input_gradient<0>(c));
        detail::reference::average_pool<Layout>(detail::reference::options_of<pooling>(c), input_gradient<0>(c),
                                                output_gradient<0>(c));
    }
};

} // namespace ingrain
