/// An nnpackage: a folder whose manifest names its models.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/models/import/paths.hpp>

#include <nlohmann/json.hpp>

namespace ingrain::detail::lite {

inline nlohmann::json manifest_of(const std::filesystem::path& folder) {
    using namespace importing;
    constexpr std::uint64_t most_manifest_bytes = 1 << 16;
    std::error_code unread;
    require(std::filesystem::exists(folder / "metadata/MANIFEST", unread),
            "it is a folder without metadata/MANIFEST, so neither a model file nor an nnpackage");
    result<file_bytes> text = read_file(folder / path_within(folder, "metadata/MANIFEST", "its"), most_manifest_bytes);
    require(text.ok(), text.message());
    nlohmann::json manifest = nlohmann::json::parse(as_text(text.value()), nullptr, false, true);
    require(manifest.is_object(), "its metadata/MANIFEST is no JSON object");
    return manifest;
}

/// The path of the package's model.
inline std::string packaged_model(const std::filesystem::path& folder) {
    using namespace importing;
    const nlohmann::json manifest = manifest_of(folder);
    const auto models = manifest.find("models");
    require(models != manifest.end() && models->is_array() && !models->empty() && models->front().is_string(),
            "its metadata/MANIFEST lists no \"models\"");
    require(!manifest.contains("model-connect") || models->size() == 1, "it connects ", models->size(),
            " models; give the file of the one to read");
    return folder / path_within(folder, models->front().get<std::string>(), "its model");
}

/// What makes the folder a package, by absolute paths: its models, its metadata and its custom operators. Other files
/// in it, such as a run's checkpoint, do not count.
inline std::vector<std::string> package_members(const std::filesystem::path& folder) {
    namespace fs = std::filesystem;
    std::error_code unread;
    const fs::path home = fs::absolute(folder, unread);
    std::vector<std::string> members;
    for (const nlohmann::json& model : manifest_of(folder).value("models", nlohmann::json()))
        for (const char* const ending : {"", ".data"})
            if (model.is_string() && fs::exists(home / (model.get<std::string>() + ending), unread))
                members.push_back(home / (model.get<std::string>() + ending));
    for (const char* const part : {"metadata", "custom_op"})
        for (fs::recursive_directory_iterator each(home / part, unread), end; each != end; each.increment(unread))
            members.push_back(each->path());
    return members;
}

} // namespace ingrain::detail::lite
