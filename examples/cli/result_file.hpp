/// Where `predict` writes an output. The extension tells the format.
#pragma once

#include "trainer/data.hpp"
#include "trainer/formats.hpp"

#include <ingrain/io/files.hpp>
#include <ingrain/io/npy.hpp>

#include <zlib.h>

#include <charconv>

namespace ingrain::cli {

struct result_format {
    enum class form : std::uint8_t { npy, raw, text };

    form kind = form::npy;
    char separator = ',';
    bool gzipped = false;

    explicit result_format(const std::string& path) : gzipped(lower_case(path).ends_with(".gz")) {
        const std::string extension = extension_of(path);
        if (has_raw_name(path)) {
            kind = form::raw;
        } else if (extension == ".csv" || extension == ".tsv" || extension == ".txt") {
            kind = form::text;
            separator = extension == ".csv" ? ',' : extension == ".tsv" ? '\t' : ' ';
        } else if (!extension.empty() && extension != ".npy") {
            refuse(path, ": --output writes .npy; text as .csv, .tsv or .txt; or float32 as .raw, .bin or .dat. ",
                   "Each may be followed by .gz");
        }
    }
};

/// Written batch by batch, so that it need not fit into memory.
class result_file {
public:
    result_file(const std::string& path, const model_port& port, std::size_t samples)
        : path_(path), format_(path), file_(path), element_(port.element) {
        constexpr int gzip_window = MAX_WBITS + 16, memory_level = 8;
        if (format_.gzipped && deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, memory_level,
                                            Z_DEFAULT_STRATEGY) != Z_OK)
            refuse(path, ": there is no memory to compress it");
        const extent_list shape = extents_for(port, samples);
        if (!shape.empty()) row_ = product_of(std::span(shape).subspan(1));
        if (format_.kind == result_format::form::npy)
            write(element_ == dtype::real      ? npy_header_for<float>(shape)
                  : element_ == dtype::integer ? npy_header_for<std::int64_t>(shape)
                                               : npy_header_for<bool>(shape));
    }
    result_file(const result_file&) = delete;
    result_file& operator=(const result_file&) = delete;
    ~result_file() { deflateEnd(&stream_); }

    /// Whole samples.
    void append(const std::vector<double>& values) {
        if (format_.kind == result_format::form::text)
            write(as_lines(values));
        else if (format_.kind == result_format::form::raw)
            write(as_raw(values));
        else if (element_ == dtype::real)
            write(std::vector<float>(values.begin(), values.end()));
        else if (element_ == dtype::integer)
            write(std::vector<std::int64_t>(values.begin(), values.end()));
        else
            write(std::vector<std::uint8_t>(values.begin(), values.end()));
        file_.state().check();
    }

    void append_text(const std::string& lines) {
        write(lines);
        file_.state().check();
    }

    void commit() {
        if (format_.gzipped) compress({}, Z_FINISH);
        file_.commit().check();
    }

private:
    /// A line for each sample, with the fewest digits that read back as the same number.
    std::string as_lines(const std::vector<double>& values) const {
        std::string lines;
        std::array<char, 32> digits{};
        char *const first = digits.data(), *const last = first + digits.size();
        for (std::size_t done = 0; const double value : values) {
            const char* const end = element_ == dtype::real
                                        ? std::to_chars(first, last, static_cast<float>(value)).ptr
                                        : std::to_chars(first, last, static_cast<std::int64_t>(value)).ptr;
            lines.append(std::string_view(first, end));
            lines += ++done % row_ == 0 ? '\n' : format_.separator;
        }
        return lines;
    }

    /// Little-endian.
    std::vector<std::uint8_t> as_raw(const std::vector<double>& values) const {
        const std::vector<float> floats(values.begin(), values.end());
        if (element_ != dtype::real && !std::ranges::equal(floats, values))
            refuse(path_, ": float32 cannot hold the integers of this output; write .npy or .csv");
        std::vector<std::uint8_t> bytes;
        for (const float value : floats)
            for (const unsigned shift : {0U, 8U, 16U, 24U})
                bytes.push_back(static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(value) >> shift));
        return bytes;
    }

    template <plain_range Data> void write(const Data& data) {
        if (!format_.gzipped) return file_.write(data);
        constexpr std::size_t most = 1 << 20; // zlib counts in 32 bits.
        const auto bytes = std::as_bytes(std::span(data));
        for (std::size_t at = 0; at < bytes.size(); at += most)
            compress(bytes.subspan(at, std::min(most, bytes.size() - at)), Z_NO_FLUSH);
    }

    void compress(std::span<const std::byte> bytes, int flush) {
        stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(bytes.data()));
        stream_.avail_in = static_cast<uInt>(bytes.size());
        std::array<Bytef, 1 << 14> packed{};
        do {
            stream_.next_out = packed.data();
            stream_.avail_out = packed.size();
            deflate(&stream_, flush);
            file_.write(std::span(packed.data(), stream_.next_out));
        } while (stream_.avail_out == 0);
    }

    std::string path_;
    result_format format_;
    output_file file_;
    dtype element_;
    std::size_t row_ = 1; ///< The values in a line of text.
    z_stream stream_{};
};

} // namespace ingrain::cli
