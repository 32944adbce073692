/// The four regions of memory, on the heap or in the caller's buffers.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/exec/frozen_image.hpp>
#include <ingrain/ir/program.hpp>

#include <array>
#include <memory>
#include <new>
#include <span>

namespace ingrain {

/// Memory of the caller's. Each buffer starts on a multiple of memory_alignment, holds at least its region's bytes and
/// outlives its user. A region that is given none comes from the heap.
struct buffers {
    std::span<std::byte> frozen_weights{};
    std::span<std::byte> trainable_weights{};
    std::span<std::byte> optimizer_state{};
    std::span<std::byte> workspace{};
    /// In place of `frozen_weights`: those weights ready for use, from `frozen_image` or `embedded`. It is never
    /// written, so it may lie in flash or in a mapped file.
    std::span<const std::byte> frozen_image{};
};

namespace detail {

using region_sizes = std::array<isize, region_count>;

struct release_aligned {
    void operator()(std::byte* block) const { ::operator delete(block, std::align_val_t{memory_alignment}); }
};
using aligned_block = std::unique_ptr<std::byte, release_aligned>;

/// Uninitialised, and null if there is no room.
inline aligned_block allocate_aligned(isize bytes) {
    return aligned_block(static_cast<std::byte*>(
        ::operator new(static_cast<std::size_t>(bytes), std::align_val_t{memory_alignment}, std::nothrow)));
}
inline status cannot_allocate(isize bytes) {
    return status(failure::out_of_resources, "cannot allocate ", bytes, " bytes");
}

class memory {
public:
    status acquire(const region_sizes& sizes, buffers given, const image_label& expected) {
        if (given.frozen_image.data() != nullptr) {
            if (given.frozen_weights.data() != nullptr)
                return status(failure::invalid_argument, "give buffers either frozen_weights or frozen_image");
            if (status fits = check_image(given.frozen_image, expected); !fits) return fits;
            image_ = given.frozen_image;
            // Kernels take all operands through one type of pointer; the plan writes no frozen one.
            given.frozen_weights = {const_cast<std::byte*>(image_.data()) + sizeof expected,
                                    image_.size() - sizeof expected};
        }
        const std::array offered{given.frozen_weights, given.trainable_weights, given.optimizer_state, given.workspace};
        isize missing = 0;
        for (std::size_t at = 0; at < offered.size(); ++at) {
            if (offered[at].data() == nullptr)
                missing += sizes[at];
            else if (status checked = check(offered, at, sizes); !checked)
                return checked;
        }
        if (missing > 0) {
            heap_ = allocate_aligned(missing);
            if (!heap_) return cannot_allocate(missing);
        }
        std::byte* next = heap_.get();
        for (std::size_t at = 0; at < offered.size(); ++at)
            starts_[at] = offered[at].data() != nullptr ? offered[at].data() : std::exchange(next, next + sizes[at]);
        return {};
    }

    const std::array<std::byte*, region_count>& starts() const { return starts_; }

    std::span<std::byte> whole(region which, std::size_t bytes) const { return {at<std::byte>(which, 0), bytes}; }
    /// Empty unless the frozen region lies in one.
    std::span<const std::byte> image() const { return image_; }
    bool read_only(const placed_parameter& each) const { return each.frozen && !image_.empty(); }

    /// From now on a region is another block.
    void redirect(region which, std::byte* start) { starts_[static_cast<std::size_t>(which)] = start; }

    template <copyable Element> Element* at(region which, isize offset) const {
        return static_cast<Element*>(static_cast<void*>(starts_[static_cast<std::size_t>(which)] + offset));
    }

private:
    static status check(const std::array<std::span<std::byte>, region_count>& offered, std::size_t at,
                        const region_sizes& sizes) {
        constexpr std::array names{"frozen_weights", "trainable_weights", "optimizer_state", "workspace"};
        const auto address = [&](std::size_t which) { return reinterpret_cast<std::uintptr_t>(offered[which].data()); };
        const auto end = [&](std::size_t which) { return address(which) + static_cast<std::uintptr_t>(sizes[which]); };
        if (std::ssize(offered[at]) < sizes[at])
            return status(failure::invalid_argument, "buffer ", names[at], " has ", offered[at].size(),
                          " bytes; the model needs ", sizes[at]);
        if (sizes[at] > 0 && address(at) % memory_alignment != 0)
            return status(failure::invalid_argument, "buffer ", names[at], " must start on a multiple of ",
                          memory_alignment, " bytes");
        for (std::size_t other = 0; other < at; ++other)
            if (address(other) != 0 && std::max(address(at), address(other)) < std::min(end(at), end(other)))
                return status(failure::invalid_argument, "buffers ", names[other], " and ", names[at], " overlap");
        return {};
    }

    std::array<std::byte*, region_count> starts_{};
    std::span<const std::byte> image_;
    aligned_block heap_;
};

INGRAIN_COLD inline status cannot_change(const placed_parameter& each) {
    return status(failure::invalid_argument, "'", each.name,
                  "' is frozen in a read-only image; to change it, make a new image or do without frozen_image");
}

} // namespace detail
} // namespace ingrain
