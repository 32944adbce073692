/// Stands in for the header of `ingrain import --embed`, with weights from a formula in place of a file's.
#pragma once

#include <ingrain/ingrain.hpp>

namespace pretrained {

/// Evenly spread over [-1, 1).
constexpr float noise(std::uint32_t& state) {
    return static_cast<float>((state = state * 1664525U + 1013904223U) >> 8U) * 0x1p-23F - 1;
}

/// Filters have He's variance; norms are near the identity.
template <ingrain::weight_owner Trainer, std::size_t Index>
inline constexpr auto values = [] {
    constexpr ingrain::parameter_info each = Trainer::parameters()[Index];
    const bool filter = each.shape.rank > 1, factor = each.name.ends_with("weight") || each.name.ends_with("var");
    const float centre = !filter && factor ? 1 : 0;
    const float spread = filter ? (each.shape.size(1) < 16 ? 0.8F : 0.3F) : 0.1F;
    std::array<float, static_cast<std::size_t>(each.shape.size())> all{};
    for (std::uint32_t state = Index; float& value : all) value = centre + spread * noise(state);
    return all;
}();

template <ingrain::weight_owner Trainer>
inline constexpr auto weights = []<std::size_t... Index>(std::index_sequence<Index...>) {
    constexpr auto all = Trainer::parameters();
    return std::array{ingrain::named_values{all[Index].name, values<Trainer, Index>}...};
}(std::make_index_sequence<Trainer::parameters().size()>{});

} // namespace pretrained
