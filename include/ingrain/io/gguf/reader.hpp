/// Reads a GGUF file of version 2 or 3. Its metadata and its tensors stay where they lie.
///
///   "GGUF", version, count of tensors, count of entries
///   entries: key, kind, value
///   tensors: name, rank, extents from the innermost, type, offset
///   padding to general.alignment, and the data that the offsets count from
#pragma once

#include <ingrain/io/bytes/file_content.hpp>
#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/gguf/tensor_types.hpp>
#include <ingrain/io/gguf/values.hpp>

#include <filesystem>
#include <map>

namespace ingrain {

/// Whether a path stands for a GGUF file: by its name, which a file that is still to be written has, or by its first
/// bytes. No folder does.
inline bool is_gguf(const std::string& path) {
    std::error_code unknown;
    if (std::filesystem::is_directory(path, unknown)) return false;
    if (detail::lower_case(path).ends_with(".gguf")) return true;
    if (!std::filesystem::is_regular_file(path, unknown)) return false;
    result<detail::stored_file> file = detail::stored_file::open(path);
    std::array<unsigned char, 4> start{};
    return file && file.value().read_into(0, start) && detail::as_text(start) == "GGUF";
}

namespace detail::gguf {

inline constexpr std::size_t usual_alignment = 32;

struct tensor_entry {
    std::string_view name;
    tensor_type type;
    extent_list shape{}; ///< In row-major order.
    std::uint64_t offset = 0;
    std::span<const std::byte> bytes{}; ///< Empty if the type is not supported.
};

/// Its views last as long as a copy of `content()` does.
class file {
public:
    static result<file> open(const std::string& path) {
        result<file_content> content = file_content::open(path, UINT64_MAX);
        if (!content) return status(content);
        file made(path, std::move(content).value());
        if (status sound = made.parse(); !sound) return sound;
        return made;
    }

    const std::string& path() const { return path_; }
    const file_content& content() const { return content_; }
    const std::map<std::string_view, value>& metadata() const { return metadata_; }
    /// In the order of their data.
    const std::vector<tensor_entry>& tensors() const { return tensors_; }

    /// Null if there is none.
    const value* find(std::string_view key) const {
        const auto found = metadata_.find(key);
        return found == metadata_.end() ? nullptr : &found->second;
    }

    /// The entries whose keys begin so, as a JSON object under their whole keys.
    nlohmann::json settings(std::string_view prefix = {}) const {
        nlohmann::json all = nlohmann::json::object();
        for (const auto& [key, each] : metadata_)
            if (key.starts_with(prefix)) all[std::string(key)] = each.as_json();
        return all;
    }

    /// Fails on the first tensor whose values cannot be read.
    status check_types() const {
        if constexpr (std::endian::native != std::endian::little)
            return complaint("its weights are read in place, which needs a little-endian processor");
        for (const tensor_entry& each : tensors_)
            if (!each.type.stored)
                return complaint("'", printable_name(each.name), "' is stored as ", unsupported(each.type));
        return {};
    }

    template <text_part... Parts> status complaint(const Parts&... cause) const {
        return file_complaint(path_, cause...);
    }

private:
    /// Far beyond any model's, and small enough that a wrong count is refused at once.
    static constexpr std::uint64_t most_entries = 1 << 16, most_elements = 1 << 24, longest_name = 1 << 10;
    static constexpr int deepest_list = 8;

    file(std::string path, file_content content) : path_(std::move(path)), content_(std::move(content)) {}

    status cut_short(std::string_view part) const {
        return complaint("it is cut short or corrupt: its ", content_.bytes().size(), " bytes end within ", part);
    }

    status parse() {
        cursor in(content_.bytes());
        if (as_text(in.rest()).starts_with("version https://git-lfs"))
            return complaint("it is a Git LFS pointer; fetch the weights with git lfs pull");
        if (as_text(in.take(4)) != "GGUF")
            return complaint(content_.bytes().empty() ? "it is empty" : "it is no GGUF file");
        const auto version = in.next<std::uint32_t>();
        const auto tensors = in.next<std::uint64_t>(), entries = in.next<std::uint64_t>();
        if (in.ran_out()) return cut_short("its header");
        if (version == 2U << 24U || version == 3U << 24U)
            return complaint("it is a big-endian GGUF file, which is not supported");
        if (version != 2 && version != 3)
            return complaint("it is of GGUF's version ", version, ", which is not supported; 2 and 3 are");
        if (std::max(tensors, entries) > most_entries)
            return complaint("it is corrupt: it claims ", tensors, " tensors and ", entries, " entries of metadata");
        while (metadata_.size() < entries)
            if (status read = read_entry(in); !read) return read;
        while (tensors_.size() < tensors)
            if (status read = read_tensor(in); !read) return read;
        return place_tensors(in.since(content_.bytes()).size());
    }

