/// Where a path leads, and whether two lead to the same place.
#pragma once

#include <filesystem>
#include <string>

namespace ingrain {
namespace detail {

/// Whether a path without links stands for a file that a process holds open, as /dev/stdout does.
inline bool names_descriptor(const std::filesystem::path& path) {
    const std::filesystem::path folder = path.parent_path();
    return folder == "/dev/fd" || (folder.filename() == "fd" && folder.native().starts_with("/proc/"));
}

/// A dangling link counts, so that a file which failed to download is not taken for none.
inline bool is_present(const std::string& path) {
    std::error_code unknown;
    return std::filesystem::exists(std::filesystem::symlink_status(path, unknown));
}

} // namespace detail

/// The absolute path with every link followed, also one that leads to nothing yet, but not past a descriptor.
inline std::filesystem::path followed(const std::filesystem::path& given) {
    namespace fs = std::filesystem;
    constexpr int most_links = 40;
    std::error_code unread;
    fs::path path = fs::absolute(given, unread);
    for (int links = 0; links < most_links; ++links) {
        const fs::path folder = fs::weakly_canonical(path.parent_path(), unread);
        if (unread) break;
        path = (folder / path.filename()).lexically_normal();
        if (detail::names_descriptor(path) || !fs::is_symlink(path, unread)) break;
        path = folder / fs::read_symlink(path, unread);
    }
    return path;
}

/// A device, a pipe or a descriptor: what is written there is added, and replaces nothing.
inline bool is_stream(const std::filesystem::path& path) {
    std::error_code unread;
    return std::filesystem::is_other(path, unread) || detail::names_descriptor(followed(path));
}

/// Whether writing to one changes the other. Hard links are apart, since a file that is replaced leaves them behind.
inline bool same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
    if (a.empty() || b.empty()) return false;
    if (followed(a) == followed(b)) return true;
    std::error_code unread;
    return std::filesystem::equivalent(a, b, unread) &&
           (std::filesystem::hard_link_count(a, unread) == 1 || is_stream(a) || is_stream(b));
}

} // namespace ingrain
