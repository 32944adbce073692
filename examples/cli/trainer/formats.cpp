#include "formats.hpp"

#include <ingrain/io/raw.hpp>

// `ingrain build` defines this for a target that has no zlib or libcsv.
#ifndef INGRAIN_NPY_AND_RAW_ONLY
#include <ingrain/io/data_file.hpp>
#endif

#include <charconv>
#include <fstream>

namespace ingrain::cli {
namespace {

using column_list = std::vector<std::string>;

#ifdef INGRAIN_NPY_AND_RAW_ONLY

file_kind kind_to_read(const std::string& path) {
    std::ifstream file;
    if (std::error_code unread; std::filesystem::is_regular_file(path, unread)) file.open(path, std::ios::binary);
    if (!file.is_open()) return file_kind::npy; // Its reader says what is wrong.
    std::string mark(6, '\0');
    file.read(mark.data(), std::ssize(mark));
    if (mark == "\x93NUMPY") return file_kind::npy;
    if (has_raw_name(path)) return file_kind::unknown;
    refuse(path, ": this trainer was built without zlib and libcsv, so it reads only .npy and raw files");
}

result<array_file> open_headless(const std::string& path, const extent_list& sample) {
    return try_open_raw(path, sample);
}

result<array_file> open_array(const std::string& path) { return try_open_npy(path); }

result<array_file> open_table(const data_request& /*request*/, const std::string& path, const column_list& /*columns*/,
                              const column_list& /*without*/) {
    return try_open_npy(path);
}

#else

/// `npy`, `idx`, `text`, or `unknown` for float32 without a header.
file_kind kind_to_read(const std::string& path) {
    const file_kind kind = kind_of_file(path);
    if (kind == file_kind::npy || kind == file_kind::idx || (kind == file_kind::unknown && has_raw_name(path)))
        return kind;
    // The reader of tables knows more about text, and says what to do with any other format.
    return file_kind::text;
}

result<array_file> open_headless(const std::string& path, const extent_list& sample) {
    return try_open_raw_data(path, sample);
}

result<array_file> open_array(const std::string& path) { return try_open_data(path); }

result<array_file> open_table(const data_request& request, const std::string& path, const column_list& columns,
                              const column_list& without) {
    csv_options chosen{
        columns, without, separator_of(request), request.decimal[0], request.header, request.skip_lines.value_or(0)};
    if (request.skip_empty_rows) chosen.skip_empty_rows = true;
    chosen.defer_header = true;
    return try_open_csv(path, chosen);
}

#endif

bool is_table(const std::string& path) { return kind_to_read(path) == file_kind::text; }

/// The files among those of --expected, which may leave an output without one.
std::vector<std::string> expected_files(const data_request& request) {
    std::vector<std::string> paths = request.expected;
    std::erase_if(paths, [](const std::string& path) { return !std::filesystem::exists(path); });
    return paths;
}

/// A flag for columns is about the tables among its files or, if there are none, about the arrays.
bool takes_columns(const std::string& path, const std::vector<std::string>& all) {
    return is_table(path) || std::ranges::none_of(all, is_table);
}

array_file open_columns(const data_request& request, const std::string& path, const column_list& columns,
                        const column_list& without) {
    const bool table = is_table(path);
    result<array_file> opened = table ? open_table(request, path, columns, without) : open_array(path);
    check_naming_flags(opened);
    const array_file& file = opened.value();
    if (table || (columns.empty() && without.empty())) return file;

    if (file.shape().size() > 2)
        refuse(path, ": it is ", in_brackets(file.shape()),
               ", and --input-columns and --expected-columns choose from [samples, columns]");
    const auto position = [&](const std::string& wanted) {
        const auto width = static_cast<isize>(file.sample_size());
        isize at = 0;
        const auto [end, problem] = std::from_chars(wanted.data(), wanted.data() + wanted.size(), at);
        if (problem == std::errc{} && end == wanted.data() + wanted.size() && -width <= at && at < width)
            return static_cast<std::size_t>(at < 0 ? at + width : at);
        refuse(path, ": it has no column '", wanted, "'; its ", file.sample_size(),
               " columns have no names, so give --input-columns and --expected-columns positions, counted from 0");
    };
    std::vector<std::size_t> positions = counting(columns.empty() ? file.sample_size() : 0);
    std::ranges::transform(columns, std::back_inserter(positions), position);
    for (const std::string& wanted : without) std::erase(positions, position(wanted));
    if (positions.empty()) refuse(path, ": no column is left to read");
    return file.picked(positions);
}

} // namespace

void check_naming_flags(const status& outcome) {
    if (outcome) return;
    constexpr std::pair<std::string_view, std::string_view> flags[] = {
        {"set the header option", "give --header yes or --header no"},
        {"set the decimal option", "give --decimal . or --decimal ,"},
        {"set the skip_empty_rows option", "give --skip-empty-rows"},
        {"unpack it, or call open_data", "unpack it"},
        {"it is not text; save it as CSV in UTF-8",
         "it is no .npy file, no IDX file and no text in UTF-8; "
         "if it is float32 without a header, end its name in .raw, .bin or .dat"}};
    std::string said(outcome.message());
    for (const auto& [option, flag] : flags)
        if (said.ends_with(option)) said.replace(said.size() - option.size(), option.size(), flag);
    throw error(outcome.kind(), said.c_str());
}

char separator_of(const data_request& request) {
    return request.separator == "tab" ? '\t' : request.separator == "space" ? ' ' : request.separator[0];
}

std::string extension_of(std::string_view path) {
    const std::filesystem::path name = lower_case(path);
    return (name.extension() == ".gz" ? name.stem() : name).extension();
}

bool has_raw_name(std::string_view path) {
    const std::string extension = extension_of(path);
    return extension == ".raw" || extension == ".bin" || extension == ".dat";
}

void require_named_as(std::string_view path, std::string_view flag, std::string_view extension) {
    constexpr std::string_view formats[] = {".csv", ".tsv", ".json", ".jsonl", ".npy", ".npz",  ".parquet", ".xlsx",
                                            ".gz",  ".svg", ".svgz", ".png",   ".jpg", ".jpeg", ".pdf"};
    const std::string found = std::filesystem::path(lower_case(path)).extension();
    if (found != extension && std::ranges::count(formats, found) > 0)
        refuse(path, ": ", flag, " writes ", extension, " files, not ", found);
}

bool is_raw(const std::string& path) { return kind_to_read(path) == file_kind::unknown; }

void check_data_flags(const data_request& request, const std::vector<model_port>& inputs) {
    const std::vector<std::string> expected = expected_files(request);
    // A path that is mistyped gets its own message, when it is opened.
    const bool all_known = expected.size() == request.expected.size();
    const auto need_header = [](std::string_view flag, const std::vector<std::string>& paths) {
        if (paths.empty() || (std::ranges::none_of(paths, is_table) && std::ranges::any_of(paths, is_raw)))
            refuse(flag, " chooses from a .npy, IDX or CSV file; float32 without a header has no columns");
    };
    if (!request.input_columns.empty() && (!request.inputs.empty() || !request.raw_inputs.empty()))
        need_header("--input-columns", request.inputs);
    if (!request.expected_columns.empty() && (!expected.empty() || !request.raw_expected.empty()))
        need_header("--expected-columns", expected);

    const std::pair<std::string_view, bool> for_tables[] = {{"--separator", !request.separator.empty()},
                                                            {"--decimal", !request.decimal.empty()},
                                                            {"--header", request.header.has_value()},
                                                            {"--skip-lines", request.skip_lines > 0},
                                                            {"--skip-empty-rows", request.skip_empty_rows}};
    for (const auto& [flag, given] : for_tables)
        if (given && all_known && std::ranges::none_of(request.inputs, is_table) &&
            std::ranges::none_of(expected, is_table))
            refuse(flag, " is for CSV files, and none of the data files is one");

    if (request.input_scale.value_or(1) != 1 && std::ranges::count(inputs, dtype::real, &model_port::element) == 0)
        refuse("--input-scale is for real inputs, and the model has none");
}

data_request for_files_of(data_request flags, const data_request& request) {
    const auto has_table = [](const std::vector<std::string>& paths) {
        return std::ranges::any_of(
            paths, [](const auto& path) { return std::filesystem::is_regular_file(path) && is_table(path); });
    };
    const auto keep_for = [&](column_list& columns, const std::vector<std::string>& paths) {
        const auto is_position = [](const std::string& column) {
            return column.find_first_not_of("-0123456789") == std::string::npos;
        };
        if (!has_table(paths) && (paths.empty() || !std::ranges::all_of(columns, is_position))) columns.clear();
    };
    keep_for(flags.input_columns, request.inputs);
    keep_for(flags.expected_columns, request.expected.empty() ? request.inputs : request.expected);
    if (has_table(request.inputs) || has_table(request.expected)) return flags;
    data_request for_arrays;
    for_arrays.input_scale = flags.input_scale;
    for_arrays.input_columns = std::move(flags.input_columns);
    for_arrays.expected_columns = std::move(flags.expected_columns);
    return for_arrays;
}

array_file open_floats(const std::string& path, const extent_list& sample) {
    result<array_file> opened = open_headless(path, sample);
    check_naming_flags(opened);
    return opened.value();
}

array_file open_input(const data_request& request, const std::string& path, const extent_list& sample) {
    if (is_raw(path)) return open_floats(path, sample);
    const std::vector<std::string> expected = expected_files(request);
    const bool shared = std::ranges::any_of(expected, [&](const std::string& other) {
        return std::filesystem::equivalent(path, other) && takes_columns(other, expected);
    });
    return open_columns(request, path, takes_columns(path, request.inputs) ? request.input_columns : column_list{},
                        shared ? request.expected_columns : column_list{});
}

array_file open_expected(const data_request& request, const std::string& path) {
    const bool chooses = takes_columns(path, expected_files(request));
    return open_columns(request, path, chooses ? request.expected_columns : column_list{}, {});
}

std::size_t settle_rows(std::span<array_file* const> files, bool predicting) {
    std::vector<array_file> settled;
    for (const array_file* file : files) settled.push_back(*file);
    check_naming_flags(try_line_up(settled, {.keep_rows = predicting}));
    for (std::size_t at = 0; at < files.size(); ++at) *files[at] = settled[at];
    return settled[0].size();
}

} // namespace ingrain::cli
