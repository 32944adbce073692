/// Operations that only move elements.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/strided.hpp>

namespace ingrain {
namespace detail::reference {

template <number Element>
INGRAIN_NOINLINE void pad(const pad_options& options, view<const Element> x, view<Element> y) {
    for (isize at = 0; at < y.shape.size(); ++at) {
        isize source = 0;
        bool inside = true;
        for (int axis = 0; axis < y.shape.rank; ++axis) {
            const isize index = index_along(y.shape, at, axis) - options.before[axis];
            inside = inside && 0 <= index && index < x.shape[axis];
            source = source * x.shape[axis] + index;
        }
        y.data[at] = inside ? x.data[source] : static_cast<Element>(static_cast<double>(options.value));
    }
}

/// Calls move(x, y) on each element of y and the one of x that it comes from.
template <number X, number Y, callable<X&, Y&> Move>
INGRAIN_NOINLINE void strided(const striding& reading, view<X> x, view<Y> y, Move move) {
    for (isize at = 0; at < y.shape.size(); ++at) {
        isize source = reading.offset;
        for (int axis = 0; axis < y.shape.rank; ++axis)
            source += index_along(y.shape, at, axis) * reading.strides[axis];
        move(x.data[source], y.data[at]);
    }
}

/// Calls move(whole, part) on each element of a part that starts at `first` along the axis, and moves `first` past it.
template <number Whole, number Part, callable<Whole&, Part&> Move>
INGRAIN_NOINLINE void part_of(view<Whole> whole, view<Part> part, int axis, isize& first, Move move) {
    const auto [outer, extent, inner] = split_at(part.shape, axis);
    for (isize at = 0; part.data != nullptr && at < outer * extent * inner; ++at)
        move(whole.data[(at / (extent * inner) * whole.shape[axis] + first) * inner + at % (extent * inner)],
             part.data[at]);
    first += extent;
}

inline constexpr auto copy_forwards = [](auto from, auto& to) { to = from; };
inline constexpr auto copy_backwards = [](auto& to, auto from) { to = from; };

} // namespace detail::reference

template <strided_operation Op, layout_tag Layout> struct trainable_op<Op, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() {
            detail::reference::strided(detail::reference::options_of<striding>(c), input<0, Element>(c),
                                       output<0, Element>(c), detail::reference::copy_forwards);
        });
    }

    static void backward(const kernel_call auto& c) {
        detail::reference::clear(input_gradient<0>(c));
        detail::reference::strided(detail::reference::options_of<striding>(c), input_gradient<0>(c),
                                   output_gradient<0>(c), detail::reference::copy_backwards);
    }
};

template <layout_tag Layout> struct trainable_op<ops::concat, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() {
            isize first = 0;
            detail::for_each_index<tensor_list::capacity>([&]<int At>() {
                detail::reference::part_of(output<0, Element>(c), input<At, Element>(c), c.signature.options.words[0],
                                           first, detail::reference::copy_backwards);
            });
        });
    }
};

template <layout_tag Layout> struct trainable_op<ops::split, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::input, 0>(c, [&]<class Element>() {
            isize first = 0;
            detail::for_each_index<tensor_list::capacity>([&]<int At>() {
                detail::reference::part_of(input<0, Element>(c), output<At, Element>(c), c.signature.options.words[0],
                                           first, detail::reference::copy_forwards);
            });
        });
    }
};

template <layout_tag Layout> struct trainable_op<ops::pad, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() {
            detail::reference::pad(detail::reference::options_of<pad_options>(c), input<0, Element>(c),
                                   output<0, Element>(c));
        });
    }
};

} // namespace ingrain
