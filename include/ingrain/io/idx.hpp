/// IDX files, the format of MNIST and its relatives, gzipped or not. Link with zlib.
///
/// A file is two zero bytes, a byte for the element type, a byte for the rank, the extents in 32 bits each, and the
/// elements in row-major order. Everything is big-endian.
#pragma once

#include <ingrain/base/xtensor.hpp>
#include <ingrain/io/input_file.hpp>

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace ingrain {
namespace detail {

template <number Stored> Stored from_big_endian(const unsigned char* first) {
    std::array<unsigned char, sizeof(Stored)> bytes{};
    for (std::size_t at = 0; at < bytes.size(); ++at)
        bytes[std::endian::native == std::endian::big ? at : bytes.size() - 1 - at] = first[at];
    return std::bit_cast<Stored>(bytes);
}

/// Whether a Value holds it: exactly if that is an integer, and otherwise without overflow.
template <number Value> bool holds(double value) {
    using limits = std::numeric_limits<Value>;
    if constexpr (std::floating_point<Value>)
        return !std::isfinite(value) || std::abs(value) <= limits::max();
    else
        return value >= static_cast<double>(limits::min()) && value < static_cast<double>(limits::max()) + 1 &&
               value == std::trunc(value);
}

/// Reads what follows the first four bytes.
template <number Stored, number Value> result<array<Value>> read_idx_body(input_file& file, std::size_t rank) {
    result<std::vector<unsigned char>> header = file.read(4 * rank);
    if (!header) return status(header);
    if (header.value().size() < 4 * rank)
        return file.complaint("it is truncated: it ends inside its ", rank, " extents");

    std::vector<std::size_t> extents;
    text<96> described;
    std::size_t bytes = sizeof(Stored);
    bool too_large = false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const std::size_t extent = extents.emplace_back(from_big_endian<std::uint32_t>(&header.value()[4 * axis]));
        described.append(axis > 0 ? ", " : "", extent);
        too_large = too_large || (extent > 0 && bytes > std::size_t{std::numeric_limits<isize>::max()} / extent);
        bytes *= extent;
    }
    if (too_large) return file.complaint("its header claims [", described, "], which is more than memory can address");

    // Asking for one byte more finds the end, where zlib verifies the checksum.
    result<std::vector<unsigned char>> body = file.read(bytes + 1);
    if (!body) return status(body);
    const std::vector<unsigned char>& stored = body.value();
    if (stored.size() < bytes)
        return file.complaint("it is truncated: [", described, "] takes ", bytes, " bytes and it has ", stored.size());
    if (stored.size() > bytes)
        return file.complaint("it goes on after the ", bytes, " bytes that [", described, "] takes");

    auto values = array<Value>::from_shape(extents);
    for (std::size_t at = 0; at < values.size(); ++at) {
        const auto value = from_big_endian<Stored>(&stored[at * sizeof(Stored)]);
        if (!std::same_as<Stored, Value> && !holds<Value>(static_cast<double>(value)))
            return file.complaint("the value at position ", at, " does not fit the type asked for; read it as double");
        values.data()[at] = static_cast<Value>(value);
    }
    return values;
}

} // namespace detail

/// A file's array in its own shape, converted to Value. A value that Value cannot hold is an error.
template <number Value> result<array<Value>> try_read_idx(const std::string& path) {
    detail::input_file file(path);
    result<std::vector<unsigned char>> start = file.read(4);
    if (!start) return status(start);
    const std::vector<unsigned char>& magic = start.value();
    if (magic.size() < 4) return file.complaint("it has ", magic.size(), " bytes, too few for an IDX file");
    if (magic[0] != 0 || magic[1] != 0) return file.complaint("it is no IDX file: those start with two zero bytes");
    const std::size_t rank = magic[3];
    if (rank == 0) return file.complaint("it is no IDX file: its header gives no axes");
    switch (magic[2]) {
    case 0x08: return detail::read_idx_body<std::uint8_t, Value>(file, rank);
    case 0x09: return detail::read_idx_body<std::int8_t, Value>(file, rank);
    case 0x0b: return detail::read_idx_body<std::int16_t, Value>(file, rank);
    case 0x0c: return detail::read_idx_body<std::int32_t, Value>(file, rank);
    case 0x0d: return detail::read_idx_body<float, Value>(file, rank);
    case 0x0e: return detail::read_idx_body<double, Value>(file, rank);
    default: return file.complaint("it is no IDX file: its element type is ", magic[2], ", not 8, 9 or 11 to 14");
    }
}

template <number Value> array<Value> read_idx(const std::string& path) { return try_read_idx<Value>(path).value(); }

} // namespace ingrain
