/// Operations that only move elements.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/pick.hpp>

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

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::pad, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        static constexpr auto options = Call::signature.options.template as<pad_options>();
        detail::reference::pad(options, input<0>(c), output<0>(c));
    }
};

template <layout_tag Layout> struct trainable_op<ops::pick, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        detail::reference::clear(output<0>(c));
        for_each_label(c, [&](isize at, isize picked) { output<0>(c).data[at] = input<0>(c).data[picked]; });
    }
    static void backward(const kernel_call auto& c) {
        detail::reference::clear(input_gradient<0>(c));
        for_each_label(
            c, [&](isize at, isize picked) { input_gradient<0>(c).data[picked] = output_gradient<0>(c).data[at]; });
    }

private:
    template <kernel_call Call> static void for_each_label(const Call& c, std::invocable<isize, isize> auto visit) {
        constexpr auto options = Call::signature.options.template as<pick_options>();
        const auto [outer, extent, inner] = split_at(input<0>(c).shape, options.axis);
        for (isize at = 0; at < outer * inner; ++at) {
            const isize label = input<1>(c).data[at];
            if (options.ignores(label)) continue;
            if (0 <= label && label < extent)
                visit(at, (at / inner * extent + label) * inner + at % inner);
            else
                c.refuse_index("label", at, label, extent);
        }
    }
};

} // namespace ingrain
