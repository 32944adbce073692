/// From a file's rows to its frame, and from a frame to an input. Link with libexif.
///
/// A photo's frame is the middle of it, upright and resized: the input's size, and under `augment` the margin that the
/// crop leaves around that. It is all that any epoch needs of the file.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/io/data/photos/resampler.hpp>

#include <libexif/exif-data.h>

#include <array>
#include <memory>
#include <mutex>
#include <span>

namespace ingrain::detail::photos {

inline constexpr std::size_t most_pixels = 200'000'000, longest_side = 65'500;
inline constexpr std::string_view exif_mark{"Exif\0\0", 6};

inline status check_size(std::size_t height, std::size_t width) {
    if (std::max(height, width) <= longest_side && height * width <= most_pixels) return {};
    return status(failure::bad_file, "it has ", width, " x ", height, " pixels; the limit is ", most_pixels,
                  " in all, and ", longest_side, " a side");
}

/// Progressive and interlaced files are decoded whole. Threads take turns at large ones, for as long as they hold this.
inline std::unique_lock<std::mutex> turn_for_whole(std::size_t pixels) {
    static std::mutex turn;
    return pixels > 4'000'000 ? std::unique_lock(turn) : std::unique_lock<std::mutex>();
}

/// 1 to 8, from a block that starts with `exif_mark`. It is 1, upright, if the block does not say.
inline int exif_orientation(std::string_view block) {
    const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
    if (!data) return 1;
    exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()),
                        static_cast<unsigned>(block.size()));
    const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry == nullptr || entry->data == nullptr) return 1;
    const ExifByteOrder order = exif_data_get_byte_order(data.get());
    const std::uint32_t value =
        entry->format == EXIF_FORMAT_SHORT && entry->size >= 2  ? exif_get_short(entry->data, order)
        : entry->format == EXIF_FORMAT_LONG && entry->size >= 4 ? exif_get_long(entry->data, order)
                                                                : 1;
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

/// A side of the input, before the crop.
inline std::size_t uncropped(int side, const photo_options& chosen) {
    return static_cast<std::size_t>(side / chosen.crop + 1e-6);
}

inline std::size_t margin_of(int side, const photo_options& chosen) {
    return chosen.augment ? (uncropped(side, chosen) - static_cast<std::size_t>(side)) / 2 : 0;
}

inline std::size_t framed(int side, const photo_options& chosen) {
    return static_cast<std::size_t>(side) + 2 * margin_of(side, chosen);
}

/// Where the frame lies in a file's own rows and columns.
struct frame_place {
    axis_window down, across;
    bool sideways; ///< The file's rows are the frame's columns.

    frame_place(std::size_t height, std::size_t width, int orientation, const photo_options& chosen)
        : sideways(orientation >= 5) {
        const int wanted_height = sideways ? chosen.width : chosen.height;
        const int wanted_width = sideways ? chosen.height : chosen.width;
        std::uint64_t new_height = uncropped(wanted_height, chosen), new_width = uncropped(wanted_width, chosen);
        if (!chosen.stretch) {
            const std::uint64_t by_width = new_width * height / width, by_height = new_height * width / height;
            new_height = std::max(new_height, by_width);
            new_width = std::max(new_width, by_height);
        }
        const auto middle = [&](std::size_t stored, std::uint64_t resized, int wanted, bool backwards) {
            const auto all = static_cast<double>(resized), step = static_cast<double>(stored) / all;
            const std::size_t count = framed(wanted, chosen);
            // torchvision rounds a half to the even side.
            const double first = std::nearbyint((all - wanted) / 2) - static_cast<double>(margin_of(wanted, chosen));
            return axis_window{(backwards ? all - first - static_cast<double>(count) : first) * step, step, count,
                               backwards};
        };
        const auto among = [=](std::array<int, 4> those) { return std::ranges::count(those, orientation) > 0; };
        down = middle(height, new_height, wanted_height, among({3, 4, 6, 7}));
        across = middle(width, new_width, wanted_width, among({2, 3, 7, 8}));
    }

