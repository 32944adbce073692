/// Rows of one size that are filled in any order: in memory while they are few, and in a nameless file otherwise.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>

#include <sys/statvfs.h>

namespace ingrain::detail {

class row_store {
public:
    /// One that keeps nothing.
    row_store() = default;

    /// It keeps nothing if the rows would take over half of the disk's free room.
    row_store(std::size_t rows, std::size_t row_bytes, std::size_t memory_limit) : row_bytes_(row_bytes) {
        const std::uint64_t bytes = std::uint64_t{rows} * row_bytes;
        if (bytes <= memory_limit) {
            memory_.resize(static_cast<std::size_t>(bytes));
        } else {
            descriptor file = nameless_file(spool_folder());
            struct statvfs disk = {};
            if (!file || ::fstatvfs(file.number(), &disk) != 0 ||
                bytes > std::uint64_t{disk.f_bavail} * disk.f_frsize / 2 || bytes > largest_file())
                return;
            file_.emplace(spool_folder(), std::move(file), bytes);
        }
        filled_.resize(rows);
    }

    bool keeps() const { return !filled_.empty(); }
    bool on_disk() const { return file_.has_value(); }
    std::uint64_t bytes() const { return std::uint64_t{filled_.size()} * row_bytes_; }
    std::size_t memory_bytes() const { return memory_.size(); }
    bool has(std::size_t row) const { return row < filled_.size() && filled_[row]; }

    /// If the disk has filled up meanwhile, the row is not kept.
    void put(std::size_t row, const unsigned char* source) {
        if (!keeps()) return;
        if (!file_) std::copy_n(source, row_bytes_, memory_.data() + row * row_bytes_);
        const auto offset = static_cast<off_t>(std::uint64_t{row} * row_bytes_);
        filled_[row] = !file_ || std::cmp_equal(::pwrite(file_->number(), source, row_bytes_, offset), row_bytes_);
    }

    /// One that it has.
    status get(std::size_t row, unsigned char* target) const {
        if (file_) return file_->read_into(std::uint64_t{row} * row_bytes_, {target, row_bytes_});
        std::copy_n(memory_.data() + row * row_bytes_, row_bytes_, target);
        return {};
    }

private:
    std::size_t row_bytes_ = 0;
    std::vector<bool> filled_;
    file_bytes memory_;
    std::optional<stored_file> file_;
};

} // namespace ingrain::detail
