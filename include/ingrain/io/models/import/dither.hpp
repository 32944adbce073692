/// The values that a quantised weight starts its training with.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/io/models/import/description.hpp>

namespace ingrain::detail::importing {

/// The reals that a file's integers came from lay anywhere between two steps. From the steps themselves, no integer
/// would change until its weight had moved by half a step, and then many at once. So each value that lies on a step
/// moves to a random place that rounds to it, unless it marks an end of the range.
inline std::vector<float> dithered(const description& model, const parameter& own, std::vector<float> numbers) {
    const stored_tensor* const whole = model.stored_at(own.origins.front());
    if (whole == nullptr || whole->coding.range < 0 || whole->resized) return numbers;
    const grid& on = whole->coding.own;
    const std::size_t run = on.run_in(whole->shape);
    const random_stream stream(whole->offset);
    for (std::size_t index = 0; const std::uint32_t origin : own.origins) {
        float& number = numbers[index++];
        const std::size_t channel = (origin - whole->offset) / run % on.scales.size();
        const std::int32_t integer = on.integer_for(number, channel);
        if (number == on.real_for(integer, channel) && on.lowest < integer && integer < on.highest)
            number += static_cast<float>(0.98 * (stream.uniform(index) - 0.5)) * on.scales[channel];
    }
    return numbers;
}

} // namespace ingrain::detail::importing
