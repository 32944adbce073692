// How the pixels of an image become a model's input.
#pragma once

#include <vector>

namespace ingrain {

/// input = (pixel from 0 to 1 - mean) / deviation. Each holds one value, or one for each channel.
struct pixel_scaling {
    std::vector<double> mean, deviation;

    bool operator==(const pixel_scaling&) const = default;
};

} // namespace ingrain
