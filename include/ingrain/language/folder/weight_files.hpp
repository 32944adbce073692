/// The safetensors files of a model's folder, mapped.
#pragma once

#include <ingrain/base/weight_type.hpp>
#include <ingrain/io/bytes/file_content.hpp>
#include <ingrain/language/folder/json_fields.hpp>

#include <set>

namespace ingrain {

/// One weight as it lies in memory.
struct stored_tensor {
    std::optional<weight_type> type; ///< Nothing if it is none of those.
    std::vector<std::size_t> shape;
    std::span<const std::byte> bytes;
};

using stored_tensors = std::map<std::string, stored_tensor, std::less<>>;

namespace detail {

inline constexpr const char *whole_weights = "model.safetensors", *weight_index = "model.safetensors.index.json";

struct weight_file {
    std::string name; ///< Within the folder.
    file_content content;
};

/// As in transformers, a whole file comes before shards.
inline result<std::set<std::string>> weight_files_in(const std::string& folder) {
    if (is_present(inside(folder, whole_weights))) return std::set<std::string>{whole_weights};
    const std::string path = inside(folder, weight_index);
    if (!is_present(path))
        return file_complaint(
            folder, "it has no ", whole_weights,
            is_present(inside(folder, "pytorch_model.bin")) ? "; save pytorch_model.bin again as safetensors" : "");
    result<nlohmann::json> index = read_json_object(path);
    if (!index) return status(index);
    std::set<std::string> names;
    for (const nlohmann::json& each : json_member(index.value(), "weight_map")) {
        const std::string file = each.is_string() ? each.get<std::string>() : "";
        if (!file.ends_with(".safetensors") || file.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
            return file_complaint(path, "it names '", printable_name(file),
                                  "', which is no .safetensors file of this folder");
        names.insert(file);
    }
    if (names.empty()) return file_complaint(path, "it has no weight_map");
    return names;
}

/// Adds the file's tensors, which are views of what it returns.
inline result<weight_file> map_weights(const std::string& folder, const std::string& file, stored_tensors& tensors) {
    const std::string path = inside(folder, file);
    if constexpr (std::endian::native != std::endian::little)
        return file_complaint(path, "its weights are read in place, which needs a little-endian processor");
    result<file_content> content = file_content::open(path, UINT64_MAX);
    if (!content) return status(content);
    const std::span<const std::byte> all = std::as_bytes(content.value().bytes());
    if (as_text(content.value().bytes()).starts_with("version https://git-lfs"))
        return file_complaint(path, "it is a Git LFS pointer; fetch the weights with git lfs pull");
    result<safetensors_file> header = safetensors_file::try_open(path);
    if (!header) return status(header);
    for (const auto& [label, each] : header.value().tensors()) {
        const std::uint64_t start = header.value().data_start();
        if (start + each.end > all.size()) return file_complaint(path, "it changed while it was being read");
        stored_tensor made{
            std::nullopt, each.shape,
            all.subspan(static_cast<std::size_t>(start + each.begin), static_cast<std::size_t>(each.end - each.begin))};
        if (each.type == "F32") made.type = weight_type::float32;
        if (each.type == "BF16") made.type = weight_type::bfloat16;
        if (each.type == "F16") made.type = weight_type::float16;
        if (!tensors.emplace(label, std::move(made)).second)
            return file_complaint(path, "another shard has '", printable_name(label), "' too");
    }
    return weight_file{file, std::move(content).value()};
}

} // namespace detail
} // namespace ingrain
