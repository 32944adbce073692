/// NumPy's .npy files: booleans, integers and floats of any width, in either order of axes and of bytes.
///
/// xtensor reads and writes the header. Its load_npy is of no use here, since it wants the whole array in memory and in
/// one type, and accepts a truncated file.
#pragma once

#include <ingrain/io/bytes/file_kind.hpp>
#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/data/file_dataset.hpp>

#if __has_include(<xtensor/io/xnpy.hpp>)
#include <xtensor/io/xnpy.hpp>
#else
#include <xtensor/xnpy.hpp>
#endif

#include <regex>

namespace ingrain {
namespace detail {

inline constexpr std::size_t longest_npy_header = 4096;

struct npy_header : stored_array {
    bool column_major = false;
};

/// Of a type such as "<f4".
inline std::optional<number_format> npy_format(std::string_view type) {
    using enum stored_type;
    constexpr std::pair<std::string_view, stored_type> known[] = {{"b1", u8},  {"u1", u8},  {"i1", i8},  {"u2", u16},
                                                                  {"i2", i16}, {"u4", u32}, {"i4", i32}, {"u8", u64},
                                                                  {"i8", i64}, {"f2", f16}, {"f4", f32}, {"f8", f64}};
    for (const auto& [code, stored] : known)
        if (type.substr(1) == code)
            return number_format{stored, type[0] == '>' ? std::endian::big : std::endian::little};
    return std::nullopt;
}

/// False unless it is a Python dictionary with a numeric type, an order and a shape.
inline bool parse_npy_dictionary(std::string dictionary, std::string& type, npy_header& found) {
    // xtensor throws at what it cannot parse, or aborts without exceptions, and reads any word as an extent. So it sees
    // only what is sound. Python 2 wrote an L after each extent.
    static const std::regex sound(R"(\{'descr':'[<>|][ifucb]\d{1,2}','fortran_order':(True|False),)"
                                  R"('shape':\((\d{1,20}L?,)*(\d{1,20}L?)?\),?\}\n)");
    std::erase(dictionary, ' ');
    // Matching takes stack for each letter.
    if (dictionary.size() > 512 || !std::regex_match(dictionary, sound)) return false;
    xt::detail::parse_header(dictionary, type, &found.column_major, found.shape);
    return true;
}

inline result<npy_header> read_npy_header(const std::string& path, const byte_store& store) {
    result<file_bytes> read = store.start(12 + longest_npy_header);
    if (!read) return status(read);
    const file_bytes& start = read.value();
    if (const file_kind kind = kind_of(as_text(start)); kind != file_kind::npy)
        return kind == file_kind::unknown ? file_complaint(path, "it is no .npy file: those start with \\x93NUMPY")
                                          : wrong_kind(path, kind, "a plain .npy file");
    if (start.size() < 12) return file_complaint(path, "it is truncated: it ends inside its header");
    if (start[6] < 1 || start[6] > 3)
        return file_complaint(path, "it is of .npy version ", start[6], ", not 1, 2 or 3");

    const std::size_t first = start[6] == 1 ? 10 : 12;
    const std::size_t length = first == 10 ? load_number<std::uint16_t>(&start[8], std::endian::little)
                                           : load_number<std::uint32_t>(&start[8], std::endian::little);
    if (length > longest_npy_header)
        return file_complaint(path, "its header has ", length, " bytes; the limit is ", longest_npy_header);
    if (first + length > start.size()) return file_complaint(path, "it is truncated: it ends inside its header");

    npy_header found;
    std::string type;
    if (!parse_npy_dictionary(std::string(as_text(start).substr(first, length)), type, found))
        return file_complaint(path,
                              "its header is damaged, or it holds text, records or Python objects and not numbers");
    const std::optional<number_format> format = npy_format(type);
    if (!format) return file_complaint(path, "its type is '", type, "'; save it as float32");
    found.format = *format;
    found.offset = first + length;
    if (auto whole = check_body(path, found, store.size() - found.offset); !whole) return status(whole);
    return found;
}

/// Where the value that is number `at` in column-major order lies in row-major order.
inline std::size_t row_major_position(std::span<const std::size_t> extents, std::size_t at) {
    std::size_t position = 0;
    for (const std::size_t extent : extents) {
        position = position * extent + at % extent;
        at /= extent;
    }
    return position;
}

/// Brings each sample's values together, for as many samples at a time as the limit has room for.
inline result<byte_store> in_row_major_order(const std::string& path, const byte_store& store, const npy_header& header,
                                             std::size_t memory_limit) {
    const std::size_t samples = header.shape[0], bytes = header.format.bytes();
    const std::span sample = std::span(header.shape).subspan(1);
    const std::size_t width = checked_size(sample).value_or(0);
    const std::size_t most = std::clamp<std::size_t>(memory_limit / (width * bytes), 1, samples);
    byte_spool reordered(path, memory_limit);
    file_bytes rows, scratch;
    for (std::size_t first = 0; first < samples; first += most) {
        const std::size_t count = std::min(most, samples - first);
        rows.resize(count * width * bytes);
        for (std::size_t at = 0; at < width; ++at) {
            auto column = store.view(header.offset + (at * samples + first) * bytes, count * bytes, scratch);
            if (!column) return status(column);
            const std::size_t position = row_major_position(sample, at);
            for (std::size_t row = 0; row < count; ++row)
                std::memcpy(&rows[(row * width + position) * bytes], column.value() + row * bytes, bytes);
        }
        if (status kept = reordered.append(rows); !kept) return kept;
    }
    return reordered.finish();
}

inline result<array_file> npy_in(const std::string& path, result<byte_store> store, std::size_t memory_limit) {
    if (!store) return status(store);
    result<npy_header> read = read_npy_header(path, store.value());
    if (!read) return status(read);
    const npy_header& header = read.value();
    if (header.column_major && header.shape.size() > 1 && store.value().size() > header.offset)
        return array_in(path, in_row_major_order(path, store.value(), header, memory_limit),
                        {header.format, header.shape});
    return array_in(path, std::move(store), header);
}

} // namespace detail

/// What comes before row-major values in this machine's byte order, for a file that is written piece by piece.
template <number Value> std::string npy_header_for(const std::vector<std::size_t>& shape) {
    std::ostringstream header;
    xt::detail::write_header(header, xt::detail::build_typestring<Value>(), false, shape);
    return header.str();
}

inline result<array_file> try_open_npy(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    return detail::npy_in(path, detail::byte_store::open(path, memory_limit), memory_limit);
}

inline array_file open_npy(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    return try_open_npy(path, memory_limit).value();
}

/// A file's array in its own shape, converted to Value. A value that Value cannot hold is an error.
template <number Value> result<array<Value>> try_read_npy(const std::string& path) {
    return detail::read_all<Value>(try_open_npy(path));
}

template <number Value> array<Value> read_npy(const std::string& path) { return try_read_npy<Value>(path).value(); }

/// In the expression's own type and shape.
template <expression Data> status try_write_npy(const std::string& path, const Data& data) {
    using value = std::remove_cv_t<typename Data::value_type>;
    auto values = array<value>::from_shape(detail::extent_list(data.shape().begin(), data.shape().end()));
    if (values.size() > 0)
        detail::with_elements(data, [&](auto source) { std::copy_n(source, values.size(), values.data()); });
    output_file file(path);
    file.write(npy_header_for<value>(values.shape()));
    file.write(std::span(values.data(), values.size()));
    return file.commit();
}

template <expression Data> void write_npy(const std::string& path, const Data& data) {
    try_write_npy(path, data).check();
}

} // namespace ingrain
