/// Memory to lend to a trainer.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

namespace support {

/// Starts out poisoned, and has guard bytes behind it.
class aligned_bytes {
public:
    explicit aligned_bytes(std::size_t size) : storage_(size + 2 * ingrain::memory_alignment, poison_byte) {
        void* start = storage_.data();
        std::size_t room = storage_.size();
        bytes_ = {static_cast<std::byte*>(std::align(ingrain::memory_alignment, size, start, room)), size};
    }
    aligned_bytes(const aligned_bytes&) = delete;
    aligned_bytes& operator=(const aligned_bytes&) = delete;

    std::span<std::byte> span() const { return bytes_; }
    std::vector<std::byte> copy() const { return {bytes_.begin(), bytes_.end()}; }

    /// Makes every float and double NaN, and every integer -1.
    void poison() { std::ranges::fill(bytes_, poison_byte); }

    bool guard_intact() const {
        return std::count(bytes_.data() + bytes_.size(), bytes_.data() + bytes_.size() + ingrain::memory_alignment,
                          poison_byte) == ingrain::memory_alignment;
    }

private:
    static constexpr std::byte poison_byte{0xff};

    std::vector<std::byte> storage_;
    std::span<std::byte> bytes_;
};

} // namespace support
