/// The GGUF file that an adapter or a merged model is written to.
#pragma once

#include <ingrain/io/gguf/reader.hpp>
#include <ingrain/language/folder/export_folder.hpp>

namespace ingrain::detail::gguf {

/// Returns its path. Only an empty file or one of the same general.type, "adapter" or "model", may be in its place.
/// It changes nothing.
inline result<std::vector<std::string>> check_export_file(const std::string& path, const std::string& type) {
    std::error_code unknown;
    const std::vector<std::string> paths{path};
    if (status usable = check_folder_to_be(std::filesystem::absolute(path, unknown).parent_path()); !usable)
        return usable;
    if (!is_present(path)) return paths;
    if (status usable = check_replaceable(path, "file"); !usable) return usable;
    if (std::filesystem::is_empty(path, unknown)) return paths;
    result<file> old = file::open(path);
    const value* const given = old ? old.value().find("general.type") : nullptr;
    if (!old || (given != nullptr ? given->as_json() : nlohmann::json("model")) != type)
        return file_complaint(path, "it is there already and is no ", type,
                              ", so it is not written over; name another file");
    return paths;
}

inline status make_folder_of(const std::string& path) {
    std::error_code unknown;
    return make_folder(std::filesystem::absolute(path, unknown).parent_path());
}

} // namespace ingrain::detail::gguf
