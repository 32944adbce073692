/// Holds the constants that only look like weights: what the file records as buffers, and otherwise what no layer owns.
#pragma once

#include <ingrain/io/models/import/importer.hpp>
#include <ingrain/io/models/import/weight_finder.hpp>

namespace ingrain::detail::importing {

inline bool is_pinned(const importer& in, const places& origins) {
    const char* const pinned = in.pinned.data();
    for (const std::uint32_t *origin = origins.data(), *const end = origin + origins.size(); origin != end; ++origin)
        if (pinned[*origin] != 0) return true;
    return false;
}

/// Gives each parameter the reals that repeat its own. One whose copies serve something else too cannot change.
inline void hand_out_repetitions(importer& in) {
    std::vector<char> fixed(in.model.repetitions.empty() ? 0 : in.claims.size());
    for (const parameter& own : in.model.parameters)
        if (own.kind == parameter_kind::constant && !fixed.empty())
            for (const std::uint32_t origin : own.origins) fixed[origin] = 1;
    for (const repetition each : std::exchange(in.model.repetitions, {})) {
        const int owner = in.claims[each.original];
        if (owner >= 0 && in.claims[each.copy] == importer::unclaimed && in.pinned[each.copy] + fixed[each.copy] == 0 &&
            in.options.rules_version > 1)
            in.model.parameters[at(owner)].copies.push_back(each);
        else
            in.pinned[each.copy] = in.pinned[each.original] = 1;
    }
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
    const auto is_zero = [&model](std::uint32_t origin) { return model.reals[origin] == 0; };
    for (parameter& own : model.parameters) {
        if (own.kind == parameter_kind::weight) {
            const bool new_head = own.fresh && own.family == "dense";
            own.held = !new_head && (is_pinned(in, own.origins) || !stays_weight(model, own, found));
        } else if (own.kind == parameter_kind::constant) {
            const bool stored = model.stored_at(own.origins.front()) != nullptr;
            own.held =
                own.family == "constant" ? stored && own.shape.size() > 1 : !std::ranges::all_of(own.origins, is_zero);
        }
        if (!own.held) continue;
        own.kind = parameter_kind::constant;
        own.fresh = false;
        if (own.family == "shift") own.layer = model[own.id].parameter;
    }
}

} // namespace ingrain::detail::importing
