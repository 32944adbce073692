/// Operations that choose elements by indices from the data.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/pick.hpp>

namespace ingrain {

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
    template <kernel_call Call> static void for_each_label(const Call& c, detail::callable<isize, isize> auto visit) {
        const auto options = detail::reference::options_of<pick_options>(c);
        const auto [outer, extent, inner] = split_at(input<0>(c).shape, options.axis);
        for (isize at = 0; at < outer * inner; ++at) {
            const isize label = input<1, std::int32_t>(c).data[at];
            if (options.ignores(label)) continue;
            if (0 <= label && label < extent)
                visit(at, (at / inner * extent + label) * inner + at % inner);
            else
                c.refuse_index("label", at, label, extent);
        }
    }
};

template <layout_tag Layout> struct trainable_op<ops::gather, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() {
            const auto y = output<0, Element>(c);
            detail::reference::clear(y);
            for_each_element(c, [&](isize at, isize source) { y.data[at] = input<0, Element>(c).data[source]; });
        });
    }

    static void backward(const kernel_call auto& c) {
        detail::reference::clear(input_gradient<0>(c));
        for_each_element(
            c, [&](isize at, isize source) { input_gradient<0>(c).data[source] += output_gradient<0>(c).data[at]; });
    }

private:
    template <kernel_call Call> static void for_each_element(const Call& c, detail::callable<isize, isize> auto visit) {
        const auto [outer, extent, inner] = split_at(input<0>(c).shape, c.signature.options.words[0]);
        const isize count = input<1>(c).shape.size();
        for (isize at = 0; at < outer * count * inner; ++at) {
            const isize position = at / inner % count, index = input<1, std::int32_t>(c).data[position];
            if (0 <= index && index < extent)
                visit(at, (at / inner / count * extent + index) * inner + at % inner);
            else
                c.refuse_index("index", position, index, extent);
        }
    }
};

} // namespace ingrain
