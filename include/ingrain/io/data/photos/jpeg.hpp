/// The frame of a JPEG file. Link with libjpeg-turbo.
#pragma once

#include <ingrain/io/data/photos/framing.hpp>

#include <csetjmp>
#include <cstdio>

// These need FILE, and jerror.h needs the configuration that jpeglib.h brings.
#include <jpeglib.h>

#include <jerror.h>

namespace ingrain::detail::photos {

/// Turns libjpeg's errors into a status, and also its warnings of lost pixels, which it would paint grey.
class jpeg_decoder {
public:
    jpeg_decoder() {
        info.err = jpeg_std_error(&errors_);
        info.client_data = this;
        errors_.error_exit = give_up;
        errors_.emit_message = [](j_common_ptr common, int level) {
            const int code = common->err->msg_code;
            if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                              code == JWRN_MUST_RESYNC))
                give_up(common);
        };
        // Each scan is a pass over all pixels, and may take only a few bytes of the file.
        progress_.progress_monitor = [](j_common_ptr common) {
            if (of(common).info.input_scan_number > most_scans) give_up(common);
        };
    }
    jpeg_decoder(const jpeg_decoder&) = delete;
    jpeg_decoder& operator=(const jpeg_decoder&) = delete;
    ~jpeg_decoder() { jpeg_destroy_decompress(&info); }

    /// A failure jumps out of `calls`, which so must hold nothing that has a destructor.
    template <std::invocable Calls> bool attempt(const Calls& calls) {
        if (setjmp(way_out_) != 0) return false;
        calls();
        return true;
    }

    bool read_header(std::FILE* file) {
        return attempt([&] {
            jpeg_create_decompress(&info);
            info.progress = &progress_;
            jpeg_stdio_src(&info, file);
            jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
            jpeg_read_header(&info, TRUE);
        });
    }

    int orientation() const {
        for (jpeg_saved_marker_ptr each = info.marker_list; each != nullptr; each = each->next)
            if (const std::string_view block(reinterpret_cast<const char*>(each->data), each->data_length);
                block.starts_with(exif_mark))
                return exif_orientation(block);
        return 1;
    }

    /// Of the attempt that failed.
    status problem() {
        if (errors_.msg_code == JWRN_JPEG_EOF) return status(failure::bad_file, "it is truncated: the JPEG ends early");
        if (info.input_scan_number > most_scans)
            return status(failure::bad_file, "it is a JPEG of more than ", most_scans, " scans");
        std::array<char, JMSG_LENGTH_MAX> said{};
        errors_.format_message(reinterpret_cast<j_common_ptr>(&info), said.data());
        return status(failure::bad_file, "it cannot be decoded as a JPEG: ", said.data());
    }

    jpeg_decompress_struct info{};

private:
    static constexpr int most_scans = 100;

    static jpeg_decoder& of(j_common_ptr common) { return *static_cast<jpeg_decoder*>(common->client_data); }
    [[noreturn]] static void give_up(j_common_ptr common) { std::longjmp(of(common).way_out_, 1); }

    jpeg_error_mgr errors_{};
    jpeg_progress_mgr progress_{};
    std::jmp_buf way_out_{};
};

/// Also gives the number of pixels in the file.
inline result<picture> jpeg_frame(std::FILE* file, const photo_options& chosen, std::size_t& pixels) {
    std::unique_lock<std::mutex> turn; // Outlives the decoder's memory.
    jpeg_decoder decoder;
    jpeg_decompress_struct& info = decoder.info;
    if (!decoder.read_header(file)) return decoder.problem();
    if (status fits = check_size(info.image_height, info.image_width); !fits) return fits;
    if (info.out_color_space == JCS_UNKNOWN)
        return status(failure::bad_file, "it is a JPEG of ", info.num_components, " channels, not of 1, 3 or 4");
    pixels = std::size_t{info.image_height} * info.image_width;
    if (jpeg_has_multiple_scans(&info) != 0) turn = turn_for_whole(pixels);

    // The decoder can leave out the finest detail, which the filter would remove anyway.
    constexpr double least_step = 2.5;
    frame_place place(info.image_height, info.image_width, decoder.orientation(), chosen);
    for (; info.scale_denom < 8 && std::min(place.down.step, place.across.step) >= 2 * least_step; place.shrink(2))
        info.scale_denom *= 2;
    if (!decoder.attempt([&] { jpeg_start_decompress(&info); })) return decoder.problem();

    const picture source{info.output_height, info.output_width, static_cast<std::size_t>(info.output_components)};
    framer framing(source, source.channels == 1, place, chosen);
    std::vector<unsigned char> row(source.width * source.channels);
    for (unsigned char* start = row.data(); info.output_scanline < info.output_height; framing.add_row(start))
        if (!decoder.attempt([&] { jpeg_read_scanlines(&info, &start, 1); })) return decoder.problem();
    return framing.finish();
}

} // namespace ingrain::detail::photos
