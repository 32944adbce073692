/// Opens a data file of any format.
#pragma once

#include "request.hpp"

#include <ingrain/io/array_file.hpp>

namespace ingrain::cli {

/// In lower case, and without a last ".gz".
std::string extension_of(std::string_view path);

/// Whether it is float32 without a header, which only its name can tell.
bool is_raw(const std::string& path);

/// A .npy, IDX or CSV file. `columns` and `without` are for the last of these.
array_file open_described(const std::string& path, const data_request& request, const std::vector<std::string>& columns,
                          const std::vector<std::string>& without);

} // namespace ingrain::cli
