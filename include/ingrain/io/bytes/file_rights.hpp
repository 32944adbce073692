/// Who may use a file that is written.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#ifdef __linux__
#include <sys/xattr.h>
#endif

namespace ingrain {
namespace detail {

/// The permissions that all of `sources` give, and so that a copy in `group` may have. Its owner may do anything.
inline mode_t permissions_within(const std::vector<std::string>& sources, gid_t group) {
    mode_t allowed = 0777;
    for (const std::string& path : sources) {
        struct stat about = {};
        if (::stat(path.c_str(), &about) != 0) continue;
        const mode_t others = about.st_mode & S_IRWXO;
        mode_t given = about.st_gid == group ? about.st_mode : others << 3U | others;
        given |= (given & 0444U) >> 2U; // Who may read a model may run a program that is made of it.
        allowed &= given | S_IRWXU;
    }
    return allowed;
}

/// The group that a new file gets in a folder.
inline gid_t group_in(const std::string& folder) {
    struct stat about = {};
    return ::stat(folder.c_str(), &about) == 0 && (about.st_mode & S_ISGID) != 0 ? about.st_gid : ::getegid();
}

/// Gives `file` the access control list of `path`, or none if that has none.
inline void copy_access_list([[maybe_unused]] const std::string& path, [[maybe_unused]] const descriptor& file) {
#ifdef __linux__
    constexpr const char* key = "system.posix_acl_access";
    std::vector<char> list(1 << 16);
    if (const ssize_t size = ::getxattr(path.c_str(), key, list.data(), list.size()); size > 0)
        ::fsetxattr(file.number(), key, list.data(), static_cast<std::size_t>(size), 0);
    else
        ::fremovexattr(file.number(), key);
#endif
}

/// Gives `file` the owner, group and access list of `path`, which `about` describes, and these permissions. False if
/// the owner or the group is not this process's to give.
inline bool copy_rights(const std::string& path, const struct stat& about, mode_t mode, const descriptor& file) {
    const bool in_group = ::fchown(file.number(), static_cast<uid_t>(-1), about.st_gid) == 0;
    copy_access_list(path, file);
    ::fchmod(file.number(), in_group ? mode : mode & (0707U | (mode & S_IRWXO) << 3U));
    return ::fchown(file.number(), about.st_uid, static_cast<gid_t>(-1)) == 0 && in_group;
}

} // namespace detail

/// Of a file that does not exist yet. One that does keeps its own.
struct file_rights {
    mode_t mode = 0666;                 ///< Before the umask.
    std::vector<std::string> sources{}; ///< The files that its content comes from: it is no more open than they are.
    std::string part_of{};              ///< If this file exists, the new one gets its owner and permissions.

    /// The permissions, before the umask, that such a file gets in a folder.
    mode_t mode_in(const std::string& folder) const {
        return mode & detail::permissions_within(sources, detail::group_in(folder));
    }
};

} // namespace ingrain
