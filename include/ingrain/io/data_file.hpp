/// A .npy, IDX or CSV file, gzipped or not, whatever its name. Link with libcsv and zlib.
#pragma once

#include <ingrain/io/csv.hpp>
#include <ingrain/io/idx.hpp>
#include <ingrain/io/npy.hpp>

namespace ingrain {
namespace detail {

/// Of what the file holds once it is unpacked.
inline result<file_kind> kind_inside(const std::string& path) {
    // A pipe would lose what is read here.
    if (status regular = stored_file::open(path); !regular) return regular;
    result<file_bytes> start = input_file(path).read(telling_bytes);
    if (!start) return status(start);
    return kind_of(as_text(start.value()));
}

inline result<byte_store> unpacked(const std::string& path, std::size_t memory_limit) {
    input_file file(path);
    return file.compressed() ? unpack_rest(file, SIZE_MAX, memory_limit) : byte_store::open(path, memory_limit);
}

} // namespace detail

inline result<array_file> try_open_data(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    result<detail::file_kind> kind = detail::kind_inside(path);
    if (!kind) return status(kind);
    if (kind.value() == detail::file_kind::npy)
        return detail::npy_in(path, detail::unpacked(path, memory_limit), memory_limit);
    if (kind.value() == detail::file_kind::idx) return try_open_idx(path, memory_limit);
    return try_open_csv(path, {.memory_limit = memory_limit});
}

inline array_file open_data(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    return try_open_data(path, memory_limit).value();
}

} // namespace ingrain
