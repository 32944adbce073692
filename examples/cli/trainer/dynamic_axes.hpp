/// The extents that a model file leaves open, taken from the data.
#pragma once

#include "request.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// Such as "[batch, 3, height, ?]".
std::string declared_shape(const model_port& port);

/// Reads the model, from its path or from the bytes that a standalone trainer carries.
using model_source = std::function<result<model_file>(const import_options&)>;

/// The model with the data's extents as its own. Its axes stay dynamic, so that its parameters are the same at any
/// length, unless the file can only be read with them fixed.
result<model_file> read_for_data(const model_source& source, import_options chosen, const data_request& data);

} // namespace ingrain::cli
