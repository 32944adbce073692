/// Reads a model file that may have unsupported operators. Needs what model_file.hpp does.
#pragma once

#include <ingrain/io/model_file.hpp>
#include <ingrain/io/model_outline.hpp>

namespace ingrain {

/// As try_read_model, but it fails only for a file that is damaged or beyond a limit, or for wrong options.
inline result<model_survey> try_survey_model(std::string path, const import_options& options = {}) {
    using namespace detail::importing;
    result<description> read = describe_model(path, options);
    if (!read) return status(read);
    const description& model = read.value();
    model_survey found{path, model.format, model.operators, model.inputs, listed(model.lacking)};
    if (found.lacking.empty()) found.model.emplace(file_access::make(std::move(path), std::move(read)).value());
    return found;
}

inline model_survey survey_model(const std::string& path, const import_options& options = {}) {
    return try_survey_model(path, options).value();
}

} // namespace ingrain
