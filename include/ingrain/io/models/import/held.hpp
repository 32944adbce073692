/// Holds the constants that only look like weights: what the file records as buffers, and otherwise what no layer owns.
#pragma once

#include <ingrain/io/models/import/importer.hpp>
#include <ingrain/io/models/import/weight_finder.hpp>

namespace ingrain::detail::importing {

/// Gives each parameter the reals that repeat its own. One whose copies serve something else too cannot change.
inline void hand_out_repetitions(importer& in) {
    if (in.model.repeated.empty()) return;
    place_marks fixed = in.pinned;
    for (const parameter& own : in.model.parameters)
        if (own.kind == parameter_kind::constant) fixed.set(own.origins);
    std::map<int, std::pair<std::vector<std::uint32_t>, std::vector<std::uint32_t>>> by_owner;
    for (const auto [copy, original] : std::exchange(in.model.repeated, {})) {
        const int owner = in.claims[original];
        if (owner >= 0 && in.claims[copy] == importer::unclaimed && fixed[copy] == 0 && in.options.rules_version > 1) {
            by_owner[owner].first.push_back(copy);
            by_owner[owner].second.push_back(original);
            continue;
        }
        const places both(std::vector{copy, original});
        for (place_marks* const marks : {&in.pinned, &in.folded, &fixed}) marks->set(both);
    }
    for (auto& [owner, lists] : by_owner)
        in.model.parameters[at(owner)].copies.push_back(
            {places(std::move(lists.first)), places(std::move(lists.second))});
}

inline bool stays_weight(const description& model, const parameter& own, const weight_finder& found) {
    const stored_tensor& whole = *model.stored_at(own.origins.front());
    if (whole.record.role != tensor_role::unknown) return whole.record.role == tensor_role::parameter;
    // GPT-2 calls its mask "attn.bias", so a name counts only for a vector.
    const bool named = !whole.record.folded && names_weight_or_bias(whole.name) &&
                       (whole.name.ends_with(".weight") || std::ranges::count(whole.shape, own.shape.size()) > 0);
    return named || found.is_weight(own);
}

inline void hold_constants(importer& in) {
    description& model = in.model;
    const weight_finder found(model);
    for (parameter& own : model.parameters) {
        if (own.kind == parameter_kind::weight) {
            const bool new_head = own.fresh && own.family == "dense";
            own.held = !new_head && (in.pinned.touches(own.origins) || !stays_weight(model, own, found));
        } else if (own.kind == parameter_kind::constant) {
            const bool stored = model.stored_at(own.origins.front()) != nullptr;
            own.held = own.family == "constant" ? stored && own.shape.size() > 1 : !model.reals.all_are(own.origins, 0);
        }
        if (!own.held) continue;
        own.kind = parameter_kind::constant;
        own.fresh = false;
        if (own.family == "shift") own.layer = model[own.id].parameter;
    }
}

} // namespace ingrain::detail::importing
