/// The files that hold a model's external data. None may lie outside the model's folder.
#pragma once

#include <ingrain/io/bytes/file_content.hpp>
#include <ingrain/io/bytes/file_paths.hpp>
#include <ingrain/io/models/import/paths.hpp>
#include <ingrain/io/models/onnx/schema.hpp>

#include <set>

namespace ingrain::detail::onnx {

inline constexpr std::uint64_t most_external_bytes = std::uint64_t{8} << 30U;

inline shared_bytes share(const file_content& content) { return {content.owner(), as_text(content.bytes())}; }

/// Reads each file once, however its path is spelt. If the model is a link, the data lies beside that, where runtimes
/// look, or else beside the file itself.
class data_folder {
public:
    explicit data_folder(const std::string& model_path) : own_(followed(model_path).parent_path()) {
        std::error_code unread;
        folder_ = std::filesystem::absolute(model_path, unread).parent_path();
    }

    /// The path from the folder, with every link followed.
    std::string resolve(const std::string& location) {
        std::error_code unread;
        if (named_.empty() && !std::filesystem::exists(folder_ / location, unread)) folder_ = own_;
        std::string resolved = importing::path_within(folder_, location, "its external data", own_);
        named_.insert(folder_ / std::filesystem::path(location).lexically_normal());
        return resolved;
    }

    shared_bytes read(const std::string& resolved) {
        if (!contents_.contains(resolved)) {
            result<file_content> content = file_content::open((folder_ / resolved).string(), room_);
            require(content.ok(), "its external data cannot be read: ", content.message());
            room_ -= content.value().bytes().size();
            contents_.emplace(resolved, std::move(content).value());
        }
        return share(contents_.at(resolved));
    }

    const std::map<std::string, file_content>& contents() const { return contents_; }

    /// Those that have been read, by absolute paths in which links are not followed.
    const std::set<std::filesystem::path>& files() const { return named_; }

private:
    std::filesystem::path own_, folder_;
    std::set<std::filesystem::path> named_;
    std::map<std::string, file_content> contents_;
    std::uint64_t room_ = most_external_bytes;
};

} // namespace ingrain::detail::onnx
