/// Rotary position embedding.
#pragma once

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/ops/rotary.hpp>

namespace ingrain {

template <layout_tag Layout> struct trainable_op<ops::rotary, backend::reference, Layout> {
    static void forward(const kernel_call auto& c) {
        const auto options = detail::reference::options_of<rotation>(c);
        const auto x = input<0>(c), cosines = input<1>(c), sines = input<2>(c);
        const auto y = output<0>(c);
        const isize heads = x.shape[-2], width = x.shape[-1], half = width / 2;
        for (isize row = 0; row < x.shape.size() / width; ++row)
            for (isize pair = 0; pair < half; ++pair) {
                const isize angle = (row / heads * half + pair) % cosines.shape.size();
                const isize a = row * width + (options.interleaved != 0 ? 2 * pair : pair);
                const isize b = a + (options.interleaved != 0 ? 1 : half);
                const auto cos = cosines.data[angle];
                const auto sin = options.direction < 0 ? -sines.data[angle] : sines.data[angle];
                y.data[a] = x.data[a] * cos - x.data[b] * sin;
                y.data[b] = x.data[b] * cos + x.data[a] * sin;
            }
    }
};

} // namespace ingrain
