/// All the bytes of a file, which its copies share: mapped if the file is large, and otherwise in memory.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>

#include <sys/mman.h>

#include <memory>
#include <mutex>

namespace ingrain::detail {

/// Renaming or removing the file does a mapping no harm. Writing into the file shows through, and reading what was cut
/// off ends the process, so call `unchanged` first.
class file_mapping {
public:
    /// Maps nothing where that fails, or where `detach` could not keep the address.
    explicit file_mapping(stored_file file) : file_(std::move(file)), first_(file_.about()) {
#ifdef MREMAP_FIXED
        const auto size = static_cast<std::size_t>(file_.size());
        if (size != file_.size()) return;
        void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.number(), 0);
        if (start != MAP_FAILED) bytes_ = {static_cast<unsigned char*>(start), size};
#endif
    }
    file_mapping(const file_mapping&) = delete;
    file_mapping& operator=(const file_mapping&) = delete;
    ~file_mapping() {
        if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
    }

    const stored_file& file() const { return file_; }
    std::span<const unsigned char> bytes() const { return bytes_; }

    bool is_at(const std::string& path) const {
        struct stat other = {};
        return ::stat(path.c_str(), &other) == 0 && other.st_dev == first_.st_dev && other.st_ino == first_.st_ino;
    }

    status unchanged() const {
        const std::scoped_lock alone(lock_);
        return detached_ ? status{} : is_as_first();
    }

    /// Its pages stop counting as this process's, until they are read again.
    void release() const {
        const std::scoped_lock alone(lock_);
        if (!detached_) ::madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED);
    }

    /// Puts a copy at the same address, after which nothing that happens to the file matters.
    status detach() {
        const std::scoped_lock alone(lock_);
        if (detached_) return {};
#ifdef MREMAP_FIXED
        const std::size_t size = bytes_.size();
        void* const copy = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (copy == MAP_FAILED) return too_large();
        ::madvise(bytes_.data(), size, MADV_DONTNEED);
        status outcome = file_.read_into(0, {static_cast<unsigned char*>(copy), size});
        if (status intact = is_as_first(); !intact) outcome = intact;
        if (outcome && ::mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()) == MAP_FAILED)
            outcome = too_large();
        if (!outcome) {
            ::munmap(copy, size);
            return outcome;
        }
#endif
        detached_ = true;
        return {};
    }

private:
    status is_as_first() const {
#ifdef MREMAP_FIXED
        const struct stat now = file_.about();
        if (now.st_size != first_.st_size || now.st_mtim.tv_sec != first_.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != first_.st_mtim.tv_nsec)
            return file_.complaint("it was overwritten after it was read; read it again");
#endif
        return {};
    }

    status too_large() const {
        return status(failure::out_of_resources, file_.complaint("there is too little memory to hold it").message());
    }

    stored_file file_;
    struct stat first_;
    std::span<unsigned char> bytes_;
    mutable std::mutex lock_;
    bool detached_ = false;
};

class file_content {
public:
    template <std::convertible_to<std::shared_ptr<const file_bytes>> Held>
    file_content(const Held& held) : owner_(held), bytes_(*held) {}

    file_content(std::shared_ptr<const void> owner, std::span<const unsigned char> bytes)
        : owner_(std::move(owner)), bytes_(bytes) {}

    /// Refuses a file of more than `most` bytes.
    static result<file_content> open(const std::string& path, std::uint64_t most) {
        result<stored_file> opened = stored_file::open(path);
        if (!opened) return status(opened);
        stored_file& file = opened.value();
        if (file.size() > most) return file.complaint("it has ", file.size(), " bytes; the limit is ", most);
        if (file.size() <= default_memory_limit) return in_memory(file);
        const auto mapping = std::make_shared<file_mapping>(std::move(file));
        if (mapping->bytes().empty()) return in_memory(mapping->file());
        return file_content(mapping);
    }

    /// They stay where they are while `owner` lives.
    std::span<const unsigned char> bytes() const { return bytes_; }
    const std::shared_ptr<const void>& owner() const { return owner_; }
    /// Null for bytes in memory.
    const std::shared_ptr<file_mapping>& mapping() const { return mapping_; }

private:
    explicit file_content(const std::shared_ptr<file_mapping>& mapping)
        : owner_(mapping), mapping_(mapping), bytes_(mapping->bytes()) {}

    static result<file_content> in_memory(const stored_file& file) {
        result<file_bytes> all = file.read(0, file.size());
        if (!all) return status(all);
        return file_content(std::make_shared<const file_bytes>(std::move(all).value()));
    }

    std::shared_ptr<const void> owner_;
    std::shared_ptr<file_mapping> mapping_;
    std::span<const unsigned char> bytes_;
};

} // namespace ingrain::detail
