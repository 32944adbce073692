/// For programs that write what a model file holds to other files.
#pragma once

#include <ingrain/io/files.hpp>
#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/models/import/embedding.hpp>

namespace ingrain {

/// Whether `save` may write there, and leave no model with other data than its own. Ask before any long work.
inline status can_be_saved_as(const model_file& file, const std::string& target) {
    return detail::importing::file_access::model(file).files.check_target(target);
}

/// For a new file that holds its weights: no more open than the files that they came from.
inline file_rights rights_of_copies(const model_file& file) {
    return detail::importing::file_access::model(file).files.rights();
}

/// model_file::header(), followed by the weights as `type`_weights.
inline result<std::string> try_header_with_weights(const model_file& file, const std::string& type = "model") {
    result<std::string> header = file.try_header(type);
    if (header) header.value() += detail::importing::embedded_weights(file, type);
    return header;
}

inline std::string header_with_weights(const model_file& file, const std::string& type = "model") {
    return try_header_with_weights(file, type).value();
}

} // namespace ingrain
