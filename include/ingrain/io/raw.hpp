/// Files of little-endian float32 with no header, as onert's tools read and write them.
#pragma once

#include <ingrain/io/array_file.hpp>

namespace ingrain {

/// Several arrays in one file: all samples of the first, then all of the second. `samples` has the shape of one sample
/// of each, and the size of the file tells how many there are.
inline result<std::vector<array_file>> try_open_raw_arrays(const std::string& path,
                                                           const std::vector<std::vector<std::size_t>>& samples,
                                                           std::size_t memory_limit = default_memory_limit) {
    result<detail::stored_file> opened = detail::stored_file::open(path);
    if (!opened) return status(opened);
    const std::uint64_t bytes = opened.value().size();
    std::uint64_t each = 0;
    text<128> described;
    for (const detail::extent_list& sample : samples) {
        const std::size_t own = detail::checked_size(sample, sizeof(float)).value_or(0);
        if (own == 0 || own > INT64_MAX - each)
            return detail::file_complaint(path, "a sample cannot be ", detail::describe_list(sample));
        each += own;
        described.append(described.empty() ? "" : " and ", detail::describe_list(sample));
    }
    if (each == 0 || bytes == 0 || bytes % each != 0)
        return detail::file_complaint(path, "its ", bytes, " bytes are not a whole number of samples; one is ",
                                      described, " of float32, which takes ", each);

    result<detail::byte_store> store = detail::byte_store::of(std::move(opened).value(), memory_limit);
    if (!store) return status(store);
    const auto shared = std::make_shared<const detail::byte_store>(std::move(store).value());
    std::vector<array_file> arrays;
    std::uint64_t offset = 0;
    for (detail::extent_list shape : samples) {
        shape.insert(shape.begin(), static_cast<std::size_t>(bytes / each));
        const array_file& added = arrays.emplace_back(path, shared, detail::stored_array{{}, shape, offset});
        offset += bytes / each * added.sample_size() * sizeof(float);
    }
    return arrays;
}

inline std::vector<array_file> open_raw_arrays(const std::string& path,
                                               const std::vector<std::vector<std::size_t>>& samples,
                                               std::size_t memory_limit = default_memory_limit) {
    return try_open_raw_arrays(path, samples, memory_limit).value();
}

/// One array, given the shape of a sample.
inline result<array_file> try_open_raw(const std::string& path, const std::vector<std::size_t>& sample,
                                       std::size_t memory_limit = default_memory_limit) {
    result<std::vector<array_file>> opened = try_open_raw_arrays(path, {sample}, memory_limit);
    if (!opened) return status(opened);
    return opened.value()[0];
}

inline array_file open_raw(const std::string& path, const std::vector<std::size_t>& sample,
                           std::size_t memory_limit = default_memory_limit) {
    return try_open_raw(path, sample, memory_limit).value();
}

} // namespace ingrain
