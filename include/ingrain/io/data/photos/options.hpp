/// How a photo becomes a model's input.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/base/status.hpp>
#include <ingrain/io/pixel_scaling.hpp>
#include <ingrain/ir/layout.hpp>

#include <algorithm>

namespace ingrain {

/// Both are antialiased, as PIL's are.
enum class resampling : std::uint8_t { bilinear, bicubic };

struct photo_options {
    int height = 224, width = 224;
    int channels = 3; ///< Or 1, for grey.
    layout_id layout = layout_id::nhwc;
    pixel_scaling scaling{}; ///< Required. Its channels are in the model's order.
    /// The share of the resized photo that is kept: Resize(size / crop), then CenterCrop(size). ImageNet's is 0.875.
    double crop = 1;
    bool stretch = false; ///< Resizes both sides, whatever that does to the proportions.
    resampling filter = resampling::bilinear;
    bool bgr = false;
    bool augment = false; ///< Flips and mild crops, in batches for training only.
    std::uint64_t seed = 0;
    int threads = 0; ///< That decode. By default one for each core, up to 8.
};

inline pixel_scaling imagenet_pixels() { return {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}}; }
/// From 0 to 1.
inline pixel_scaling unit_pixels() { return {{0}, {1}}; }
/// From -1 to 1.
inline pixel_scaling signed_pixels() { return {{0.5}, {0.5}}; }
/// From 0 to 255.
inline pixel_scaling raw_pixels() { return {{0}, {1 / 255.0}}; }

namespace detail::photos {

inline constexpr int longest_input_side = 8192;
inline constexpr double least_crop = 0.25;

inline status check_options(const photo_options& chosen) {
    constexpr failure invalid = failure::invalid_argument;
    if (std::min(chosen.height, chosen.width) < 1 || std::max(chosen.height, chosen.width) > longest_input_side)
        return status(invalid, "photos cannot be resized to ", chosen.height, " x ", chosen.width,
                      "; each side must be 1 to ", longest_input_side);
    if (chosen.channels != 1 && chosen.channels != 3)
        return status(invalid, "photos have 1 or 3 channels, not ", chosen.channels);
    if (chosen.layout == layout_id::none) return status(invalid, "the layout of photos must be nhwc or nchw");
    if (!is_finite(chosen.crop) || chosen.crop < least_crop || chosen.crop > 1)
        return status(invalid, "the crop of photos must be 0.25 to 1");
    if (chosen.threads < 0) return status(invalid, "photos cannot be decoded by ", chosen.threads, " threads");
    for (const std::vector<double>* each : {&chosen.scaling.mean, &chosen.scaling.deviation}) {
        if (each->empty())
            return status(invalid, "photos need the scaling that the model was trained with, such as "
                                   "imagenet_pixels(), unit_pixels(), signed_pixels() or raw_pixels()");
        if (each->size() != 1 && std::cmp_not_equal(each->size(), chosen.channels))
            return status(invalid, "the scaling of pixels is for ", each->size(), " channels, and the input has ",
                          chosen.channels, "; give one mean and deviation, or one for each channel");
        if (!std::ranges::all_of(*each, [](double value) { return is_finite(value); }))
            return status(invalid, "the mean and deviation of pixels must be finite");
    }
    if (std::ranges::min(chosen.scaling.deviation) <= 0)
        return status(invalid, "the deviation of pixels must be above 0");
    return {};
}

} // namespace detail::photos
} // namespace ingrain