    /// For a source that its decoder has made this many times smaller.
    void shrink(double times) {
        for (axis_window* each : {&down, &across}) {
            each->start /= times;
            each->step /= times;
        }
    }
};

/// Makes a frame of rows with 1, 3 or 4 channels. Four are CMYK as JPEG has it, where 255 is no ink.
class framer {
public:
    framer(const picture& source, bool grey, const frame_place& place, const photo_options& chosen)
        : width_(source.width), channels_(source.channels), grey_(grey || chosen.channels == 1),
          sideways_(place.sideways),
          resizing_({source.height, width_, grey_ ? 1U : 3U}, place.down, place.across, chosen.filter) {}

    /// Overwrites the row.
    void add_row(unsigned char* row) {
        if (channels_ == 4)
            for (std::size_t at = 0; at < width_; ++at)
                for (std::size_t channel = 0, white = row[4 * at + 3]; channel < 3; ++channel)
                    row[3 * at + channel] = static_cast<unsigned char>((row[4 * at + channel] * white + 127) / 255);
        if (channels_ > 1 && grey_)
            for (std::size_t at = 0; at < width_; ++at) // The luma of ITU-R 601, in 65,536ths.
                row[at] = static_cast<unsigned char>(
                    (19595 * row[3 * at] + 38470 * row[3 * at + 1] + 7471 * row[3 * at + 2] + 32768) >> 16);
        resizing_.add_row(row);
    }

    picture finish() const { return sideways_ ? transposed(resizing_.finish()) : resizing_.finish(); }

private:
    std::size_t width_, channels_;
    bool grey_, sideways_;
    resampler resizing_;
};

/// The middle of a frame, in the input's size.
inline picture plain_view(picture frame, const photo_options& chosen) {
    if (margin_of(chosen.height, chosen) == 0 && margin_of(chosen.width, chosen) == 0) return frame;
    const auto middle = [&](int side) {
        return axis_window{static_cast<double>(margin_of(side, chosen)), 1, static_cast<std::size_t>(side)};
    };
    return resampled(frame, middle(chosen.height), middle(chosen.width), resampling::bilinear);
}

/// Any part of a frame whose sides are each 80% to all of the frame's, mirrored half of the time.
inline picture random_view(const picture& frame, const photo_options& chosen, int epoch, std::size_t index) {
    const random_stream stream =
        random_stream(chosen.seed).split(hash("augment")).split(static_cast<std::uint64_t>(epoch)).split(index);
    const auto part = [&](std::size_t all, int side, std::uint64_t draw, bool backwards) {
        const double length = static_cast<double>(all) * (0.8 + 0.2 * stream.uniform(draw));
        return axis_window{(static_cast<double>(all) - length) * stream.uniform(draw + 1), length / side,
                           static_cast<std::size_t>(side), backwards};
    };
    return resampled(frame, part(frame.height, chosen.height, 0, false),
                     part(frame.width, chosen.width, 2, stream.uniform(4) < 0.5), chosen.filter);
}

/// Scales a view and lays it out as the model takes it. A grey one fills every channel.
inline void write_input(const picture& view, const photo_options& chosen, float* input) {
    const auto channels = static_cast<std::size_t>(chosen.channels);
    const std::size_t pixels = view.height * view.width, source_step = view.channels;
    const bool planes = chosen.layout == layout_id::nchw;
    for (std::size_t channel = 0; channel < channels; ++channel) {
        const auto own = [=](const std::vector<double>& values) { return values[channel % values.size()]; };
        const double mean = own(chosen.scaling.mean), deviation = own(chosen.scaling.deviation);
        float scaled[256];
        for (int level = 0; level < 256; ++level)
            scaled[level] = static_cast<float>((level / 255.0 - mean) / deviation);
        const unsigned char* source = view.bytes.data() + (source_step == 1 ? 0 : chosen.bgr ? 2 - channel : channel);
        float* target = input + (planes ? channel * pixels : channel);
        for (std::size_t at = 0, step = planes ? 1 : channels; at < pixels; ++at)
            target[at * step] = scaled[source[at * source_step]];
    }
}

} // namespace ingrain::detail::photos
