/// Writes a file all at once or not at all: a kill, a power cut or a full disk leaves the old one whole.
#pragma once

#include <ingrain/io/stored_file.hpp>

#include <atomic>
#include <filesystem>
#include <ranges>

namespace ingrain::detail {

template <class Data>
concept plain_range = std::ranges::contiguous_range<Data> && std::is_arithmetic_v<std::ranges::range_value_t<Data>> &&
                      !std::is_array_v<Data>; // A string literal would bring its NUL along.

/// The bytes go to a temporary file beside the target, which commit() renames and the destructor otherwise removes.
/// A file that is replaced keeps its permissions, and a link is written through. A device or a pipe is written
/// directly.
class output_file {
public:
    explicit output_file(std::string path, mode_t mode = 0666) : path_(std::move(path)) { open(mode); }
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
        if (state_ && !file_.write(std::as_bytes(std::span(std::ranges::data(data), std::ranges::size(data))))) fail();
    }

    status commit() {
        if (!state_ || temporary_.empty()) return state_;
        if (::fsync(file_.number()) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0) {
            fail();
            return state_;
        }
        temporary_.clear();
        // The new name lasts once the folder is on the disk too. Either file is whole if this fails.
        const std::filesystem::path folder = target_.parent_path() / ".";
        if (const descriptor listing(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)); listing) ::fsync(listing.number());
        return {};
    }

private:
    void open(mode_t mode) {
        struct stat old = {};
        const bool exists = ::stat(path_.c_str(), &old) == 0;
        if (path_.empty() || (!exists && errno != ENOENT) || (exists && ::access(path_.c_str(), W_OK) != 0))
            return fail();
        if (exists && !S_ISREG(old.st_mode)) {
            file_ = descriptor(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
            return file_ ? void() : fail();
        }
        target_ = path_;
        for (std::error_code unread; std::filesystem::is_symlink(target_, unread);)
            target_ = target_.parent_path() / std::filesystem::read_symlink(target_, unread);
        open_temporary(mode);
        if (file_ && exists) ::fchmod(file_.number(), (old.st_mode | (mode & S_IXUSR)) & 0777);
    }

    void open_temporary(mode_t mode) {
        static std::atomic<unsigned> made{0};
        while (!file_) {
            const std::string candidate = target_.parent_path() / text<64>{".ingrain-", ::getpid(), "-", made++}.view();
            file_ = descriptor(::open(candidate.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
            if (file_)
                temporary_ = candidate;
            else if (errno != EEXIST)
                return fail();
        }
    }

    void fail() { state_ = file_complaint(path_, "cannot write it: ", system_message()); }

    std::string path_;
    std::filesystem::path target_;
    std::string temporary_;
    descriptor file_;
    status state_;
};

/// Replaces a file with the given bytes or text.
template <plain_range Data> status write_file(const std::string& path, const Data& data, mode_t mode = 0666) {
    output_file file(path, mode);
    file.write(data);
    return file.commit();
}

} // namespace ingrain::detail
