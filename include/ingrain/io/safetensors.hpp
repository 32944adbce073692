/// The safetensors format. Needs nlohmann/json.
///
/// A file is the length of its header in 64 bits; the header, a JSON object that gives each tensor's type, shape and
/// range of bytes, and under "__metadata__" any strings; and the tensors, row-major and with no gaps. Numbers are
/// little-endian.
#pragma once

#include <ingrain/io/bytes/json.hpp>
#include <ingrain/io/bytes/stored_numbers.hpp>

#include <map>

namespace ingrain {
namespace detail {

using string_map = std::map<std::string, std::string, std::less<>>;

inline constexpr std::uint64_t longest_safetensors_header = 100'000'000;

inline std::optional<number_format> safetensors_format(std::string_view type) {
    using enum stored_type;
    constexpr std::pair<std::string_view, stored_type> known[] = {
        {"BOOL", u8}, {"U8", u8},   {"I8", i8},   {"U16", u16},   {"I16", i16}, {"U32", u32}, {"I32", i32},
        {"U64", u64}, {"I64", i64}, {"F16", f16}, {"BF16", bf16}, {"F32", f32}, {"F64", f64}};
    for (const auto& [code, stored] : known)
        if (type == code) return number_format{stored};
    return std::nullopt;
}

inline std::optional<extent_list> json_extents(const nlohmann::json& list) {
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&nlohmann::json::is_number_unsigned)))
        return std::nullopt;
    return list.get<extent_list>();
}

} // namespace detail

/// An open file, whose tensors are read one at a time.
class safetensors_file {
public:
    struct entry {
        std::string type; ///< As the format spells it: "F32".
        std::vector<std::size_t> shape;
        std::uint64_t begin = 0; ///< Counted from the end of the header.
        std::uint64_t end = 0;
    };

    explicit safetensors_file(const std::string& path) : safetensors_file(try_open(path).value()) {}
    static result<safetensors_file> try_open(const std::string& path) {
        result<detail::stored_file> file = detail::stored_file::open(path);
        if (!file) return status(file);
        safetensors_file opened(std::move(file).value());
        if (status understood = opened.read_header(); !understood) return understood;
        return opened;
    }

    const std::string& path() const { return file_.path(); }
    const std::map<std::string, entry, std::less<>>& tensors() const { return tensors_; }
    const std::map<std::string, std::string, std::less<>>& metadata() const { return metadata_; }

    /// Where the header ends.
    std::uint64_t data_start() const { return start_; }

    /// One tensor, converted to Value. A value that Value cannot hold is an error.
    template <number Value> array<Value> read(std::string_view label) const { return try_read<Value>(label).value(); }
    template <number Value> result<array<Value>> try_read(std::string_view label) const {
        const auto shown = detail::printable_name(label);
        const auto found = tensors_.find(label);
        if (found == tensors_.end()) return file_.complaint("it has no tensor '", shown, "'");
        const entry& tensor = found->second;
        const auto format = detail::safetensors_format(tensor.type);
        if (!format)
            return file_.complaint("'", shown, "' is of type ", detail::printable_name(tensor.type),
                                   "; save it as F32");
        result<detail::file_bytes> stored = file_.read(start_ + tensor.begin, tensor.end - tensor.begin);
        if (!stored) return status(stored);
        auto values = array<Value>::from_shape(tensor.shape);
        if (detail::decode_numbers(stored.value().data(), *format, std::span(values.data(), values.size())) <
            values.size())
            return file_.complaint("'", shown, "' has a value that does not fit the type it is read into");
        return values;
    }

private:
    explicit safetensors_file(detail::stored_file file) : file_(std::move(file)) {}

    status read_header() {
        result<detail::file_bytes> first = file_.read(0, 9);
        if (!first) return first;
        if (first.value()[8] != '{')
            return file_.complaint("it is no safetensors file",
                                   detail::as_text(first.value()).starts_with("PK")
                                       ? " but a zip archive; use safetensors.torch.save_file in place of torch.save"
                                       : "");
        const auto length = detail::load_number<std::uint64_t>(first.value().data(), std::endian::little);
        if (length > detail::longest_safetensors_header)
            return file_.complaint("its header claims ", length, " bytes; the limit is ",
                                   detail::longest_safetensors_header);
        result<detail::file_bytes> source = file_.read(8, length);
        if (!source) return source;
        start_ = 8 + length;
        const nlohmann::json header = detail::parse_shallow_json(detail::as_text(source.value()));
        if (!header.is_object()) return file_.complaint("its header is not valid JSON, or is nested too deeply");
        for (const auto& item : header.items())
            if (status added =
                    item.key() == "__metadata__" ? add_metadata(item.value()) : add_tensor(item.key(), item.value());
                !added)
                return added;
        return check_ranges();
    }

    status add_metadata(const nlohmann::json& strings) {
        for (const auto& item : strings.items()) {
            if (!item.value().is_string()) return file_.complaint("its metadata holds something that is not a string");
            metadata_[item.key()] = item.value().get<std::string>();
        }
        return {};
    }

    status add_tensor(const std::string& label, const nlohmann::json& about) {
        const nlohmann::json& type = detail::json_member(about, "dtype");
        const auto shape = detail::json_extents(detail::json_member(about, "shape"));
        const auto range = detail::json_extents(detail::json_member(about, "data_offsets"));
        if (!type.is_string() || !shape || !range || range->size() != 2 || range->front() > range->back())
            return file_.complaint("'", detail::printable_name(label), "' lacks a sound dtype, shape or data_offsets");
        const entry& added = tensors_[label] = {type.get<std::string>(), *shape, range->front(), range->back()};
        // A tensor of an unknown type matters only if it is read.
        if (const auto format = detail::safetensors_format(added.type);
            format && detail::checked_size(added.shape, format->bytes()) != added.end - added.begin)
            return file_.complaint("'", detail::printable_name(label), "' is ", added.type, " ",
                                   detail::describe_list(added.shape), " but has ", added.end - added.begin, " bytes");
        return {};
    }

    status check_ranges() const {
        std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
        for (const auto& [label, tensor] : tensors_) ranges.emplace_back(tensor.begin, tensor.end);
        std::ranges::sort(ranges);
        std::uint64_t covered = 0;
        for (const auto& [begin, end] : ranges)
            if (begin != std::exchange(covered, end))
                return file_.complaint("its tensors overlap or leave a gap at byte ", begin);
        const std::uint64_t present = file_.size() - start_;
        if (present < covered)
            return file_.complaint("it is truncated: its tensors take ", covered, " bytes and it has ", present);
        if (present > covered) return file_.complaint("it goes on after the ", covered, " bytes that its tensors take");
        return {};
    }

    detail::stored_file file_;
    std::uint64_t start_ = 0;
    std::map<std::string, entry, std::less<>> tensors_;
    detail::string_map metadata_;
};

} // namespace ingrain
