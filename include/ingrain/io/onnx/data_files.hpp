/// The files that hold a model's external data. None may lie outside the model's folder.
#pragma once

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
        namespace fs = std::filesystem;
        const auto stays = [](const fs::path& path) {
            return !path.empty() && path.is_relative() && *path.begin() != "..";
        };
        require(location.find('\0') == std::string::npos && stays(fs::path(location).lexically_normal()),
                "its external data ", in_quotes(location), " is not inside the model's folder");
        std::error_code problem;
        const fs::path home = fs::canonical(folder_, problem), found = fs::canonical(home / location, problem);
        require(!problem, "cannot open its external data ", in_quotes(location), ": ", problem.message());
        const fs::path inside = found.lexically_relative(home);
        require(stays(inside), "its external data ", in_quotes(location),
                " is a link that leads out of the model's folder; put the file itself there");
        return inside.string();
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

private:
    std::filesystem::path folder_;
    std::map<std::string, shared_bytes> files_;
    std::uint64_t room_ = most_external_bytes;
};

} // namespace ingrain::detail::onnx
