/// Hands blocks of bytes from one thread to another. Neither ever waits, and the reader sees only whole blocks.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

namespace ingrain::detail {

/// The writer has one block and the reader another; each trades its own for the third.
class triple_buffer {
public:
    explicit triple_buffer(std::span<const std::byte> first)
        : lines_each_(first.size() / sizeof(line) + 1), lines_(3 * lines_each_) {
        std::copy_n(first.data(), first.size(), block(reading_));
    }

    void write(std::span<const std::byte> bytes) {
        std::copy_n(bytes.data(), bytes.size(), block(writing_));
        writing_ = spare_.exchange(writing_ | fresh, std::memory_order_acq_rel) & ~fresh;
    }

    /// Moves the reader on to the last block written. False if it has that already.
    bool advance() {
        if ((spare_.load(std::memory_order_relaxed) & fresh) == 0) return false;
        reading_ = spare_.exchange(reading_, std::memory_order_acq_rel) & ~fresh;
        return true;
    }
    std::byte* reading() { return block(reading_); }

private:
    struct alignas(memory_alignment) line {
        std::byte bytes[memory_alignment];
    };
    static constexpr unsigned fresh = 4;

    std::byte* block(unsigned index) {
        return static_cast<std::byte*>(static_cast<void*>(&lines_[index * lines_each_]));
    }

    std::size_t lines_each_;
    std::vector<line> lines_;
    unsigned writing_ = 0;
    unsigned reading_ = 1;
    std::atomic<unsigned> spare_{2};
};

} // namespace ingrain::detail
