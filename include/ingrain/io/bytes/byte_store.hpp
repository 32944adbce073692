/// Where a data file's numbers are kept: in memory while they are few, and on a disk otherwise.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#include <sys/resource.h>

#include <cstdlib>

namespace ingrain {

/// A data file whose numbers take more bytes than this stays on the disk, unless its reader is given another limit.
inline constexpr std::size_t default_memory_limit = std::size_t{32} << 20U;

namespace detail {

class byte_store {
public:
    explicit byte_store(file_bytes bytes) : bytes_(std::move(bytes)) {}
    explicit byte_store(stored_file file) : file_(std::move(file)) {}

    static result<byte_store> open(const std::string& path, std::size_t memory_limit) {
        result<stored_file> opened = stored_file::open(path);
        if (!opened) return status(opened);
        stored_file& file = opened.value();
        if (file.size() > memory_limit) return byte_store(std::move(file));
        result<file_bytes> all = file.read(0, file.size());
        if (!all) return status(all);
        return byte_store(std::move(all).value());
    }

    std::uint64_t size() const { return file_ ? file_->size() : bytes_.size(); }

    /// The start of a range that lies within size(). Bytes from a disk arrive in `scratch`.
    result<const unsigned char*> view(std::uint64_t offset, std::size_t count, file_bytes& scratch) const {
        if (!file_) return bytes_.data() + offset;
        scratch.resize(count);
        if (status read = file_->read_into(offset, scratch); !read) return read;
        return scratch.data();
    }

    /// The first `most` bytes, or all if there are fewer.
    result<file_bytes> start(std::size_t most) const {
        const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(size(), most));
        return file_ ? file_->read(0, count) : file_bytes(bytes_.data(), bytes_.data() + count);
    }

private:
    file_bytes bytes_;
    std::optional<stored_file> file_;
};

/// $TMPDIR or else /var/tmp, since /tmp is often memory itself.
inline std::string spool_folder() {
    const char* const chosen = std::getenv("TMPDIR");
    return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

/// One that goes when it is closed, or none, with errno set.
inline descriptor nameless_file(const std::string& folder) {
    std::string path = folder + "/ingrain-XXXXXX";
    descriptor file(::mkostemp(path.data(), O_CLOEXEC));
    if (file) ::unlink(path.c_str());
    return file;
}

/// A write past this would end the process.
inline std::uint64_t largest_file() {
    rlimit most{};
    return ::getrlimit(RLIMIT_FSIZE, &most) == 0 ? most.rlim_cur : 0;
}

/// Collects numbers that had to be unpacked, parsed or reordered. Past the limit they go to a nameless file.
class byte_spool {
public:
    byte_spool(std::string source, std::size_t memory_limit) : source_(std::move(source)), limit_(memory_limit) {}

    std::uint64_t size() const { return written_ + pending_.size(); }

    status append(std::span<const unsigned char> bytes) {
        pending_.insert(pending_.end(), bytes.begin(), bytes.end());
        return pending_.size() > limit_ ? flush() : status{};
    }

    result<byte_store> finish() {
        if (!file_) return byte_store(std::move(pending_));
        if (status flushed = flush(); !flushed) return flushed;
        return byte_store(stored_file(source_, std::move(file_), written_));
    }

private:
    status flush() {
        const std::string folder = spool_folder();
        if (!file_) file_ = nameless_file(folder);
        if (!file_ || !file_.write(std::as_bytes(std::span(pending_))))
            return file_complaint(source_, "cannot unpack it into ", folder, ": ", system_message(),
                                  "; set TMPDIR to a folder with room");
        written_ += pending_.size();
        pending_.clear();
        return {};
    }

    std::string source_;
    std::size_t limit_;
    file_bytes pending_;
    descriptor file_;
    std::uint64_t written_ = 0;
};

} // namespace detail
} // namespace ingrain
