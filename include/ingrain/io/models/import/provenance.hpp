/// What a file records about a tensor's part in the model that was exported.
#pragma once

#include <ingrain/io/models/import/refusal.hpp>

#include <set>

namespace ingrain::detail::importing {

enum class tensor_role : std::uint8_t { unknown, parameter, buffer };

struct provenance {
    tensor_role role = tensor_role::unknown;
    /// PyTorch's. Several share the tensor evenly and in order, as the directions of a recurrent layer do.
    std::vector<std::string> names{};
    bool folded = false;             ///< The exporter computed it from what the names stand for.
    std::set<std::string> aliases{}; ///< Of a tied weight.
    bool pruned = false;             ///< The exporter multiplied it by a mask, so its zeros must stay.
};

/// Whether it is like "layer1.0.conv.weight".
inline bool is_plain_name(std::string_view label) {
    const auto plain = [](unsigned char letter) {
        return letter < 128 && (std::isalnum(letter) != 0 || letter == '_' || letter == '.');
    };
    return !label.empty() && label.size() <= most_name_bytes && std::ranges::all_of(label, plain);
}

/// What comes before the last dot, if anything.
inline std::string stem_of(std::string_view label) {
    const std::size_t dot = label.rfind('.');
    return std::string(label.substr(0, dot == std::string_view::npos ? 0 : dot));
}

inline std::string leaf_of(std::string_view label) { return std::string(label.substr(label.rfind('.') + 1)); }

inline bool names_weight_or_bias(std::string_view label) {
    return is_plain_name(label) && (label.ends_with(".weight") || label.ends_with(".bias"));
}

} // namespace ingrain::detail::importing
