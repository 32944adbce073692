/// Opens the data files of a run. Their content tells their format.
#pragma once

#include "request.hpp"

#include <ingrain/io/npy.hpp>

namespace ingrain::cli {

using extent_list = std::vector<std::size_t>;

inline std::size_t product_of(std::span<const std::size_t> extents) {
    return std::accumulate(extents.begin(), extents.end(), std::size_t{1}, std::multiplies<>());
}

/// 0, 1, ..., count - 1.
inline std::vector<std::size_t> counting(std::size_t count) {
    std::vector<std::size_t> all(count);
    std::iota(all.begin(), all.end(), std::size_t{0});
    return all;
}

/// Throws unless it is ok. Where the library's message names one of its options or formats, this one names the
/// program's.
void check_naming_flags(const status& outcome);

/// 0 if it is to be detected.
char separator_of(const data_request& request);

/// In lower case, and without a last ".gz".
std::string extension_of(std::string_view path);

/// Whether it is what files of float32 without a header are called.
bool has_raw_name(std::string_view path);

/// Refuses a path for `flag`, which writes only the format of `extension`, if its name promises another.
void require_named_as(std::string_view path, std::string_view flag, std::string_view extension);

/// Whether it has a raw file's name, and its content is of no other format.
bool is_raw(const std::string& path);

/// Refuses a flag that would do nothing to these files.
void check_data_flags(const data_request& request, const std::vector<model_port>& inputs);

/// Those of an earlier run's flags that can apply to the request's files: arrays have no separators and no names.
data_request for_files_of(data_request flags, const data_request& request);

/// Float32 without a header, given the shape of a sample.
array_file open_floats(const std::string& path, const extent_list& sample);

/// The chosen columns of a file of any format. Only one without a header needs the shape of a sample.
array_file open_input(const data_request& request, const std::string& path, const extent_list& sample);

/// The chosen columns of a .npy, IDX or CSV file.
array_file open_expected(const data_request& request, const std::string& path);

/// Settles which rows of the files are samples, and returns how many each then has.
std::size_t settle_rows(std::span<array_file* const> files, bool predicting);

} // namespace ingrain::cli
