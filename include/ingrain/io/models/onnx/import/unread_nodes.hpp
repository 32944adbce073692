/// The nodes that the importer did not reach: those that no output needs, and the branches that constants ruled out at
/// the imported shapes. They get the trained weights where they had the old ones, and keep all else.
#pragma once

#include <ingrain/io/models/onnx/import/constants.hpp>

#include <set>

namespace ingrain::detail::importing::from_onnx {

/// A place that the importer does not know, and the one whose values it takes. With none, it keeps the old ones.
struct follower {
    place where;
    std::optional<place> leader;
};

class unread_nodes {
public:
    explicit unread_nodes(const source& from) : from_(from), known_(from.places.begin(), from.places.end()) {
        walk(from.file.graph);
    }

    std::vector<follower> followers() const {
        std::vector<follower> all;
        for (const use& each : uses_) {
            if (each.holder) continue;
            const auto twin = std::ranges::find_if(uses_, [&](const use& other) { return is_twin(each, other); });
            const std::optional<place> leader = twin == uses_.end() ? std::nullopt : twin->holder;
            if (each.where.sort == place::kind::operand && known_.contains({each.where.tensor}))
                all.push_back({each.where, leader});
            else if (leader)
                all.push_back(
                    {each.where.sort == place::kind::widened ? each.where : place{each.where.tensor}, leader});
        }
        return all;
    }

    /// The names of the values that depend on these tensors.
    std::set<std::string_view> downstream_of(const std::set<const tensor_proto*>& tensors) const {
        std::set<const node_proto*> readers;
        for (const use& each : uses_)
            if (tensors.contains(each.where.tensor)) readers.insert(each.where.node);
        std::set<std::string_view> names;
        const auto is_reached = [&names](std::string_view label) { return !label.empty() && names.contains(label); };
        for (const node_proto* const node : nodes_) {
            bool reached = readers.contains(node) || std::ranges::any_of(node->inputs, is_reached);
            for (const attribute& option : node->attributes)
                reached = reached || (option.graph &&
                                      std::ranges::any_of(option.graph->outputs, is_reached, &onnx::value_info::name));
            if (reached) names.insert(node->outputs.begin(), node->outputs.end());
        }
        return names;
    }

private:
    struct use {
        place where;
        std::optional<place> holder;  ///< Where the importer keeps what is read here.
        const tensor_proto* previous; ///< The nearest weight at or before its node.
    };

    static bool is_uniform(const tensor_proto& tensor) {
        const std::string_view bytes = tensor.data.view;
        return bytes.starts_with(bytes.substr(std::min(onnx::width_of(tensor.type), bytes.size())));
    }

    static bool is_equal(const tensor_proto* a, const tensor_proto* b) {
        return a == b || (a != nullptr && b != nullptr && a->type == b->type && a->dims == b->dims &&
                          a->data.view == b->data.view);
    }

    /// One repeated number says nothing by itself, so it must also come after the same weight.
    static bool is_twin(const use& own, const use& other) {
        const place &a = own.where, &b = other.where;
        if (!other.holder || a.sort != b.sort || !is_equal(a.tensor, b.tensor)) return false;
        if (a.sort == place::kind::widened) // By the same scales and zero points.
            return std::equal(a.node->inputs.begin() + 1, a.node->inputs.end(), b.node->inputs.begin() + 1,
                              b.node->inputs.end());
        return !is_uniform(*a.tensor) || (own.previous != nullptr && is_equal(own.previous, other.previous) &&
                                          a.node->type == b.node->type && a.input == b.input);
    }

    std::optional<place> holder_of(const place& where) const {
        for (const place& each : {where, place{where.tensor, place::kind::identity, where.node}})
            if (known_.contains(each)) return each;
        const auto keepers = from_.keepers.find(where.tensor);
        if (where.sort == place::kind::widened || !known_.contains({where.tensor}) ||
            (keepers != from_.keepers.end() && !keepers->second.contains(where)))
            return {};
        return place{where.tensor};
    }

    void walk(const graph_proto& graph) {
        for (const tensor_proto& tensor : graph.initializers) tensors_[tensor.name] = &tensor;
        for (const node_proto& node : graph.nodes) {
            for (const attribute& option : node.attributes) {
                if (option.graph) walk(*option.graph);
                if (option.tensor && node.type == "Constant" && !node.outputs.empty())
                    tensors_[node.outputs.front()] = option.tensor.get();
            }
            note(node);
        }
    }

    void note(const node_proto& node) {
        nodes_.push_back(&node);
        const tensor_proto* previous = nullptr;
        std::vector<place> read;
        for (std::size_t input = 0; input < node.inputs.size(); ++input) {
            if (previous == nullptr) previous = previous_[node.inputs[input]];
            const tensor_proto* const tensor = tensors_[node.inputs[input]];
            if (tensor == nullptr) continue;
            if (node.type == "DequantizeLinear" && input == 0 && !node.outputs.empty())
                read.push_back({tensor, place::kind::widened, &node});
            else if (onnx::is_real(tensor->type))
                read.push_back({tensor, place::kind::operand, &node, input});
        }
        for (const place& each : read)
            if (!is_uniform(*each.tensor)) previous = each.tensor;
        for (const place& each : read) uses_.push_back({each, holder_of(each), previous});
        for (const std::string& output : node.outputs) {
            if (!output.empty()) previous_[output] = previous;
            if (node.type != "Constant") tensors_.erase(output); // Another branch may have used the name.
        }
    }

    const source& from_;
    std::set<place> known_;
    std::vector<const node_proto*> nodes_; ///< Each after those inside it.
    std::vector<use> uses_;
    std::map<std::string_view, const tensor_proto*> tensors_, previous_; ///< By the name of a value.
};

} // namespace ingrain::detail::importing::from_onnx
