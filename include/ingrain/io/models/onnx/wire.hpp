/// Protocol Buffers' wire format, on protozero. That library throws, so everything in this folder needs exceptions.
#pragma once

#include <ingrain/io/models/import/dims.hpp>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <bit>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace ingrain::detail::onnx {

using importing::in_quotes;
using importing::refuse;
using importing::require;
using integers = importing::dims;

/// One field of a message. Asking for another kind of value than it holds is an error.
struct field {
    using wire = protozero::pbf_wire_type;

    std::uint32_t tag = 0;
    wire type = wire::varint;
    std::uint64_t bits = 0;
    std::string_view payload;
    std::string_view whole; ///< With its tag and length.

    std::int64_t integer() const { return static_cast<std::int64_t>(expect(wire::varint).bits); }
    std::string_view bytes() const { return expect(wire::length_delimited).payload; }

    /// A repeated number comes one to a field, or many packed into one.
    template <std::invocable<std::uint64_t> Visit> void for_each_number(wire each, const Visit& visit) const {
        if (type != wire::length_delimited) return visit(expect(each).bits);
        const std::size_t width = each == wire::fixed32 ? 4 : 8;
        for (const char *next = payload.data(), *const end = next + payload.size(); next != end;) {
            if (each == wire::varint) {
                visit(protozero::decode_varint(&next, end));
                continue;
            }
            require(static_cast<std::size_t>(end - next) >= width, "it is corrupt: a list ends inside a number");
            visit(little_endian({next, width}));
            next += width;
        }
    }

    static std::uint64_t little_endian(std::string_view bytes) {
        std::uint64_t value = 0;
        for (std::size_t at = bytes.size(); at-- > 0;) value = value << 8U | static_cast<unsigned char>(bytes[at]);
        return value;
    }

private:
    const field& expect(wire wanted) const {
        require(type == wanted, "it is corrupt, or no ONNX file: field ", tag, " holds the wrong kind of value");
        return *this;
    }
};

inline void append_bits(std::string& bytes, std::uint64_t value, std::size_t width) {
    for (; width > 0; --width, value >>= 8U) bytes.push_back(static_cast<char>(value & 0xffU));
}

/// A packed list of exactly this length, if the numbers fit. A varint may go on with zeros for up to ten bytes.
inline std::optional<std::string> varints_of_length(const integers& numbers, std::size_t length) {
    std::size_t needed = 0;
    for (const std::int64_t each : numbers)
        needed += static_cast<std::size_t>(protozero::length_of_varint(static_cast<std::uint64_t>(each)));
    if (needed > length) return {};
    std::string bytes;
    for (const std::int64_t each : numbers) {
        const std::size_t limit = bytes.size() + protozero::max_varint_length;
        protozero::add_varint_to_buffer(&bytes, static_cast<std::uint64_t>(each));
        for (; needed < length && bytes.size() < limit; ++needed) {
            bytes.back() |= '\x80';
            bytes.push_back('\0');
        }
    }
    return bytes;
}

template <std::invocable<const field&> Visit> void for_each_field(std::string_view encoded, const Visit& visit) {
    protozero::pbf_reader reader(encoded.data(), encoded.size());
    try {
        for (const char* start = encoded.data(); reader.next(); start = reader.data().data()) {
            field found{reader.tag(), reader.wire_type(), 0, {}, {}};
            switch (found.type) {
            case field::wire::varint: found.bits = reader.get_uint64(); break;
            case field::wire::fixed32: found.bits = reader.get_fixed32(); break;
            case field::wire::fixed64: found.bits = reader.get_fixed64(); break;
            default:
                const protozero::data_view inside = reader.get_view();
                found.payload = {inside.data(), inside.size()};
            }
            found.whole = {start, reader.data().data()};
            visit(found);
        }
    } catch (const protozero::end_of_buffer_exception&) {
        refuse("it is truncated, or no ONNX file: a field runs past the end");
    } catch (const protozero::exception&) {
        refuse("it is corrupt, or no ONNX file: it holds something that is no Protocol Buffers field");
    }
}

/// Appends fields to a message.
class encoder {
public:
    encoder& integer(std::uint32_t tag, std::int64_t value) {
        protozero::pbf_writer(bytes_).add_int64(tag, value);
        return *this;
    }
    encoder& real(std::uint32_t tag, float value) {
        protozero::pbf_writer(bytes_).add_float(tag, value);
        return *this;
    }
    /// Text, data or a message.
    encoder& bytes(std::uint32_t tag, std::string_view value) {
        require(std::cmp_less(bytes_.size() + value.size(), importing::most_file_bytes),
                "it would be larger than ONNX's limit of 2 GiB");
        protozero::pbf_writer(bytes_).add_bytes(tag, value.data(), value.size());
        return *this;
    }
    /// Fields that are encoded already.
    encoder& fields(std::string_view encoded) {
        bytes_ += encoded;
        return *this;
    }

    std::string take() { return std::exchange(bytes_, {}); }

private:
    std::string bytes_;
};

} // namespace ingrain::detail::onnx
