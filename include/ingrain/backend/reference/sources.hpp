/// Operations that have no input.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/gather.hpp>

#include <cstdint>

namespace ingrain {

template <layout_tag Layout> struct trainable_op<ops::arange, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto y = output<0>(c);
        for (isize at = 0; at < y.shape.size(); ++at) simd::store(y.data + at, static_cast<double>(at));
    }
};

template <layout_tag Layout> struct trainable_op<ops::random_mask, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        constexpr auto options = Call::signature.options.template as<masking>();
        const detail::random_stream stream = c.random.split(options.ordinal);
        const auto y = output<0>(c);
        for (isize at = 0; at < y.shape.size(); ++at)
            y.data[at] = stream.narrow_bits(static_cast<std::uint32_t>(at)) >= options.threshold ? 1 : 0;
    }
};

} // namespace ingrain
