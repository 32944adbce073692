/// The operations on weights that stay in their stored type. No product is rounded to integers.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/stored.hpp>

namespace ingrain {
namespace detail::reference {

/// One element of an input that is stored in this type, or is real.
template <int Index, kernel_call Call> typename Call::scalar weight_at(const Call& c, weight_type type, isize flat) {
    const std::byte* const first = input_bytes<Index>(c);
    if (c.signature.operand(role::input, Index).element != dtype::real) return widened(type, first, flat);
    return reinterpret_cast<const typename Call::scalar*>(first)[flat];
}

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::widen, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto y = output<0>(c);
        const weight_type type = detail::reference::options_of<stored_form>(c).type;
        for (isize at = 0; at < y.shape.size(); ++at) y.data[at] = detail::reference::weight_at<0>(c, type, at);
    }
};

template <layout_tag Layout> struct trainable_op<ops::stored_product, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const stored_form form = detail::reference::options_of<stored_form>(c);
        const auto x = input<0>(c);
        const auto y = output<0>(c);
        const isize depth = x.shape[-1], columns = y.shape[-1];
        detail::reference::clear(y);
        for (isize at = 0; at < y.shape.size(); ++at)
            for (isize k = 0, column = at % columns; k < depth; ++k)
                y.data[at] += x.data[at / columns * depth + k] *
                              detail::reference::weight_at<1>(
                                  c, form.type, form.transposed != 0 ? column * depth + k : k * columns + column);
    }
};

template <layout_tag Layout> struct trainable_op<ops::stored_gather, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const weight_type type = detail::reference::options_of<stored_form>(c).type;
        const isize entries = c.signature.input()[0], width = c.signature.input()[1];
        const auto y = output<0>(c);
        detail::reference::clear(y);
        for (isize at = 0; at < y.shape.size(); ++at) {
            const isize index = input<1, std::int32_t>(c).data[at / width];
            if (0 <= index && index < entries)
                y.data[at] = detail::reference::weight_at<0>(c, type, index * width + at % width);
            else
                c.refuse_index("index", at / width, index, entries);
        }
    }
};

} // namespace ingrain
