/// The frame of a PNG file. Link with libspng.
#pragma once

#include <ingrain/io/data/photos/framing.hpp>

#include <spng.h>

#include <string>

namespace ingrain::detail::photos {

inline status png_problem(int code) {
    if (code == SPNG_IO_EOF) return status(failure::bad_file, "it is truncated: the PNG ends early");
    return status(failure::bad_file, "it cannot be decoded as a PNG: ", spng_strerror(code));
}

/// From the chunks that have been read, or 0 if they have no EXIF.
inline int png_orientation(spng_ctx* decoder) {
    spng_exif exif{};
    if (spng_get_exif(decoder, &exif) != 0) return 0;
    return exif_orientation(std::string(exif_mark).append(exif.data, exif.length));
}

/// Gives `framing` each row as RGB bytes, without alpha. Returns libspng's code.
inline int read_png_rows(spng_ctx* decoder, const spng_ihdr& header, framer& framing) {
    const std::size_t row_bytes = std::size_t{header.width} * 3;
    if (header.interlace_method != SPNG_INTERLACE_NONE) {
        const std::unique_lock turn = turn_for_whole(std::size_t{header.height} * header.width);
        // Not filled, so that a header alone takes no memory.
        const auto all = std::make_unique_for_overwrite<unsigned char[]>(header.height * row_bytes);
        const int code = spng_decode_image(decoder, all.get(), header.height * row_bytes, SPNG_FMT_RGB8, 0);
        for (std::size_t row = 0; code == 0 && row < header.height; ++row) framing.add_row(&all[row * row_bytes]);
        return code;
    }
    std::vector<unsigned char> row(row_bytes);
    int code = spng_decode_image(decoder, nullptr, 0, SPNG_FMT_RGB8, SPNG_DECODE_PROGRESSIVE);
    while (code == 0) {
        code = spng_decode_row(decoder, row.data(), row.size());
        if (code == 0 || code == SPNG_EOI) framing.add_row(row.data());
    }
    return code == SPNG_EOI ? 0 : code;
}

/// Also gives the number of pixels in the file. EXIF may follow the pixels, which are then read again, with it `known`.
inline result<picture> png_frame(std::FILE* file, const photo_options& chosen, std::size_t& pixels, int known = 0) {
    constexpr std::size_t most_metadata = std::size_t{1} << 26U;
    const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> owned(spng_ctx_new(0), spng_ctx_free);
    spng_ctx* const decoder = owned.get();
    if (decoder == nullptr) return png_problem(SPNG_EMEM);
    spng_set_chunk_limits(decoder, most_metadata, most_metadata);
    spng_set_png_file(decoder, file);
    spng_ihdr header{};
    if (const int code = spng_get_ihdr(decoder, &header); code != 0) return png_problem(code);
    if (status fits = check_size(header.height, header.width); !fits) return fits;
    pixels = std::size_t{header.height} * header.width;
    if (const int code = spng_decode_chunks(decoder); code != 0) return png_problem(code);

    const int orientation = known > 0 ? known : png_orientation(decoder);
    const bool grey = (header.color_type & SPNG_COLOR_TYPE_TRUECOLOR) == 0;
    framer framing({header.height, header.width, 3}, grey, {header.height, header.width, orientation, chosen}, chosen);
    if (const int code = read_png_rows(decoder, header, framing); code != 0) return png_problem(code);
    // This also compares the last checksum of the pixels.
    if (const int code = spng_decode_chunks(decoder); code != 0) return png_problem(code);
    if (const int late = orientation == 0 ? png_orientation(decoder) : 0; late > 1) {
        std::rewind(file);
        return png_frame(file, chosen, pixels, late);
    }
    return framing.finish();
}

} // namespace ingrain::detail::photos
