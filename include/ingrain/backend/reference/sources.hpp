/// Operations that have no input.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/gather.hpp>

#include <cstdint>

namespace ingrain {

template <layout_tag Layout> struct trainable_op<ops::arange, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() {
            const auto y = output<0, Element>(c);
            for (isize at = 0; at < y.shape.size(); ++at) y.data[at] = static_cast<Element>(at);
        });
    }
};

template <layout_tag Layout> struct trainable_op<ops::random_mask, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto options = detail::reference::options_of<masking>(c);
        const detail::random_stream stream = c.random.split(options.ordinal);
        const auto y = output<0, std::uint8_t>(c);
        for (isize at = 0; at < y.shape.size(); ++at)
            y.data[at] = stream.narrow_bits(static_cast<std::uint32_t>(at)) >= options.threshold ? 1 : 0;
    }
};

} // namespace ingrain
