/// The extents that a model file leaves open, taken from the data.
#pragma once

#include "request.hpp"

namespace ingrain::cli {

/// Such as "[batch, 3, height, ?]".
std::string declared_shape(const model_port& port);

/// Sets `chosen.shapes` as --shape would have, for reading the model again. False if no input has a dynamic axis.
bool fix_dynamic_axes(const std::vector<model_port>& inputs, const data_request& data, import_options& chosen);

} // namespace ingrain::cli
