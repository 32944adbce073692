/// Files of little-endian float32 with no header, as onert's tools read and write them.
#pragma once

#include <ingrain/io/bytes/file_kind.hpp>
#include <ingrain/io/data/file_dataset.hpp>

namespace ingrain {
namespace detail {

inline result<std::vector<array_file>> raw_arrays_in(const std::string& path, result<byte_store> store,
                                                     const std::vector<extent_list>& samples) {
    if (!store) return status(store);
    result<file_bytes> start = store.value().start(telling_bytes);
    if (!start) return status(start);
    if (const file_kind kind = kind_of(as_text(start.value())); kind != file_kind::unknown)
        return wrong_kind(path, kind, "float32 without a header");

    const std::uint64_t bytes = store.value().size();
    std::uint64_t each = 0;
    text<128> described;
    for (const extent_list& sample : samples) {
        const std::size_t own = checked_size(sample, sizeof(float)).value_or(0);
        if (own == 0 || own > INT64_MAX - each)
            return file_complaint(path, "a sample cannot be ", describe_list(sample));
        each += own;
        described.append(described.empty() ? "" : " and ", describe_list(sample));
    }
    if (each == 0 || bytes == 0 || bytes % each != 0)
        return file_complaint(path, "its ", bytes, " bytes are not a whole number of samples; one is ", described,
                              " of float32, which takes ", each);

    const auto shared = std::make_shared<const byte_store>(std::move(store).value());
    std::vector<array_file> arrays;
    std::uint64_t offset = 0;
    for (extent_list shape : samples) {
        shape.insert(shape.begin(), static_cast<std::size_t>(bytes / each));
        const array_file& added = arrays.emplace_back(path, shared, stored_array{{}, shape, offset});
        offset += bytes / each * added.sample_size() * sizeof(float);
    }
    return arrays;
}

} // namespace detail

/// Several arrays in one file: all samples of the first, then all of the second. `samples` has the shape of one sample
/// of each, and the size of the file tells how many there are.
inline result<std::vector<array_file>> try_open_raw_arrays(const std::string& path,
                                                           const std::vector<std::vector<std::size_t>>& samples,
                                                           std::size_t memory_limit = default_memory_limit) {
    return detail::raw_arrays_in(path, detail::byte_store::open(path, memory_limit), samples);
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
