/// The zip archive at the end of a .tflite file, which holds the files that its metadata names.
#pragma once

#include <ingrain/io/models/lite/offsets.hpp>

#include <set>

namespace ingrain::detail::lite::zip {

inline std::uint32_t crc32_of(std::string_view bytes) {
    constexpr std::uint32_t polynomial = 0xedb88320;
    std::uint32_t sum = 0xffffffff;
    for (const char each : bytes) {
        sum ^= static_cast<unsigned char>(each);
        for (int bit = 0; bit < 8; ++bit) sum = sum >> 1U ^ ((sum & 1U) != 0 ? polynomial : 0);
    }
    return ~sum;
}

class archive {
public:
    /// It is looked for after `first`. Where there is none, or a damaged one, it is empty and starts at the end.
    archive(byte_span file, std::size_t first) : file_(file), start_(file.size()) {
        constexpr std::size_t longest_comment = 0xffff;
        for (std::size_t tail = end::length; tail <= std::min(file.size() - first, end::length + longest_comment);
             ++tail)
            if (number(file.size() - tail, 4) == end::signature && read(first, file.size() - tail)) return;
    }

    std::size_t start() const { return start_; }
    /// Whether it is in the zip64 form, whose members are not listed here.
    bool is_wide() const { return wide_; }

    bool has(std::string_view name) const { return std::ranges::count(members_, name, &member::name) > 0; }

    /// Empty unless it is there and stored as it is, which TFLite's own readers need too.
    std::string_view content_of(std::string_view name) const {
        const auto found = std::ranges::find(members_, name, &member::name);
        return found == members_.end() ? std::string_view{} : found->content;
    }

    /// The archive without some members and with a new one, if that has a name, to be written at `position`.
    std::string changed(std::size_t position, const std::set<std::string_view>& removed, std::string_view name,
                        std::string_view content) const {
        std::string files, directory;
        std::uint64_t count = 0;
        for (const member& each : members_) {
            if (removed.contains(each.name)) continue;
            directory.append(each.listing.substr(0, entry::offset)).append(spelt({{position + files.size(), 4}}));
            directory += each.listing.substr(entry::length);
            files += each.record;
            ++count;
        }
        if (!name.empty()) {
            constexpr std::uint64_t version = 20, first_of_1980 = 0x21;
            // From the version that is needed to the length of the extra field.
            const std::string common = spelt({{version, 2},
                                              {0, 6},
                                              {first_of_1980, 2},
                                              {crc32_of(content), 4},
                                              {content.size(), 4},
                                              {content.size(), 4},
                                              {name.size(), 2},
                                              {0, 2}});
            directory += spelt({{entry::signature, 4}, {version, 2}}) + common;
            directory.append(spelt({{0, 6}, {0, 4}, {position + files.size(), 4}})).append(name);
            files.append(spelt({{local::signature, 4}})).append(common).append(name).append(content);
            ++count;
        }
        if (count == 0) return {};
        require(count < 0xffff, "its archive would have ", count, " files");
        return files + directory +
               spelt({{end::signature, 4},
                      {0, 4},
                      {count, 2},
                      {count, 2},
                      {directory.size(), 4},
                      {position + files.size(), 4},
                      {comment_.size(), 2}})
                   .append(comment_);
    }

private:
    struct member {
        std::string_view name, listing; ///< In the directory.
        std::string_view record;        ///< From its local header to the next.
        std::string_view content;
    };

    /// Little-endian numbers, each of so many bytes.
    static std::string spelt(std::initializer_list<std::pair<std::uint64_t, int>> numbers) {
        std::string bytes;
        for (auto [value, width] : numbers)
            for (; width > 0; --width, value >>= 8U) bytes += static_cast<char>(value & 0xffU);
        return bytes;
    }

    std::size_t number(std::size_t position, std::size_t width) const {
        return static_cast<std::size_t>(number_at(file_, position, width));
    }

    /// Offsets may count from the start of the file or from that of the archive.
    bool read(std::size_t first, std::size_t last) {
        if (last >= locator64::length && number(last - locator64::length, 4) == locator64::signature)
            return wide_ = true;
        const std::string_view all = as_text(file_);
        const std::size_t size = number(last + end::size, 4), offset = number(last + end::offset, 4);
        if (size > last - first || offset > last - size) return false;
        const std::size_t directory = last - size, base = directory - offset;
        std::map<std::size_t, std::string_view> listings; // By the position of their local headers.
        for (std::size_t next = directory, length = 0; next < last; next += length) {
            length = entry::length + number(next + entry::name, 2) + number(next + entry::extra, 2) +
                     number(next + entry::comment, 2);
            const std::size_t header = base + number(next + entry::offset, 4);
            if (number(next, 4) != entry::signature || length > last - next || header < first || header >= directory ||
                !listings.emplace(header, all.substr(next, length)).second)
                return false;
        }
        std::vector<member> found;
        for (auto each = listings.begin(); each != listings.end();) {
            const auto [header, listing] = *each++;
            const std::size_t listed = at(listing.data() - all.data()), packed = number(listed + entry::packed, 4),
                              lead = local::length + number(header + local::name, 2) + number(header + local::extra, 2);
            const std::string_view record =
                all.substr(header, (each == listings.end() ? directory : each->first) - header);
            if (number(header, 4) != local::signature || lead > record.size() || packed > record.size() - lead)
                return false;
            found.push_back({listing.substr(entry::length, number(listed + entry::name, 2)), listing, record,
                             record.substr(lead, number(listed + entry::method, 2) == 0 ? packed : 0)});
        }
        members_ = std::move(found);
        start_ = listings.empty() ? directory : listings.begin()->first;
        comment_ = all.substr(last + end::length, number(last + end::comment, 2));
        return true;
    }

    byte_span file_;
    std::size_t start_;
    bool wide_ = false;
    std::vector<member> members_;
    std::string_view comment_;
};

} // namespace ingrain::detail::lite::zip
