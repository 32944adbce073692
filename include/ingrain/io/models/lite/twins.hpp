/// Finds the imported weights in the subgraphs that were not imported, which are mostly other signatures.
#pragma once

#include <ingrain/io/models/lite/constant_uses.hpp>

namespace ingrain::detail::lite {

/// Values for a tensor of the file, or for a copy of it.
struct replacement {
    destination where;
    const stored_tensor* from = nullptr;
    bool transposed = false;
};

class twin_finder {
public:
    twin_finder(const source_file& file, const description& model) : file_(file), model_(model), finder_(file) {}

    /// Those of the imported subgraphs, then those of the others.
    std::vector<replacement> replacements() {
        std::vector<replacement> all;
        for (const stored_tensor& each : model_.stored) all.push_back({file_.places[at(each.place)], &each});
        const int graphs = narrow(static_cast<std::int64_t>(file_.root.count(slot::model::subgraphs)));
        if (std::ssize(file_.subgraphs_read) == graphs) return all;
        list_originals();
        for (int graph = 0; graph < graphs; ++graph)
            if (!file_.subgraphs_read.contains(graph)) std::ranges::copy(twins_in(graph), std::back_inserter(all));
        return all;
    }

    /// Refuses if a subgraph computes in integers with a weight that has changed or that is among `training`. Its
    /// activations' scales were measured with the old weights, so new ones would overflow them.
    void require_followed(const std::set<const stored_tensor*>& training) {
        replacements();
        for (const auto& [graph, weight] : in_integers_)
            require(!training.contains(weight) && !has_changed(*weight), signature_of(graph),
                    " computes in integers with the weight ", in_quotes(weight->name),
                    ", and would keep its old values; freeze that weight, or tune a file without it");
    }

private:
    struct original {
        constant_use use;
        const stored_tensor* stored;
    };

    std::string signature_of(int graph) const {
        for (const table& each : file_.root.items(slot::model::signatures))
            if (each.number<std::int32_t>(slot::signature::subgraph) == graph)
                return "its signature " + in_quotes(each.text(slot::signature::key));
        return "its subgraph " + std::to_string(graph);
    }

    void list_originals() {
        std::map<std::pair<address, std::optional<operand>>, const stored_tensor*> holders;
        for (const stored_tensor& each : model_.stored) {
            const destination& where = file_.places[at(each.place)];
            if (where.operands.empty()) holders[{where.tensor, {}}] = &each;
            for (const operand& place : where.operands) holders[{where.tensor, place}] = &each;
        }
        for (const int graph : file_.subgraphs_read)
            for (const constant_use& use : finder_.uses_in(graph)) {
                auto holder = holders.find({{graph, use.tensor}, use.place});
                if (holder == holders.end()) holder = holders.find({{graph, use.tensor}, {}});
                if (holder != holders.end()) originals_[use.values.group].push_back({use, holder->second});
            }
    }

    /// Distinctive values speak for themselves. Others must also lie in the same place: after the same weight, or else
    /// before the same one, or else in the same network.
    static bool is_twin(const constant_use& own, const constant_use& other) {
        if (own.values.distinctive) return !own.is_foreign_bias;
        if (own.role != other.role) return false;
        if (own.from_previous.anchored) return own.from_previous == other.from_previous;
        return own.to_next == other.to_next && (own.to_next.anchored || own.from_inputs == other.from_inputs);
    }

    /// Layers that began with equal weights have trained apart, so the one in the most similar place is chosen.
    const stored_tensor* original_of(const constant_use& own) {
        if (own.values.group == likeness::foreign) return nullptr;
        const auto similarity = [&own](const original& each) {
            const constant_use& other = each.use;
            return std::array{own.from_inputs == other.from_inputs, own.from_previous == other.from_previous,
                              own.to_next == other.to_next, own.role == other.role,
                              own.place.second == other.place.second};
        };
        const original* best = nullptr;
        for (const original& each : originals_[own.values.group])
            if (is_twin(own, each.use) && (best == nullptr || similarity(each) > similarity(*best))) best = &each;
        return best == nullptr ? nullptr : best->stored;
    }

    bool has_changed(const stored_tensor& each) {
        if (!changed_.contains(&each)) {
            const table tensor = file_.tensor(file_.places[at(each.place)].tensor);
            changed_[&each] =
                each.resized || !std::ranges::equal(model_.values_of(each), reals_of(tensor, file_.data_of(tensor)));
        }
        return changed_[&each];
    }

    /// A subgraph in which no weight has changed stays as it is.
    std::vector<replacement> twins_in(int graph) {
        std::map<int, std::map<const stored_tensor*, replacement>> by_tensor;
        bool changes = false;
        for (const constant_use& use : finder_.uses_in(graph)) {
            const stored_tensor* from = original_of(use);
            if (from != nullptr && !use.takes_float32) in_integers_.emplace_back(graph, std::exchange(from, nullptr));
            changes = changes || (from != nullptr && has_changed(*from));
            const replacement whole{{{graph, use.tensor}}, from, use.values.transposed};
            by_tensor[use.tensor].emplace(from, whole).first->second.where.operands.insert(use.place);
        }
        std::vector<replacement> all;
        for (auto& [tensor, parts] : by_tensor)
            for (auto& [from, each] : parts) {
                if (parts.size() == 1) each.where.operands.clear();
                if (changes && from != nullptr) all.push_back(std::move(each));
            }
        return all;
    }

    const source_file& file_;
    const description& model_;
    use_finder finder_;
    std::map<int, std::vector<original>> originals_; ///< By the group of their values.
    std::map<const stored_tensor*, bool> changed_;
    std::vector<std::pair<int, const stored_tensor*>> in_integers_; ///< Subgraphs, and the weights that they use so.
};

} // namespace ingrain::detail::lite
