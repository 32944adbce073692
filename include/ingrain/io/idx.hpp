/// IDX files, the format of MNIST and its relatives, gzipped or not. Link with zlib.
///
/// A file is two zero bytes, a byte for the element type, a byte for the rank, the extents in 32 bits each, and the
/// elements in row-major order. Everything is big-endian.
#pragma once

#include <ingrain/io/bytes/input_file.hpp>
#include <ingrain/io/data/file_dataset.hpp>

namespace ingrain {
namespace detail {

inline std::optional<stored_type> idx_type(unsigned char code) {
    switch (code) {
    case 0x08: return stored_type::u8;
    case 0x09: return stored_type::i8;
    case 0x0b: return stored_type::i16;
    case 0x0c: return stored_type::i32;
    case 0x0d: return stored_type::f32;
    case 0x0e: return stored_type::f64;
    default: return std::nullopt;
    }
}

inline result<stored_array> read_idx_header(input_file& file) {
    result<file_bytes> start = file.read(4);
    if (!start) return status(start);
    const file_bytes& magic = start.value();
    if (magic.size() < 4) return file.complaint("it has ", magic.size(), " bytes, too few for an IDX file");
    if (magic[0] != 0 || magic[1] != 0) return file.complaint("it is no IDX file: those start with two zero bytes");
    const std::size_t rank = magic[3];
    if (rank == 0) return file.complaint("it is no IDX file: its header gives no axes");
    const std::optional<stored_type> type = idx_type(magic[2]);
    if (!type) return file.complaint("it is no IDX file: its element type is ", magic[2], ", not 8, 9 or 11 to 14");

    result<file_bytes> extents = file.read(4 * rank);
    if (!extents) return status(extents);
    if (extents.value().size() < 4 * rank)
        return file.complaint("it is truncated: it ends inside its ", rank, " extents");
    stored_array found{{*type, std::endian::big}, extent_list(rank), 4 + 4 * rank};
    decode_as<std::uint32_t>(extents.value().data(), std::endian::big, std::span(found.shape));
    return found;
}

/// Up to the end, where zlib verifies the checksum, or until there is more than was `claimed`.
inline result<byte_store> unpack_rest(input_file& file, std::size_t claimed, std::size_t memory_limit) {
    byte_spool unpacked(file.path(), memory_limit);
    while (unpacked.size() <= claimed) {
        result<file_bytes> piece = file.read(input_file::chunk);
        if (!piece) return status(piece);
        if (piece.value().empty()) break;
        if (status kept = unpacked.append(piece.value()); !kept) return kept;
    }
    return unpacked.finish();
}

} // namespace detail

inline result<array_file> try_open_idx(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    detail::input_file file(path);
    result<detail::stored_array> header = detail::read_idx_header(file);
    if (!header) return status(header);
    detail::stored_array& stored = header.value();
    result<std::size_t> claimed = detail::check_body(path, stored);
    if (!claimed) return status(claimed);

    const bool in_place = !file.compressed() && detail::stored_file::open(path); // A pipe can be read only once.
    if (!in_place) stored.offset = 0;
    result<detail::byte_store> store = in_place ? detail::byte_store::open(path, memory_limit)
                                                : detail::unpack_rest(file, claimed.value(), memory_limit);
    if (!store) return status(store);
    if (auto whole = detail::check_body(path, stored, store.value().size() - stored.offset); !whole)
        return status(whole);
    return detail::array_in(path, std::move(store), stored);
}

inline array_file open_idx(const std::string& path, std::size_t memory_limit = default_memory_limit) {
    return try_open_idx(path, memory_limit).value();
}

/// A file's array in its own shape, converted to Value. A value that Value cannot hold is an error.
template <number Value> result<array<Value>> try_read_idx(const std::string& path) {
    return detail::read_all<Value>(try_open_idx(path, SIZE_MAX));
}

template <number Value> array<Value> read_idx(const std::string& path) { return try_read_idx<Value>(path).value(); }

} // namespace ingrain
