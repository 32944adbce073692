#include "formats.hpp"

#include <ingrain/io/csv/numbers.hpp>
#include <ingrain/io/npy.hpp>

// `ingrain build` defines this for a target that has no zlib or libcsv.
#ifndef INGRAIN_NPY_AND_RAW_ONLY
#include <ingrain/io/csv.hpp>
#include <ingrain/io/idx.hpp>
#endif

namespace ingrain::cli {
namespace {

bool is_npy(const std::string& path) {
    const detail::stored_file file = detail::stored_file::open(path).value();
    return extension_of(path) == ".npy" || extension_of(path) == ".npz" ||
           detail::as_text(file.read(0, std::min<std::uint64_t>(file.size(), detail::npy_magic.size())).value()) ==
               detail::npy_magic;
}

} // namespace

std::string extension_of(std::string_view path) {
    const std::filesystem::path name = detail::csv::lower_case(path);
    return (name.extension() == ".gz" ? name.stem() : name).extension();
}

bool is_raw(const std::string& path) {
    const std::string extension = detail::csv::lower_case(std::filesystem::path(path).extension().string());
    return (extension == ".raw" || extension == ".bin" || extension == ".dat") && !is_npy(path);
}

#ifdef INGRAIN_NPY_AND_RAW_ONLY

array_file open_described(const std::string& path, const data_request& /*request*/,
                          const std::vector<std::string>& /*columns*/, const std::vector<std::string>& /*without*/) {
    if (!is_npy(path))
        refuse(path, ": this trainer was built without zlib and libcsv, so it reads only .npy and raw files");
    return open_npy(path);
}

#else

array_file open_described(const std::string& path, const data_request& request, const std::vector<std::string>& columns,
                          const std::vector<std::string>& without) {
    if (is_npy(path)) return open_npy(path);
    if (detail::input_file(path).read(2).value() == detail::file_bytes{0, 0}) return open_idx(path);
    const char separator = request.separator == "tab"     ? '\t'
                           : request.separator == "space" ? ' '
                                                          : request.separator[0];
    return open_csv(path, {columns, without, separator, request.decimal[0], request.header, request.skip_lines});
}

#endif

} // namespace ingrain::cli
