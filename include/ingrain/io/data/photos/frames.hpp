/// The frames of a list of files. Any number of threads may ask at once.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>
#include <ingrain/io/data/photos/jpeg.hpp>
#include <ingrain/io/data/photos/png.hpp>

#include <sys/statvfs.h>

#include <atomic>

namespace ingrain::detail::photos {

/// For a file that starts with these bytes, and is neither JPEG nor PNG.
inline status wrong_format(std::string_view start) {
    const auto has = [=](std::size_t at, std::string_view mark) {
        return start.substr(std::min(at, start.size())).starts_with(mark);
    };
    if (start.empty()) return status(failure::bad_file, "it is empty");
    const std::string_view format = has(8, "WEBP")                          ? "WebP"
                                    : has(4, "ftypavi")                     ? "AVIF"
                                    : has(4, "ftyp")                        ? "HEIC or a video"
                                    : has(0, "GIF8")                        ? "GIF"
                                    : has(0, "BM")                          ? "BMP"
                                    : has(0, "II*") || has(0, {"MM\0*", 4}) ? "TIFF"
                                                                            : "";
    if (format.empty()) return status(failure::bad_file, "it is neither a JPEG nor a PNG");
    return status(failure::bad_file, "it is ", format, ", whatever its name says; convert it to JPEG or PNG");
}

inline result<picture> decode_frame(const stored_file& file, const photo_options& chosen, std::size_t& pixels) {
    result<file_bytes> first = file.read(0, std::min<std::uint64_t>(file.size(), 12));
    if (!first) return status(first);
    const std::string_view start = as_text(first.value());
    const bool jpeg = start.starts_with("\xff\xd8");
    if (!jpeg && !start.starts_with("\x89PNG")) return file.complaint(wrong_format(start).message());

    const auto close = [](std::FILE* opened) { static_cast<void>(std::fclose(opened)); };
    const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(file.path().c_str(), "rbe"), close);
    if (!stream) return file.complaint("cannot open it: ", system_message());
    result<picture> frame = jpeg ? jpeg_frame(stream.get(), chosen, pixels) : png_frame(stream.get(), chosen, pixels);
    if (!frame) return file.complaint(frame.message());
    return frame;
}

/// A camera's photo takes longer to decode than to train on. So the frames of large photos are kept in a nameless
/// file, each at a place of its own. One that finds no room there is decoded each time.
class frame_source {
public:
    frame_source(std::vector<std::string> paths, photo_options chosen)
        : paths_(std::move(paths)), chosen_(std::move(chosen)), kept_channels_(paths_.size()) {}

    const std::vector<std::string>& paths() const { return paths_; }
    const photo_options& options() const { return chosen_; }

    result<picture> frame(std::size_t index) {
        if (const std::size_t channels = kept_channels_[index]; channels > 0) {
            picture kept{framed(chosen_.height, chosen_), framed(chosen_.width, chosen_), channels};
            kept.bytes.resize(kept.height * kept.width * channels);
            const ssize_t got = ::pread(store_.number(), kept.bytes.data(), kept.bytes.size(), place_of(index));
            if (std::cmp_equal(got, kept.bytes.size())) return kept;
        }
        result<stored_file> opened = stored_file::open(paths_[index]);
        if (!opened) return status(opened);
        return decode(index, opened.value());
    }

    result<picture> decode(std::size_t index, const stored_file& file) {
        std::size_t pixels = 0;
        result<picture> made = decode_frame(file, chosen_, pixels);
        if (!made) return made;
        const picture& frame = made.value();
        if (file.size() > frame.bytes.size() || pixels > 5 * frame.height * frame.width) keep(index, frame);
        return made;
    }

private:
    off_t place_of(std::size_t index) const {
        const std::uint64_t pixels = framed(chosen_.height, chosen_) * framed(chosen_.width, chosen_);
        return static_cast<off_t>(index * pixels * static_cast<std::uint64_t>(chosen_.channels));
    }

    void keep(std::size_t index, const picture& frame) {
        if (static_cast<std::uint64_t>(place_of(index + 1)) > largest_file()) return;
        std::call_once(opened_, [&] { store_ = nameless_file(spool_folder()); });
        // A checkpoint may need the same disk.
        constexpr std::uint64_t spared = std::uint64_t{2} << 30U;
        struct statvfs disk = {};
        if (!store_ || ::fstatvfs(store_.number(), &disk) != 0 || std::uint64_t{disk.f_bavail} * disk.f_frsize < spared)
            return;
        const ssize_t put = ::pwrite(store_.number(), frame.bytes.data(), frame.bytes.size(), place_of(index));
        kept_channels_[index] = std::cmp_equal(put, frame.bytes.size()) ? static_cast<std::uint8_t>(frame.channels) : 0;
    }

    std::vector<std::string> paths_;
    photo_options chosen_;
    std::vector<std::atomic<std::uint8_t>> kept_channels_; ///< 0 for a frame that is not kept.
    std::once_flag opened_;
    descriptor store_;
};

} // namespace ingrain::detail::photos
