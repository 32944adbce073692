/// Tables of numbers in text, as programs and spreadsheets save them, gzipped or not. Link with libcsv and zlib.
#pragma once

#include <ingrain/io/data/csv/reader.hpp>

namespace ingrain {

/// The chosen columns, as [samples, columns]. Every one of their cells must be a finite number, true or false.
inline result<array_file> try_open_csv(const std::string& path, const csv_options& chosen = {}) {
    return detail::csv::open(path, chosen);
}

inline array_file open_csv(const std::string& path, const csv_options& chosen = {}) {
    return try_open_csv(path, chosen).value();
}

template <number Value> result<array<Value>> try_read_csv(const std::string& path, const csv_options& chosen = {}) {
    return detail::read_all<Value>(try_open_csv(path, chosen));
}

template <number Value> array<Value> read_csv(const std::string& path, const csv_options& chosen = {}) {
    return try_read_csv<Value>(path, chosen).value();
}

} // namespace ingrain
