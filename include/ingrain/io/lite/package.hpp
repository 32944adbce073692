/// An nnpackage: a folder whose manifest names its models.
#pragma once

#include <ingrain/io/import/paths.hpp>
#include <ingrain/io/stored_file.hpp>

#include <nlohmann/json.hpp>

namespace ingrain::detail::lite {

/// The path of the package's model.
inline std::string packaged_model(const std::filesystem::path& folder) {
    using namespace importing;
    constexpr std::uint64_t most_manifest_bytes = 1 << 16;
    std::error_code unread;
    require(std::filesystem::exists(folder / "metadata/MANIFEST", unread),
            "it is a folder without metadata/MANIFEST, so neither a model file nor an nnpackage");
    result<file_bytes> text = read_file(folder / path_within(folder, "metadata/MANIFEST", "its"), most_manifest_bytes);
    require(text.ok(), text.message());
    const nlohmann::json manifest = nlohmann::json::parse(as_text(text.value()), nullptr, false, true);
    require(manifest.is_object(), "its metadata/MANIFEST is no JSON object");
    const auto models = manifest.find("models");
    require(models != manifest.end() && models->is_array() && !models->empty() && models->front().is_string(),
            "its metadata/MANIFEST lists no \"models\"");
    require(!manifest.contains("model-connect") || models->size() == 1, "it connects ", models->size(),
            " models; give the file of the one to read");
    return folder / path_within(folder, models->front().get<std::string>(), "its model");
}

} // namespace ingrain::detail::lite
