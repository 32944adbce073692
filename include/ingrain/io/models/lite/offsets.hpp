/// What a file finds by its distance from the start, and must be told when bytes are put in front of it: data after
/// the FlatBuffer, and a zip archive that was appended, as TFLite's metadata has one.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/models/lite/schema.hpp>

#include <map>

namespace ingrain::detail::lite {

/// Widths in bytes, by position.
using offset_fields = std::map<std::size_t, std::size_t>;

/// Of a file's little-endian numbers. Beyond its end they are 0.
inline std::uint64_t number_at(byte_span file, std::uint64_t position, std::size_t width) {
    if (position > file.size() || width > file.size() - position) return 0;
    std::uint64_t number = 0;
    while (width-- > 0) number = number << 8U | file[static_cast<std::size_t>(position) + width];
    return number;
}

/// The records of PKWARE's APPNOTE: their signatures, their lengths without names and comments, and their fields.
namespace zip {

struct end {
    enum : std::uint32_t { signature = 0x06054b50, length = 22, size = 12, offset = 16, comment = 20 };
};
struct local {
    enum : std::uint32_t { signature = 0x04034b50, length = 30, name = 26, extra = 28 };
};
struct locator64 {
    enum : std::uint32_t { signature = 0x07064b50, length = 20, offset = 8 };
};
struct end64 {
    enum : std::uint32_t { signature = 0x06064b50, size = 40, offset = 48 };
};
struct entry {
    enum : std::uint32_t {
        signature = 0x02014b50,
        length = 46,
        method = 10,
        packed = 20,
        unpacked = 24,
        name = 28,
        extra = 30,
        comment = 32,
        offset = 42
    };
};
/// In a field of four bytes: the number is in the zip64 record, or in the entry's extra field with the tag 1.
inline constexpr std::uint64_t elsewhere = 0xffffffff;

/// Adds the offset of each entry's local header.
inline void add_entries(byte_span file, std::size_t first, std::size_t last, offset_fields& fields) {
    const auto length_at = [file](std::size_t position) {
        return static_cast<std::size_t>(number_at(file, position, 2));
    };
    for (std::size_t start = first; start + entry::length <= last && number_at(file, start, 4) == entry::signature;) {
        const auto is_wide = [&](std::size_t field) { return number_at(file, start + field, 4) == elsewhere; };
        std::size_t extra = start + entry::length + length_at(start + entry::name);
        const std::size_t comment = extra + length_at(start + entry::extra);
        while (extra < comment && length_at(extra) != 1) extra += 4 + length_at(extra + 2);
        const std::size_t wide = extra + 4 + (is_wide(entry::unpacked) ? 8 : 0) + (is_wide(entry::packed) ? 8 : 0);
        if (!is_wide(entry::offset))
            fields[start + entry::offset] = 4;
        else if (wide + 8 <= std::min(comment, last))
            fields[wide] = 8;
        start = comment + length_at(start + entry::comment);
    }
}

/// Those of the archive that ends at `position`, if its offsets count from the start of the file. One that was
/// appended with `cat` counts from its own start, and needs no change.
inline offset_fields offsets_before(byte_span file, std::size_t position) {
    offset_fields fields;
    std::uint64_t last = position, size = number_at(file, position + end::size, 4),
                  first = number_at(file, position + end::offset, 4);
    if (first != elsewhere) fields[position + end::offset] = 4;
    if (const std::size_t locator = position - locator64::length; number_at(file, locator, 4) == locator64::signature) {
        last = number_at(file, locator + locator64::offset, 8);
        if (last > locator || number_at(file, last, 4) != end64::signature || last + end64::offset + 8 > locator)
            return {};
        size = number_at(file, last + end64::size, 8);
        first = number_at(file, last + end64::offset, 8);
        fields[locator + locator64::offset] = fields[static_cast<std::size_t>(last) + end64::offset] = 8;
    }
    if (first > last || last - first != size) return {};
    add_entries(file, static_cast<std::size_t>(first), static_cast<std::size_t>(last), fields);
    return fields;
}

inline offset_fields offsets(byte_span file) {
    constexpr std::size_t longest_comment = 0xffff;
    for (std::size_t tail = end::length; tail <= std::min(file.size(), end::length + longest_comment); ++tail)
        if (number_at(file, file.size() - tail, 4) == end::signature)
            if (offset_fields fields = offsets_before(file, file.size() - tail); !fields.empty()) return fields;
    return {};
}

} // namespace zip

/// `file` is `old` with new tables in front of it. An offset of 0 or 1 in a table means that there is none.
inline void move_offsets(std::span<unsigned char> file, byte_span old) {
    const std::size_t shift = file.size() - old.size();
    offset_fields fields;
    for (const auto& [position, width] : zip::offsets(old)) fields[position + shift] = width;
    const auto add = [&fields](const table& owner, int field) {
        if (owner.number<std::uint64_t>(field) > 1) fields[owner.place_of(field)] = 8;
    };
    const table root = table::root(file);
    for (const table& each : root.items(slot::model::buffers)) add(each, slot::buffer::offset);
    for (const table& graph : root.items(slot::model::subgraphs))
        for (const table& each : graph.items(slot::subgraph::operators)) add(each, slot::node::large_options_offset);

    for (const auto& [position, width] : fields) {
        const std::uint64_t moved = number_at(file, position, width) + shift;
        for (std::size_t byte = 0; byte < width; ++byte)
            file[position + byte] = static_cast<unsigned char>(moved >> (8 * byte));
    }
}

} // namespace ingrain::detail::lite
