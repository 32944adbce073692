/// Paths that a file gives. None may leave the model's folder.
#pragma once

#include <ingrain/io/models/import/refusal.hpp>

#include <filesystem>

namespace ingrain::detail::importing {

/// Where `location` leads from the folder, with every link followed. `what` says what it is, for messages. A link may
/// also lead into `annex`, which has no links in it.
inline std::string path_within(const std::filesystem::path& folder, const std::string& location, std::string_view what,
                               const std::filesystem::path& annex = {}) {
    namespace fs = std::filesystem;
    const auto stays = [](const fs::path& path) {
        return !path.empty() && path.is_relative() && *path.begin() != "..";
    };
    require(location.find('\0') == std::string::npos && stays(fs::path(location).lexically_normal()), what, " ",
            in_quotes(location), " is not inside the model's folder");
    std::error_code problem;
    const fs::path home = fs::canonical(folder / ".", problem), found = fs::canonical(home / location, problem);
    require(!problem, "cannot open ", what, " ", in_quotes(location), ": ", problem.message());
    const fs::path inside = found.lexically_relative(home);
    require(stays(inside) || stays(found.lexically_relative(annex)), what, " ", in_quotes(location),
            " is a link that leads out of the model's folder; put the file itself there");
    return inside.string();
}

} // namespace ingrain::detail::importing
