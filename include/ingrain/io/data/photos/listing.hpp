/// Finds the photos in a folder.
#pragma once

#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/io/bytes/stored_file.hpp>

#include <filesystem>
#include <set>

namespace ingrain {

struct photo_list {
    std::string root;                ///< The folder, or that of the one file. `root + "/" + file` is a path.
    std::vector<std::string> files;  ///< Below the root, sorted by their bytes.
    std::vector<std::string> labels; ///< Each file's first subfolder, or empty for one at the top.
    std::size_t passed_over = 0;     ///< Files that are neither hidden nor images.

    std::vector<std::string> paths() const {
        std::vector<std::string> whole;
        whole.reserve(files.size());
        for (const std::string& each : files) whole.push_back(std::filesystem::path(root) / each);
        return whole;
    }
};

namespace detail::photos {

inline bool has_extension(std::string_view path, std::initializer_list<std::string_view> among) {
    const std::string extension = lower_case(std::filesystem::path(path).extension().native());
    return std::ranges::find(among, extension) != among.end();
}

} // namespace detail::photos

/// Whether it ends as a JPEG or PNG file does, in any letter case.
inline bool is_photo_name(std::string_view path) {
    return detail::photos::has_extension(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png"});
}

namespace detail::photos {

inline bool is_unread_format(std::string_view path) {
    return has_extension(path, {".webp", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".bmp", ".gif", ".tif", ".tiff",
                                ".ppm",  ".pgm",  ".pbm",  ".pnm",  ".tga", ".dng", ".cr2", ".cr3", ".nef", ".arw"});
}

/// What operating systems and archivers leave in folders.
inline bool is_hidden(std::string_view label) {
    return label.starts_with('.') || label == "__MACOSX" || label == "Thumbs.db" || label == "desktop.ini" ||
           label == "@eaDir";
}

/// Follows links, but none to the root or above it, and enters a folder only once for each label.
class folder_walk {
public:
    explicit folder_walk(photo_list& found) : found_(found) {
        std::error_code unread;
        for (path above = std::filesystem::canonical(found.root, unread); above_.insert(above).second;)
            above = above.parent_path();
    }

    status visit(const std::string& prefix = {}, int depth = 0) {
        const path folder = path(found_.root) / prefix;
        if (depth > deepest) return file_complaint(folder.native(), "it is more than ", deepest, " folders deep");
        std::error_code problem, unread;
        std::set<std::string> labels;
        for (std::filesystem::directory_iterator each(folder, problem), end; !problem && each != end;
             each.increment(problem))
            labels.insert(each->path().filename());
        if (problem) return file_complaint(folder.native(), "cannot list it: ", problem.message());
        for (const std::string& label : labels) {
            if (is_hidden(label)) continue;
            const path entry = folder / label;
            if (std::filesystem::is_directory(entry, unread)) {
                if (depth == 0) entered_ = above_;
                if (!entered_.insert(std::filesystem::canonical(entry, unread)).second) continue;
                if (status listed = visit(prefix + label + '/', depth + 1); !listed) return listed;
            } else if (is_photo_name(label)) {
                found_.files.push_back(prefix + label);
            } else if (is_unread_format(label)) {
                return file_complaint(entry.native(), "photos of this format are not read; convert it to JPEG or PNG, "
                                                      "or move it out of the folder");
            } else {
                ++found_.passed_over;
            }
        }
        return {};
    }

private:
    using path = std::filesystem::path;
    static constexpr int deepest = 64;

    photo_list& found_;
    std::set<path> above_, entered_;
};

} // namespace detail::photos

/// The JPEG and PNG files in a folder and all below it, or one file. A folder without any is an error.
inline result<photo_list> try_list_photos(const std::string& folder_or_file) {
    if (std::error_code unread; !std::filesystem::is_directory(folder_or_file, unread)) {
        if (status opened = detail::stored_file::open(folder_or_file); !opened) return opened;
        const std::filesystem::path file = folder_or_file;
        return photo_list{file.has_parent_path() ? file.parent_path() : ".", {file.filename()}, {std::string()}};
    }
    photo_list found{folder_or_file, {}, {}};
    if (status listed = detail::photos::folder_walk(found).visit(); !listed) return listed;
    if (found.files.empty())
        return detail::file_complaint(folder_or_file, "it has no .jpg, .jpeg or .png file, nor has any folder in it");
    std::ranges::sort(found.files);
    for (const std::string& each : found.files) {
        const std::size_t slash = each.find('/');
        found.labels.push_back(each.substr(0, slash == std::string::npos ? 0 : slash));
    }
    return found;
}

inline photo_list list_photos(const std::string& folder_or_file) { return try_list_photos(folder_or_file).value(); }

} // namespace ingrain
