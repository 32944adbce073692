/// The frozen region as an image that can lie in flash or in a mapped file: a label, then the region as kernels read
/// it.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/base/status.hpp>
#include <ingrain/exec/manifest.hpp>

#include <cstring>
#include <span>

namespace ingrain::detail {

/// Says what an image fits. It has the same bytes on 32-bit and 64-bit targets.
struct alignas(memory_alignment) image_label {
    std::uint64_t format = 0x016e'6961'7267'6e69U; ///< "ingrain" and a version, in the target's byte order.
    std::uint64_t model = 0; ///< A digest of all parameters' names and shapes, and which are frozen.
    std::uint64_t order = 0; ///< A digest of how the frozen ones are stored.
    std::uint64_t bytes = 0; ///< Of the region that follows.
    std::uint64_t unused[4]{};
};

constexpr image_label label_for(std::span<const placed_parameter> table, isize scalar_bytes, isize region_bytes) {
    const auto mix = [](std::uint64_t& digest, std::integral auto... numbers) {
        ((digest = random_stream(digest).bits(static_cast<std::uint64_t>(numbers))), ...);
    };
    image_label label{.bytes = static_cast<std::uint64_t>(region_bytes)};
    mix(label.order, scalar_bytes);
    for (const placed_parameter& each : table) {
        mix(label.model, hash(each.name), each.frozen, each.shape.rank);
        for (int axis = 0; axis < each.shape.rank; ++axis) mix(label.model, each.shape[axis]);
        if (const packing& order = each.packing; each.frozen)
            mix(label.order, each.offset, order.outputs, order.inputs, order.taps, order.groups, order.panel,
                order.lanes);
    }
    return label;
}

/// It reads the label alone, so a mapped file is paged in only as kernels need it.
inline status check_image(std::span<const std::byte> image, const image_label& expected) {
    const auto refusal = [](const auto&... cause) {
        return status(failure::invalid_argument, "frozen_image ", cause...);
    };
    image_label found{.format = 0};
    if (image.size() >= sizeof found) std::memcpy(&found, image.data(), sizeof found);
    if (found.format != expected.format) return refusal("is not an image of frozen weights, or not of this version");
    if (found.model != expected.model) return refusal("is of another model, or one with other layers frozen");
    if (found.order != expected.order || found.bytes != expected.bytes)
        return refusal("is packed for another architecture, backend or precision; make it again for this one");
    if (const std::uint64_t whole = sizeof found + expected.bytes; image.size() < whole)
        return refusal("is cut short: it has ", image.size(), " of ", whole, " bytes");
    if (reinterpret_cast<std::uintptr_t>(image.data()) % memory_alignment != 0)
        return refusal("must start on a multiple of ", memory_alignment, " bytes");
    return {};
}

} // namespace ingrain::detail
