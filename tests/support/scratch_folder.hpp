/// Files that last as long as a test.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>

#include <doctest/doctest.h>

#include <fstream>
#include <random>

namespace support {

class scratch_folder {
public:
    scratch_folder() { std::filesystem::create_directory(folder_); }
    scratch_folder(const scratch_folder&) = delete;
    scratch_folder& operator=(const scratch_folder&) = delete;
    ~scratch_folder() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    std::string operator/(std::string_view name) const { return folder_ / name; }
    auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

    /// The path of a file with this content.
    std::string holding(std::string_view content, std::string_view name = "file") const {
        std::ofstream(folder_ / name, std::ios::binary) << content;
        return folder_ / name;
    }

private:
    std::filesystem::path folder_ =
        std::filesystem::temp_directory_path() / ("ingrain-test-" + std::to_string(std::random_device{}()));
};

inline std::string content_of(const std::string& path) {
    return std::string(ingrain::detail::as_text(ingrain::detail::read_file(path).value()));
}

/// That a call failed, with a message that holds each of the parts.
inline void check_failure(const ingrain::status& outcome, std::initializer_list<std::string_view> parts) {
    const std::string message(outcome.message());
    CAPTURE(message);
    CHECK_FALSE(outcome.ok());
    for (const std::string_view part : parts) CHECK(message.find(part) != std::string::npos);
}

} // namespace support
