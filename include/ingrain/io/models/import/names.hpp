/// Names parameters as PyTorch does where the file tells how, and otherwise by their kind of layer: conv1, dense1.
#pragma once

#include <ingrain/io/models/import/description.hpp>
#include <ingrain/io/models/import/spelling.hpp>

namespace ingrain::detail::importing {

/// Whether a pattern can spell it, and a terminal show it.
inline bool is_usable_name(std::string_view label) {
    const auto fits = [](char letter) { return ' ' < letter && letter <= '~' && letter != ',' && letter != '*'; };
    return !label.empty() && label.size() <= most_name_bytes && std::ranges::all_of(label, fits);
}

/// What the file calls a parameter, or nothing.
inline std::string name_in_file(const description& model, const parameter& own, bool has_records) {
    const stored_tensor* const whole = model.stored_at(own.origins.front());
    if (whole == nullptr) return {};
    if (std::string recorded = model.name_at(own.origins.front()); !recorded.empty()) {
        // The matrix of x @ w becomes a dense layer's weight, which is its transpose and must not pass for it.
        const bool turned = own.family == "dense" && own.shape.rank == 2 && !whole->record.folded && own.shape[1] > 1 &&
                            own.origins[1] != own.origins[0] + 1;
        return turned && !recorded.ends_with(".weight") ? recorded + ".weight" : recorded;
    }
    if (has_records) return {};
    if (!own.held) return is_plain_name(whole->name) && whole->name.ends_with("." + own.suffix) ? whole->name : "";
    // One repeated number may be a copy of another tensor, which write-back will name anew.
    const bool differs = own.origins.size() > 1 && !model.reals.all_are(own.origins, model.reals[own.origins.front()]);
    return is_usable_name(whole->name) && differs ? whole->name : "";
}

/// Gives parameters the file's names. The parts of one that the exporter cut up are NAME.1, NAME.2 and so on.
inline void take_names_from_file(const description& model, const std::vector<parameter*>& used) {
    const bool has_records =
        std::ranges::any_of(model.stored, [](const stored_tensor& each) { return !each.record.names.empty(); });
    std::map<std::string, std::vector<parameter*>> sharing;
    for (parameter* const own : used) {
        sharing[name_in_file(model, *own, has_records)].push_back(own);
        const std::set<std::string>& aliases = model.provenance_at(own->origins.front()).aliases;
        own->aliases.insert(aliases.begin(), aliases.end());
    }
    sharing.erase("");
    for (const auto& [label, parts] : sharing) {
        const bool cut_up = parts.size() > 1 && !model.name_at(parts.front()->origins.front()).empty();
        if (!cut_up) parts.front()->name = label;
        for (std::size_t index = 0; cut_up && index < parts.size(); ++index)
            if (std::string numbered = label + "." + worded(index + 1); !sharing.contains(numbered))
                parts[index]->name = std::move(numbered);
    }
}

/// Names the layers, and the parameters that the file has not named.
class layer_namer {
public:
    layer_namer(description& model, int rules_version) : model_(model), by_weight_alone_(rules_version == 1) {}

    void run() {
        for (const parameter* own : model_.used_parameters())
            if (!own->made_by_layer && !own->name.empty()) names_.insert(own->name);
        for (layer& each : model_.layers) try_label(each, stem_in_file(each), !by_weight_alone_);
        std::map<std::string_view, int> counts;
        for (layer& each : model_.layers)
            while (each.label.empty()) try_label(each, std::string(each.family) + spell(++counts[each.family]), false);
    }

private:
    std::string stem_in_file(const layer& each) const {
        if (by_weight_alone_) {
            const parameter& first = model_.parameters[at(each.parameters.front())];
            const stored_tensor* const whole = model_.stored_at(first.origins.front());
            const bool named = whole != nullptr && first.kind != parameter_kind::constant &&
                               is_plain_name(whole->name) && whole->name.ends_with(".weight");
            return named ? stem_of(whole->name) : "";
        }
        for (const int index : each.parameters)
            if (const parameter& own = model_.parameters[at(index)]; leaf_of(own.name) == own.suffix)
                return stem_of(own.name);
        return {};
    }

    /// The layers of a recurrent stack share a label.
    void try_label(layer& each, const std::string& label, bool may_share) {
        if (label.empty() || (!may_share && labels_.contains(label))) return;
        std::vector<int> members = each.parameters;
        std::ranges::sort(members, {},
                          [this](int index) { return std::pair{!model_.parameters[at(index)].made_by_layer, index}; });
        std::map<std::string_view, int> suffixes;
        std::map<int, std::string> given;
        for (const int index : members) {
            const parameter& own = model_.parameters[at(index)];
            if (!own.made_by_layer && !own.name.empty()) continue;
            const int earlier = suffixes[own.suffix]++;
            given[index] = label + "." + own.suffix + (earlier > 0 ? spell(earlier + 1) : "");
            if (names_.contains(given[index])) return;
        }
        for (auto& [index, text] : given) names_.insert(model_.parameters[at(index)].name = std::move(text));
        labels_.insert(each.label = label);
        each.parameters = std::move(members);
    }

    description& model_;
    bool by_weight_alone_;
    std::set<std::string> labels_;
    std::set<std::string> names_;
};

} // namespace ingrain::detail::importing
