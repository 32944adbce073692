/// The importer, compiled once.
#pragma once

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// All that can be said of a model, even of one with unsupported operators. `path` becomes that of its own file.
result<detail::importing::description> describe_model(std::string& path, const import_options& options);

inline result<model_file> try_open_model(std::string path, const import_options& options = {}) {
    auto model = describe_model(path, options);
    return detail::importing::file_access::make(std::move(path), std::move(model));
}

} // namespace ingrain::cli
