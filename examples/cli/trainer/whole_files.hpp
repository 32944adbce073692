/// Reads or replaces a whole file.
#pragma once

#include "request.hpp"

#include <ingrain/io/files.hpp>

#include <fstream>

namespace ingrain::cli {

inline std::string content_of(const std::filesystem::path& path) {
    std::error_code unread;
    const std::uintmax_t size = std::filesystem::file_size(path, unread);
    if (unread) refuse(path.native(), ": cannot read it: ", unread.message());
    std::string content(static_cast<std::size_t>(size), '\0');
    if (!std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content)))
        refuse(path.native(), ": cannot read it: ", std::generic_category().message(errno));
    return content;
}

inline status replace_file(const std::string& path, std::string_view content, const file_rights& rights = {}) {
    output_file file(path, rights);
    file.write(content);
    return file.commit();
}

} // namespace ingrain::cli
