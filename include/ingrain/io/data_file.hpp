/// A .npy, IDX or CSV file, gzipped or not, whatever its name. Link with libcsv and zlib.
#pragma once

#include <ingrain/io/csv.hpp>
#include <ingrain/io/idx.hpp>
#include <ingrain/io/npy.hpp>
#include <ingrain/io/raw.hpp>

namespace ingrain {
namespace detail {

inline result<byte_store> unpacked(const std::string& path, std::size_t memory_limit) {
    input_file file(path);
    return file.compressed() ? unpack_rest(file, SIZE_MAX, memory_limit) : byte_store::open(path, memory_limit);
}

} // namespace detail

/// By its content, once that is unpacked.
inline result<file_kind> try_kind_of_file(const std::string& path) {
    // A pipe would lose what is read here.
    if (status regular = detail::stored_file::open(path); !regular) return regular;
    result<detail::file_bytes> start = detail::input_file(path).read(detail::telling_bytes);
    if (!start) return status(start);
    return detail::kind_of(detail::as_text(start.value()));
}

inline file_kind kind_of_file(const std::string& path) { return try_kind_of_file(path).value(); }

inline result<array_file> try_open_data(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    result<file_kind> kind = try_kind_of_file(path);
    if (!kind) return status(kind);
    if (kind.value() == file_kind::npy) return detail::npy_in(path, detail::unpacked(path, memory_limit), memory_limit);
    if (kind.value() == file_kind::idx) return try_open_idx(path, memory_limit);
    return try_open_csv(path, {.memory_limit = memory_limit});
}

inline array_file open_data(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    return try_open_data(path, memory_limit).value();
}

/// As open_raw, for a file that may be gzipped.
inline result<array_file> try_open_raw_data(const std::string& path, const std::vector<std::size_t>& sample,
                                            std::size_t memory_limit = default_memory_limit) {
    result<std::vector<array_file>> opened =
        detail::raw_arrays_in(path, detail::unpacked(path, memory_limit), {sample});
    if (!opened) return status(opened);
    return opened.value()[0];
}

inline array_file open_raw_data(const std::string& path, const std::vector<std::size_t>& sample,
                                std::size_t memory_limit = default_memory_limit) {
    return try_open_raw_data(path, sample, memory_limit).value();
}

} // namespace ingrain
