/// The scales, zero points and integers that a model's present values are written with. What has not changed keeps
/// those of the file.
#pragma once

#include <ingrain/io/models/import/description.hpp>

namespace ingrain::detail::importing {

struct quantized_values {
    grid on;
    std::vector<std::int32_t> integers;
};

/// `own`, with a range for each channel that takes in these values and the range that it has, or else the given one.
inline grid covering(grid own, std::span<const float> numbers, const dims& extents, std::vector<float> lows = {},
                     std::vector<float> highs = {}) {
    const std::size_t channels = own.scales.size(), run = own.run_in(extents);
    while (lows.size() < channels) {
        highs.push_back(own.high(lows.size()));
        lows.push_back(own.low(lows.size()));
    }
    for (std::size_t start = 0; start < numbers.size(); start += run) {
        float &low = lows[start / run % channels], &high = highs[start / run % channels];
        for (const float *next = &numbers[start], *end = next + run; next != end; ++next) {
            if (*next < low) low = *next;
            if (*next > high) high = *next;
        }
    }
    for (std::size_t channel = 0; channel < channels; ++channel)
        own.span(channel, std::min(lows[channel], 0.F), std::max(highs[channel], 0.F));
    return own;
}

inline quantized_values quantized(grid on, std::span<const float> numbers, const dims& extents) {
    std::vector<std::int32_t> integers(numbers.size());
    for (std::size_t run = on.run_in(extents), index = 0; index < numbers.size(); ++index)
        integers[index] = on.integer_for(numbers[index], index / run % on.scales.size());
    return {std::move(on), std::move(integers)};
}

class requantizer {
public:
    explicit requantizer(const description& model) : model_(model) {
        for (const activation_grid& each : model.grids) {
            grid& now = activations_.emplace_back(each);
            if (each.range < 0) continue;
            now.span(0, std::min(statistic(each.range).front(), 0.F), std::max(statistic(each.range + 1).front(), 0.F));
        }
        for (const stored_tensor& each : model.stored)
            if (const coding& how = each.coding; how.sort == coding::kind::weight)
                weights_[&each] =
                    covering(how.own, model.values_of(each), each.shape, how.range < 0 ? none() : statistic(how.range),
                             how.range < 0 ? none() : statistic(how.range + 1));
        for (const stored_tensor& each : model.stored)
            for (const auto& [input, output] : each.coding.layers) limit_gain(each, input, output);
        for (const stored_tensor& each : model.stored)
            if (each.coding.sort == coding::kind::bias) make_room_for(each);
    }

    /// One of description::grids.
    const grid& activations(int which) const { return activations_[at(which)]; }

    /// Of a tensor that is stored as integers.
    quantized_values of(const stored_tensor& each) const {
        const coding& how = each.coding;
        const std::vector<float> numbers = model_.values_of(each);
        if (how.sort == coding::kind::weight) return quantized(weights_.at(&each), numbers, each.shape);
        if (how.sort == coding::kind::activation) return quantized(activations(how.activations), numbers, each.shape);
        grid on = how.own;
        const std::size_t channels = std::max(on.scales.size(), weight_of(each).scales.size() > 1 ? numbers.size() : 1);
        on.scales.resize(channels, on.scales.front());
        on.zeros.resize(channels, on.zeros.front());
        if (channels > how.own.scales.size()) on.axis = std::ssize(each.shape) - 1;
        for (std::size_t channel = 0; channel < channels; ++channel)
            if (!keeps_scale(each, channel)) on.scales[channel] = product_for(each, channel);
        quantized_values made = quantized(on, numbers, each.shape);
        for (std::size_t index = 0; index < numbers.size(); ++index)
            if (keeps_integer(each, index, numbers[index]))
                made.integers[index] = static_cast<std::int32_t>(how.integers[index]);
        return made;
    }

    /// The model's reals as a file that is written now will give them.
    real_store as_written() const {
        real_store all = model_.reals;
        for (const stored_tensor& each : model_.stored) {
            if (each.coding.sort == coding::kind::float32) continue;
            std::vector<float> numbers = model_.values_of(each);
            if (each.coding.sort == coding::kind::float16) {
                for (float& number : numbers) number = widen_half(narrow_float16(number));
            } else {
                const auto [on, integers] = of(each);
                for (std::size_t run = on.run_in(each.shape), index = 0; index < numbers.size(); ++index)
                    numbers[index] = on.real_for(integers[index], index / run % on.scales.size());
            }
            all.write(each.origins(), numbers);
        }
        return all;
    }

private:
    static std::vector<float> none() { return {}; }
    std::vector<float> statistic(int index) const { return model_.reals.read(model_.parameters[at(index)].origins); }

    static float scale_at(const grid& on, std::size_t index) { return on.scales[index % on.scales.size()]; }
    const grid& weight_of(const stored_tensor& bias) const {
        return weights_.at(&model_.stored[at(bias.coding.weight)]);
    }

    float product_for(const stored_tensor& bias, std::size_t index) const {
        return activations(bias.coding.activations).scales.front() * scale_at(weight_of(bias), index);
    }

    bool keeps_scale(const stored_tensor& bias, std::size_t index) const {
        const coding& how = bias.coding;
        return !bias.resized && activations(how.activations).scales == model_.grids[at(how.activations)].scales &&
               scale_at(weight_of(bias), index) == scale_at(model_.stored[at(how.weight)].coding.own, index);
    }

    bool keeps_integer(const stored_tensor& bias, std::size_t index, float value) const {
        const coding& how = bias.coding;
        return keeps_scale(bias, index) &&
               value == how.own.real_for(how.integers[index], index % how.own.scales.size());
    }

    /// XNNPACK takes no layer in which one step of the sum is 256 steps of the output, as when a range lags far behind.
    void limit_gain(const stored_tensor& weight, int input, int output) {
        if (model_.grids[at(output)].range < 0 || !weights_.contains(&weight)) return;
        const float step = activations(input).scales.front() * std::ranges::max(weights_.at(&weight).scales);
        if (float& scale = activations_[at(output)].scales.front(); step > 255 * scale) scale = step / 128;
    }

    /// A bias shares 32 bits with the sum of its layer's products. Where it would need more than half of them, the
    /// weights are too small to matter, and get a coarser scale.
    void make_room_for(const stored_tensor& bias) {
        grid& weight = weights_.at(&model_.stored[at(bias.coding.weight)]);
        const float input = activations(bias.coding.activations).scales.front();
        for (std::size_t index = 0; const float value : model_.values_of(bias)) {
            if (float& scale = weight.scales[index % weight.scales.size()]; !keeps_integer(bias, index, value))
                scale = std::max({scale, std::abs(value) / input * 0x1p-30F, 0x1p-100F / input});
            ++index;
        }
    }

    const description& model_;
    std::vector<grid> activations_;
    std::map<const stored_tensor*, grid> weights_;
};

} // namespace ingrain::detail::importing
