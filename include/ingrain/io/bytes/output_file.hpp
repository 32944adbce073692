/// Writes a file all at once or not at all: a kill, a power cut or a full disk leaves the old one whole.
#pragma once

#include <ingrain/io/bytes/file_paths.hpp>
#include <ingrain/io/bytes/file_rights.hpp>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ranges>

namespace ingrain {

/// Numbers or letters that lie side by side in memory.
template <class Data>
concept plain_range = std::ranges::contiguous_range<Data> && std::is_arithmetic_v<std::ranges::range_value_t<Data>> &&
                      !std::is_array_v<Data>; // A string literal would bring its NUL along.

/// The bytes go to a temporary file beside the target, which commit() renames and the destructor otherwise removes.
/// A file that is replaced keeps its owner and permissions, and a link is written through. A device, a pipe or a
/// descriptor such as /dev/stdout is written directly, from where it stands.
class output_file {
public:
    output_file(std::string path, const file_rights& rights) : path_(std::move(path)) { state_ = open(rights); }
    explicit output_file(std::string path, mode_t mode = 0666) : output_file(std::move(path), file_rights{mode}) {}
    output_file(const output_file&) = delete;
    output_file(output_file&&) = delete;
    output_file& operator=(const output_file&) = delete;
    output_file& operator=(output_file&&) = delete;
    ~output_file() {
        if (!temporary_.empty()) ::unlink(temporary_.c_str());
    }

    /// The first failure so far. After one, writes do nothing and commit() returns it.
    const status& state() const { return state_; }

    template <plain_range Data> void write(const Data& data) {
        if (state_ && !file_.write(std::as_bytes(std::span(std::ranges::data(data), std::ranges::size(data)))))
            state_ = failed();
    }

    status commit() { return !state_ || temporary_.empty() ? state_ : state_ = publish(); }

private:
    status publish() {
        if (::fsync(file_.number()) != 0) return failed();
        if (in_place_) return overwrite();
        if (::rename(temporary_.c_str(), target_.c_str()) != 0) return errno == EBUSY ? overwrite() : failed();
        temporary_.clear();
        // The new name lasts once the folder is on the disk too. Either file is whole if this fails.
        const std::filesystem::path folder = target_.parent_path();
        if (const detail::descriptor listing(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)); listing)
            ::fsync(listing.number());
        return {};
    }

    status open(const file_rights& rights) {
        struct stat old = {};
        const bool exists = ::stat(path_.c_str(), &old) == 0;
        if (path_.empty() || (!exists && errno != ENOENT)) return failed();
        target_ = followed(path_);
        if (exists && (!S_ISREG(old.st_mode) || detail::names_descriptor(target_))) return open_stream(old);
        if (exists && ::access(path_.c_str(), W_OK) != 0) return failed();

        if (!exists && ::stat(rights.part_of.c_str(), &old) != 0)
            return open_temporary(rights.mode_in(target_.parent_path()));

        if (status opened = open_temporary(S_IRUSR | S_IWUSR); !opened) return opened;
        const mode_t mode = exists ? (old.st_mode | (rights.mode & S_IXUSR)) & 0777U
                                   : old.st_mode & rights.mode & detail::permissions_within(rights.sources, old.st_gid);
        in_place_ =
            !detail::copy_rights(exists ? path_ : rights.part_of, old, mode, file_) && exists && old.st_nlink == 1;
        return {};
    }

    /// A file behind one of this process's descriptors is not opened anew, which would lose its position.
    status open_stream(const struct stat& about) {
        std::fflush(nullptr);
        const bool held = (S_ISREG(about.st_mode) || S_ISSOCK(about.st_mode)) &&
                          (target_.parent_path() == "/dev/fd" ||
                           target_.native().starts_with((followed("/proc/self") / "").native()));
        file_ = detail::descriptor(held ? ::fcntl(std::atoi(target_.filename().c_str()), F_DUPFD_CLOEXEC, 0)
                                        : ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
        if (!file_) return failed();
        return (::fcntl(file_.number(), F_GETFL) & O_ACCMODE) == O_RDONLY ? failed(EBADF) : status{};
    }

    status open_temporary(mode_t mode) {
        static std::atomic<unsigned> made{0};
        while (!file_) {
            const std::string candidate = target_.parent_path() / text<64>{".ingrain-", ::getpid(), "-", made++}.view();
            file_ = detail::descriptor(::open(candidate.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
            if (file_)
                temporary_ = candidate;
            else if (errno != EEXIST)
                return failed();
        }
        return {};
    }

    /// For a file that a new one cannot stand in for: it is another user's, or a mount point. The temporary file is
    /// whole meanwhile, and stays if this fails.
    status overwrite() {
        const detail::descriptor old(::open(target_.c_str(), O_WRONLY | O_CLOEXEC));
        if (!old) return failed();
        std::vector<std::byte> piece(1 << 16);
        off_t done = 0;
        ssize_t got = 0;
        while ((got = ::pread(file_.number(), piece.data(), piece.size(), done)) > 0 &&
               old.write(std::span(piece).first(static_cast<std::size_t>(got))))
            done += got;
        if (got == 0 && ::ftruncate(old.number(), done) == 0 && ::fsync(old.number()) == 0) return {};
        const std::string cause = detail::system_message();
        return detail::file_complaint(path_, "cannot write it: ", cause, "; its new content is in ",
                                      std::exchange(temporary_, {}));
    }

    status failed(int code = errno) const {
        return detail::file_complaint(path_, "cannot write it: ", detail::system_message(code));
    }

    std::string path_;
    std::filesystem::path target_;
    std::string temporary_;
    detail::descriptor file_;
    bool in_place_ = false;
    status state_;
};

namespace detail {

/// Replaces a file with the given bytes or text.
template <plain_range Data> status write_file(const std::string& path, const Data& data, const file_rights& rights) {
    output_file file(path, rights);
    file.write(data);
    return file.commit();
}
template <plain_range Data> status write_file(const std::string& path, const Data& data, mode_t mode = 0666) {
    return write_file(path, data, file_rights{mode});
}

} // namespace detail
} // namespace ingrain
