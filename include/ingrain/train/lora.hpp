/// Merges what LoRA layers have learnt into their weights.
#pragma once

#include <ingrain/train/weight_front.hpp>

namespace ingrain {

/// Adds each LoRA layer's product to its weight and zeroes its B, which leaves what the model computes as it was. Its
/// weights then serve the same model without LoRA. It fails, and changes nothing, if they lie in a read-only image.
template <weight_owner Owner> status try_merge_lora(Owner& owner) {
    constexpr std::string_view mark = ".lora_scale";
    for (const parameter_info& each : detail::table_of(owner)) {
        if (!each.name.ends_with(mark)) continue;
        const std::string_view layer = each.name.substr(0, each.name.size() - mark.size());
        const name whole{layer, ".weight"}, second{layer, ".lora_B.weight"};
        auto weight = owner.parameter(whole), up = owner.parameter(second);
        const auto down = owner.parameter(name{layer, ".lora_A.weight"});
        const auto scale = *owner.parameter(each.name).data();
        for (std::size_t unit = 0; unit < up.shape()[0]; ++unit)
            for (std::size_t inner = 0; inner < up.shape()[1]; ++inner)
                for (std::size_t input = 0; input < down.shape()[1]; ++input)
                    weight(unit, input) += scale * up(unit, inner) * down(inner, input);
        up.fill(0);
        if (status written = owner.try_set_parameter(whole, weight); !written) return written;
        if (status written = owner.try_set_parameter(second, up); !written) return written;
    }
    return {};
}
template <weight_owner Owner> void merge_lora(Owner& owner) { try_merge_lora(owner).check(); }

} // namespace ingrain
