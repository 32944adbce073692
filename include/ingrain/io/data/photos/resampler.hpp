/// Resizes an image whose rows arrive one by one, so that the whole of it is never in memory.
///
/// The numbers are PIL's: across and then down, with weights of 22 bits, and rounded to bytes after each pass.
#pragma once

#include <ingrain/io/data/photos/options.hpp>

#include <cmath>

namespace ingrain::detail::photos {

/// [height, width, channels]
struct picture {
    std::size_t height = 0, width = 0, channels = 0;
    std::vector<unsigned char> bytes{};
};

/// Along one axis: `count` pixels of the result, each `step` pixels of the source long, from `start` on.
struct axis_window {
    double start = 0, step = 1;
    std::size_t count = 0;
    bool backwards = false; ///< The result runs from the window's end to its start.
};

/// For each pixel of a window, the run of source pixels that it is made of, and their weights.
class filter_taps {
public:
    static constexpr int weight_bits = 22;
    static constexpr std::int32_t half = 1 << (weight_bits - 1);

    struct run {
        std::size_t first, count, weights;
    };

    filter_taps(const axis_window& window, std::size_t source_size, resampling filter) {
        const double widened = std::max(window.step, 1.0), reach = widened * (filter == resampling::bicubic ? 2 : 1);
        const auto edge = [&](double place) {
            return static_cast<std::size_t>(std::clamp(std::floor(place + 0.5), 0.0, static_cast<double>(source_size)));
        };
        std::vector<double> exact;
        for (std::size_t at = 0; at < window.count; ++at) {
            const auto place = static_cast<double>(window.backwards ? window.count - 1 - at : at);
            const double centre = window.start + (place + 0.5) * window.step;
            const std::size_t first = edge(centre - reach), end = edge(centre + reach);
            double sum = 0;
            exact.clear();
            for (std::size_t source = first; source < end; ++source)
                sum += exact.emplace_back(weight(filter, (static_cast<double>(source) + 0.5 - centre) / widened));
            runs.push_back({first, end - first, weights.size()});
            for (const double each : exact)
                weights.push_back(static_cast<std::int32_t>(std::lround(each / sum * (1 << weight_bits))));
            lowest = std::min(lowest, first);
            past_highest = std::max(past_highest, end);
        }
    }

    INGRAIN_INLINE static unsigned char to_byte(std::int32_t sum) {
        const std::int32_t value = sum >> weight_bits;
        return static_cast<unsigned char>(value < 0 ? 0 : value > 255 ? 255 : value);
    }

    std::vector<run> runs;
    std::vector<std::int32_t> weights;
    std::size_t lowest = SIZE_MAX, past_highest = 0;

private:
    /// A triangle, or Keys' cubic with a = -1/2.
    static double weight(resampling filter, double offset) {
        const double x = std::abs(offset);
        if (filter == resampling::bilinear) return std::max(1 - x, 0.0);
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
    }
};

/// Takes each row of a source with 1 or 3 channels, from the top. Both windows must lie inside the source.
class resampler {
public:
    resampler(const picture& source, const axis_window& down, const axis_window& across, resampling filter)
        : down_(down, source.height, filter), across_(across, source.width, filter), channels_(source.channels),
          row_bytes_(across.count * channels_), narrowed_((down_.past_highest - down_.lowest) * row_bytes_) {}

    void add_row(const unsigned char* row) {
        const std::size_t at = rows_++;
        if (at < down_.lowest || at >= down_.past_highest) return;
        unsigned char* target = narrowed_.data() + (at - down_.lowest) * row_bytes_;
        for (const filter_taps::run& each : across_.runs) {
            const unsigned char* source = row + each.first * channels_;
            const std::int32_t *weight = across_.weights.data() + each.weights, *end = weight + each.count;
            std::int32_t first = filter_taps::half, second = first, third = first;
            if (channels_ == 1) {
                for (; weight < end; ++weight, ++source) first += *weight * *source;
                *target++ = filter_taps::to_byte(first);
                continue;
            }
            for (; weight < end; ++weight, source += 3) {
                first += *weight * source[0];
                second += *weight * source[1];
                third += *weight * source[2];
            }
            for (const std::int32_t sum : {first, second, third}) *target++ = filter_taps::to_byte(sum);
        }
    }

    picture finish() const {
        picture made{down_.runs.size(), across_.runs.size(), channels_};
        made.bytes.resize(made.height * row_bytes_);
        const std::size_t stride = row_bytes_;
        unsigned char* target = made.bytes.data();
        for (const filter_taps::run& each : down_.runs) {
            const unsigned char* top = narrowed_.data() + (each.first - down_.lowest) * stride;
            const std::int32_t* weights = down_.weights.data() + each.weights;
            for (std::size_t column = 0, count = each.count; column < stride; ++column) {
                std::int32_t sum = filter_taps::half;
                for (std::size_t tap = 0; tap < count; ++tap) sum += weights[tap] * top[tap * stride + column];
                *target++ = filter_taps::to_byte(sum);
            }
        }
        return made;
    }

private:
    filter_taps down_, across_;
    std::size_t channels_, row_bytes_, rows_ = 0;
    std::vector<unsigned char> narrowed_; ///< The rows that the result needs, resized across.
};

inline picture resampled(const picture& source, const axis_window& down, const axis_window& across, resampling filter) {
    resampler resizing(source, down, across, filter);
    for (std::size_t row = 0; row < source.height; ++row)
        resizing.add_row(source.bytes.data() + row * source.width * source.channels);
    return resizing.finish();
}

inline picture transposed(const picture& source) {
    const std::size_t channels = source.channels;
    picture made{source.width, source.height, channels, source.bytes};
    unsigned char* target = made.bytes.data();
    for (std::size_t column = 0; column < source.width; ++column)
        for (std::size_t row = 0; row < source.height; ++row) {
            const unsigned char* pixel = source.bytes.data() + (row * source.width + column) * channels;
            for (std::size_t channel = 0; channel < channels; ++channel) *target++ = pixel[channel];
        }
    return made;
}

} // namespace ingrain::detail::photos
