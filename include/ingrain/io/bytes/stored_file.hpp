/// Reads any part of a file on a disk.
#pragma once

#include <ingrain/base/status.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <string>
#include <system_error>
#include <vector>

namespace ingrain::detail {

using file_bytes = std::vector<unsigned char>;

inline std::string_view as_text(std::span<const unsigned char> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Names the file, by the end of its path if the whole would leave no room for the cause.
template <text_part... Parts> status file_complaint(std::string_view path, const Parts&... cause) {
    constexpr std::size_t most = 120;
    const std::size_t skipped = path.size() - std::min(path.size(), most);
    return status(failure::bad_file, skipped > 0 ? "..." : "", path.substr(skipped), ": ", cause...);
}

/// A name from a file, without what would move a terminal's cursor or crowd out the rest of a message.
inline text<80> printable_name(std::string_view label) {
    text<80> shown;
    for (const char letter : label.substr(0, 76))
        shown.append(std::string_view(static_cast<unsigned char>(letter) < ' ' || letter == '\x7f' ? "?" : &letter, 1));
    shown.append(label.size() > 76 ? "..." : "");
    return shown;
}

inline std::string system_message(int code = errno) { return std::generic_category().message(code); }

/// Owns a POSIX file descriptor, or -1.
class descriptor {
public:
    explicit descriptor(int number = -1) : number_(number) {}
    descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    descriptor& operator=(descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    descriptor(const descriptor&) = delete;
    descriptor& operator=(const descriptor&) = delete;
    ~descriptor() {
        if (number_ >= 0) ::close(number_);
    }

    explicit operator bool() const { return number_ >= 0; }
    int number() const { return number_; }

    /// False, with errno set, unless all of it was written.
    bool write(std::span<const std::byte> left) const {
        while (!left.empty()) {
            const ssize_t put = ::write(number_, left.data(), left.size());
            if (put < 0 && errno != EINTR) return false;
            if (put > 0) left = left.subspan(static_cast<std::size_t>(put));
        }
        return true;
    }

private:
    int number_;
};

/// A regular file. No read allocates more than the file holds, whatever a header in it claims.
class stored_file {
public:
    stored_file(std::string path, descriptor file, std::uint64_t size)
        : path_(std::move(path)), file_(std::move(file)), size_(size) {}

    static result<stored_file> open(std::string path) {
        // Without O_NONBLOCK, opening a pipe would wait for its writer.
        descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        struct stat about = {};
        if (!file || ::fstat(file.number(), &about) != 0)
            return file_complaint(path, "cannot open it: ", system_message());
        if (!S_ISREG(about.st_mode))
            return file_complaint(path, "it is ", S_ISDIR(about.st_mode) ? "a folder" : "a pipe or a device",
                                  ", not a file");
        return stored_file(std::move(path), std::move(file), static_cast<std::uint64_t>(about.st_size));
    }

    const std::string& path() const { return path_; }
    std::uint64_t size() const { return size_; }
    int number() const { return file_.number(); }

    /// As it is now, or all zeros.
    struct stat about() const {
        struct stat now = {};
        ::fstat(file_.number(), &now);
        return now;
    }
    template <text_part... Parts> status complaint(const Parts&... cause) const {
        return file_complaint(path_, cause...);
    }

    /// Fills all of `target`, or fails.
    status read_into(std::uint64_t offset, std::span<unsigned char> target) const {
        if (status inside = check_range(offset, target.size()); !inside) return inside;
        for (std::size_t done = 0; done < target.size();) {
            const ssize_t got =
                ::pread(file_.number(), &target[done], target.size() - done, static_cast<off_t>(offset + done));
            if (got == 0) return complaint("it was cut short while it was being read");
            if (got < 0 && errno != EINTR) return complaint("cannot read it: ", system_message());
            if (got > 0) done += static_cast<std::size_t>(got);
        }
        return {};
    }

    result<file_bytes> read(std::uint64_t offset, std::uint64_t count) const {
        if (status inside = check_range(offset, count); !inside) return inside;
        if (std::cmp_greater(count, file_bytes().max_size())) return complaint("it is more than memory can address");
        file_bytes bytes(static_cast<std::size_t>(count));
        if (status filled = read_into(offset, bytes); !filled) return filled;
        return bytes;
    }

private:
    status check_range(std::uint64_t offset, std::uint64_t count) const {
        if (offset <= size_ && count <= size_ - offset) return {};
        return complaint("it is truncated: it has ", size_, " bytes, too few for ", count, " at offset ", offset);
    }

    std::string path_;
    descriptor file_;
    std::uint64_t size_;
};

/// All of a file, which is refused if it has more than `most` bytes.
inline result<file_bytes> read_file(const std::string& path, std::uint64_t most = UINT64_MAX) {
    result<stored_file> opened = stored_file::open(path);
    if (!opened) return status(opened);
    const stored_file& file = opened.value();
    if (file.size() > most) return file.complaint("it has ", file.size(), " bytes; the limit is ", most);
    return file.read(0, file.size());
}

} // namespace ingrain::detail