    status read_entry(cursor& in) {
        const byte_view start = in.rest();
        const std::string_view key = in.string();
        const auto type = in.next<std::uint32_t>();
        if (in.ran_out()) return cut_short("its metadata");
        if (key.size() > longest_name) return complaint("it is corrupt: a key has ", key.size(), " bytes");
        value made;
        if (status read = read_value(in, key, type, 0, made); !read) return read;
        made.entry = in.since(start);
        if (!metadata_.emplace(key, made).second) return complaint("it has the key '", printable_name(key), "' twice");
        return {};
    }

    status read_value(cursor& in, std::string_view key, std::uint32_t type, int depth, value& made) const {
        constexpr auto list = static_cast<std::uint32_t>(kind::list);
        std::uint64_t count = 1;
        if (made.is_list = type == list; made.is_list) {
            type = in.next<std::uint32_t>();
            count = in.next<std::uint64_t>();
        }
        if (type > static_cast<std::uint32_t>(kind::f64))
            return complaint("it is corrupt: '", printable_name(key), "' is of the unknown kind ", type);
        if (count > most_elements || depth > deepest_list)
            return complaint("it is corrupt: '", printable_name(key), "' claims a list of ", count,
                             depth > deepest_list ? " that is nested too deeply" : "");
        made.type = static_cast<kind>(type);
        made.count = static_cast<std::size_t>(count);
        const byte_view start = in.rest();
        if (made.type != kind::string && made.type != kind::list)
            in.take(std::exchange(count, 0) * least_bytes(made.type));
        for (value inner; count > 0 && !in.ran_out(); --count)
            if (made.type == kind::string)
                in.string();
            else if (status read = read_value(in, key, list, depth + 1, inner); !read)
                return read;
        if (in.ran_out()) return cut_short(text<96>{"'", printable_name(key), "'"});
        made.elements = in.since(start);
        return {};
    }

    status read_tensor(cursor& in) {
        const std::string_view label = in.string();
        const auto rank = in.next<std::uint32_t>();
        if (label.size() > longest_name || rank > 4)
            return complaint("it is corrupt: its tensor '", printable_name(label), "' has ", rank,
                             " axes and a name of ", label.size(), " bytes");
        extent_list shape(rank);
        for (std::size_t& extent : shape)
            extent = static_cast<std::size_t>(std::min<std::uint64_t>(in.next<std::uint64_t>(), SIZE_MAX));
        std::ranges::reverse(shape);
        const tensor_type type = type_numbered(in.next<std::uint32_t>());
        tensors_.push_back({label, type, std::move(shape), in.next<std::uint64_t>()});
        return in.ran_out() ? cut_short("its list of tensors") : status{};
    }

    status place_tensors(std::size_t header_bytes) {
        const value* const given = find("general.alignment");
        const nlohmann::json wanted = given != nullptr ? given->as_json() : nlohmann::json(usual_alignment);
        const std::uint64_t alignment = wanted.is_number_unsigned() ? wanted.get<std::uint64_t>() : 0;
        if (!std::has_single_bit(alignment) || alignment > UINT32_MAX)
            return complaint("it is corrupt: 'general.alignment' is no power of 2");
        const std::span<const std::byte> all = std::as_bytes(content_.bytes());
        const std::uint64_t start = (header_bytes + alignment - 1) / alignment * alignment;
        const auto data = all.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(start, all.size())));

        std::ranges::sort(tensors_, {}, &tensor_entry::name);
        if (const auto twin = std::ranges::adjacent_find(tensors_, {}, &tensor_entry::name); twin != tensors_.end())
            return complaint("it has the tensor '", printable_name(twin->name), "' twice");
        std::ranges::sort(tensors_, {}, [](const tensor_entry& each) { return std::pair(each.offset, each.name); });
        std::uint64_t end = 0;
        for (tensor_entry& each : tensors_) {
            const auto corrupt = [&](const auto&... cause) {
                return complaint("it is corrupt: '", printable_name(each.name), "' ", cause...);
            };
            if (!checked_size(each.shape, sizeof(float)))
                return corrupt("claims the shape ", describe_list(each.shape));
            if (each.offset % alignment != 0) return corrupt("is not aligned to ", alignment, " bytes");
            if (each.offset < end) return corrupt("overlaps the tensor before it");
            std::size_t size = 0;
            if (const std::optional<weight_type> type = each.type.stored) {
                const auto row = static_cast<isize>(each.shape.empty() ? 1 : each.shape.back());
                if (row % block_size_of(*type) != 0)
                    return corrupt("has rows of ", row, ", which are not whole blocks of ", each.type.name);
                size =
                    static_cast<std::size_t>(bytes_of(*type, static_cast<isize>(checked_size(each.shape).value_or(0))));
            }
            if (each.offset > data.size() || size > data.size() - each.offset)
                return cut_short(text<128>{"or before the tensor '", printable_name(each.name), "'"});
            each.bytes = data.subspan(static_cast<std::size_t>(each.offset), size);
            end = each.offset + size;
        }
        return {};
    }

    std::string path_;
    file_content content_;
    std::map<std::string_view, value> metadata_;
    std::vector<tensor_entry> tensors_;
};

} // namespace detail::gguf
} // namespace ingrain
