/// How a file keeps reals as integers, or as float16.
#pragma once

#include <ingrain/io/models/import/dims.hpp>
#include <ingrain/ops/quantization.hpp>

#include <cmath>
#include <set>

namespace ingrain::detail::importing {

/// real = (integer - zero) * scale, with one scale and zero point, or with one for each index of `axis`.
struct grid {
    std::vector<float> scales{};
    dims zeros{}; ///< As many.
    std::int64_t axis = 0;
    int lowest = -128;
    int highest = 127;
    bool fixed_zero = false; ///< Whether the zero points, which are then all equal, stay when the scales change.

    friend bool operator==(const grid&, const grid&) = default;

    /// The least and the greatest real of a channel.
    float low(std::size_t channel) const { return real_for(lowest, channel); }
    float high(std::size_t channel) const { return real_for(highest, channel); }

    float real_for(std::int64_t integer, std::size_t channel) const {
        return static_cast<float>(integer - zeros[channel]) * scales[channel];
    }

    range_options options() const {
        const int zero = fixed_zero ? narrow(zeros.front()) : 0;
        return {lowest - zero, highest - zero, fixed_zero};
    }

    /// Takes the scale and the zero point that detail::quantize_within has for this range.
    void span(std::size_t channel, float from, float to) {
        if (from == low(channel) && to == high(channel) && scales[channel] > 0) return;
        const range_options own = options();
        const auto first = static_cast<float>(own.lowest), last = static_cast<float>(own.highest);
        const float wanted =
            fixed_zero ? std::max(to / last, first == 0 ? 0 : from / first) : (to - from) / (last - first);
        require(std::isfinite(wanted), "a range of its values is not finite");
        if (wanted > least_scale || scales[channel] == 0) scales[channel] = wanted > least_scale ? wanted : 1;
        if (!fixed_zero)
            zeros[channel] = nearest(lowest - static_cast<double>(std::floor(from / scales[channel] + 0.5F)));
    }

    std::int32_t integer_for(float real, std::size_t channel) const {
        return nearest(static_cast<double>(std::nearbyint(real / scales[channel])) +
                       static_cast<double>(zeros[channel]));
    }

    /// One of the same kind for a tensor of these extents, whose ranges hold nothing yet.
    grid emptied_for(const dims& extents) const {
        const std::size_t channels = scales.size() == 1 ? 1 : at(extents.at(at(axis)));
        return {std::vector<float>(channels), dims(channels, zeros.front()), axis, lowest, highest, fixed_zero};
    }

    /// How many neighbouring elements of a tensor share a channel.
    std::size_t run_in(const dims& extents) const {
        return at(std::max<std::int64_t>(product_from(extents, scales.size() == 1 ? 0 : axis + 1), 1));
    }

private:
    std::int32_t nearest(double number) const {
        return static_cast<std::int32_t>(std::isnan(number) ? 0 : std::clamp<double>(number, lowest, highest));
    }
};

/// A file's scales and zero points for the integers from `lowest` to `highest`. Zero points may be fewer: one, or none.
inline grid checked_grid(std::vector<float> scales, dims zeros, std::int64_t axis, int lowest, int highest) {
    require(!scales.empty() && (zeros.size() <= 1 || zeros.size() == scales.size()), "a tensor has ", scales.size(),
            " scales and ", zeros.size(), " zero points");
    require(std::ranges::all_of(scales, [](float each) { return each >= 0 && std::isfinite(each); }),
            "a tensor has a scale that is negative or not finite");
    require(std::ranges::all_of(zeros, [=](std::int64_t each) { return lowest <= each && each <= highest; }),
            "a tensor has a zero point that its type cannot hold");
    zeros.resize(scales.size(), zeros.empty() ? 0 : zeros.front());
    if (scales.size() == 1) axis = 0;
    return {std::move(scales), std::move(zeros), axis, lowest, highest};
}

/// That of computed tensors. Those that the format wants alike have one between them.
struct activation_grid : grid {
    enum class tie : std::uint8_t {
        none,
        format, ///< It belongs to an input of integers, or an operator dictates it.
        output, ///< It belongs to an output of integers.
    };

    tie tied = tie::none;     ///< Why it cannot follow the training.
    int range = -1;           ///< If it does: the first of the two parameters that hold its range.
    bool may_rectify = false; ///< Whether its zero point is fixed only because it may stand for a ReLU.
};

/// How a stored tensor is written.
struct coding {
    enum class kind : std::uint8_t {
        float32,
        float16,
        weight,     ///< On a grid of its own, which grows and shrinks with its values.
        bias,       ///< At the scale of `activations` times those of `weight`.
        activation, ///< On the grid `activations`, as an operand of a concatenation must be.
    };

    kind sort = kind::float32;
    grid own{};           ///< As in the file.
    int activations = -1; ///< In description::grids.
    int weight = -1;      ///< In description::stored.
    dims integers{};      ///< A bias's in the file, which may have more digits than a float.
    int range = -1;       ///< Of a weight that trains: the first of the two parameters that hold its ranges.
    std::set<std::pair<int, int>>
        layers{}; ///< Of a weight: the grids of the input and the output of each that uses it.
};

} // namespace ingrain::detail::importing
