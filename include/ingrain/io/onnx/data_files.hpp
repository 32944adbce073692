/// The files that hold a model's external data. None may lie outside the model's folder.
#pragma once

#include <ingrain/io/import/paths.hpp>
#include <ingrain/io/onnx/schema.hpp>
#include <ingrain/io/stored_file.hpp>

#include <filesystem>

namespace ingrain::detail::onnx {

inline constexpr std::uint64_t most_external_bytes = std::uint64_t{8} << 30U;

inline shared_bytes share(const std::shared_ptr<const file_bytes>& bytes) { return {bytes, as_text(*bytes)}; }

/// Reads each file once, however its path is spelt.
class data_folder {
public:
    explicit data_folder(const std::string& model_path)
        : folder_(std::filesystem::path(model_path).parent_path() / ".") {}

    /// The path within the folder, with every link followed.
    std::string resolve(const std::string& location) const {
        return importing::path_within(folder_, location, "its external data");
    }

    const shared_bytes& read(const std::string& resolved) {
        if (!files_.contains(resolved)) {
            result<file_bytes> bytes = read_file((folder_ / resolved).string(), room_);
            require(bytes.ok(), "its external data cannot be read: ", bytes.message());
            room_ -= bytes.value().size();
            files_[resolved] = share(std::make_shared<file_bytes>(std::move(bytes).value()));
        }
        return files_[resolved];
    }

    /// Those that have been read, by absolute paths.
    std::vector<std::filesystem::path> files() const {
        std::vector<std::filesystem::path> all;
        for (const auto& each : files_) all.push_back(std::filesystem::absolute(folder_ / each.first));
        return all;
    }

private:
    std::filesystem::path folder_;
    std::map<std::string, shared_bytes> files_;
    std::uint64_t room_ = most_external_bytes;
};

} // namespace ingrain::detail::onnx
