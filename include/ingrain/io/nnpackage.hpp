/// The files of an nnpackage. Needs exceptions and nlohmann/json.
#pragma once

#include <ingrain/io/models/lite/package.hpp>

namespace ingrain {

struct nnpackage {
    std::string model;                ///< The path of its first.
    std::vector<std::string> members; ///< Its models, metadata and custom operators, by absolute paths.
};

inline result<nnpackage> try_open_nnpackage(const std::string& folder) {
    try {
        return nnpackage{detail::lite::packaged_model(folder), detail::lite::package_members(folder)};
    } catch (const detail::importing::refusal& problem) {
        return detail::file_complaint(folder, problem.cause);
    }
}

inline nnpackage open_nnpackage(const std::string& folder) { return try_open_nnpackage(folder).value(); }

} // namespace ingrain
