/// The folder that an adapter or a merged model is written into.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/language/folder/weight_files.hpp>

namespace ingrain::detail {

/// All that transformers reads of a model, but for its weights.
inline constexpr const char* companion_files[] = {"added_tokens.json",
                                                  "additional_chat_templates/tool_use.jinja",
                                                  "chat_template.jinja",
                                                  "chat_template.json",
                                                  "generation_config.json",
                                                  "merges.txt",
                                                  "special_tokens_map.json",
                                                  "tokenizer.json",
                                                  "tokenizer.model",
                                                  "tokenizer_config.json",
                                                  "vocab.json",
                                                  "vocab.txt",
                                                  "config.json"};

inline status make_folder(const std::string& folder) {
    std::error_code problem;
    std::filesystem::create_directories(folder, problem);
    return problem ? file_complaint(folder, "cannot make this folder: ", problem.message()) : status{};
}

/// Whether the folder can be made, if it is not there, and written into.
inline status check_folder_to_be(const std::string& folder) {
    namespace fs = std::filesystem;
    std::error_code unknown;
    fs::path existing = fs::absolute(folder, unknown);
    while (!is_present(existing) && existing.has_relative_path()) existing = existing.parent_path();
    if (!fs::is_directory(existing, unknown))
        return file_complaint(folder, "it must be a folder, and ", existing.filename().native(), " is not one");
    if (::access(existing.c_str(), W_OK | X_OK) != 0)
        return file_complaint(folder, "cannot write there: ", system_message());
    return {};
}

/// Of a path that is taken. A hub's cache links each file to a blob that other folders may share.
inline status check_replaceable(const std::string& path, std::string_view to_rename) {
    if (std::error_code unknown; !std::filesystem::is_regular_file(std::filesystem::symlink_status(path, unknown)))
        return file_complaint(path, "it is a link or no plain file, and is not written over; name another ", to_rename);
    return output_file(path).state();
}

/// Returns the paths of these files. It refuses a folder with others that a loader would take in their place, or
/// beside them, and it changes nothing.
inline result<std::vector<std::string>> check_export_folder(const std::string& folder,
                                                            const std::vector<std::string>& files) {
    if (status usable = check_folder_to_be(folder); !usable) return usable;
    std::vector<std::string> rivals{"config.json", "adapter_config.json", whole_weights, weight_index}, paths;
    if (std::ranges::count(files, "config.json") > 0)
        rivals.insert(rivals.end(), std::begin(companion_files), std::end(companion_files));
    for (const std::string& each : rivals)
        if (is_present(inside(folder, each)) && std::ranges::count(files, each) == 0)
            return file_complaint(folder, "it holds ", each,
                                  ", which would be loaded with what is exported; name another folder");
    for (const std::string& each : files) {
        const std::string& path = paths.emplace_back(inside(folder, each));
        if (!is_present(path)) continue;
        if (status usable = check_replaceable(path, "folder"); !usable) return usable;
    }
    return paths;
}

} // namespace ingrain::detail
