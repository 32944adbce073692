/// The extents that a model file leaves open, taken from the data.
#pragma once

#include "request.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// Such as "[batch, 3, height, ?]".
std::string declared_shape(const model_port& port);

/// Reads the model, from its path or from the bytes that a standalone trainer carries.
using model_source = std::function<result<model_file>(const import_options&)>;

/// The same inputs, with the extents of their files on their dynamic axes.
std::vector<model_port> ports_for_data(std::vector<model_port> inputs, const data_request& data);

std::vector<shape> shapes_of(const std::vector<model_port>& ports);

/// A model that `source` read with these options, with these shapes as its own. Its axes stay dynamic, so that its
/// parameters are the same at any length, unless the file can only be read with them fixed.
result<model_file> at_shapes(const model_file& model, const model_source& source, import_options chosen,
                             const std::vector<shape>& shapes);

/// Reads a model at the shapes that a function gives for it, or at those of the data's files.
model_source shaped_by(model_source source, std::function<std::vector<shape>(const model_file&)> shapes);
model_source shaped_by(model_source source, const data_request& data);

} // namespace ingrain::cli
