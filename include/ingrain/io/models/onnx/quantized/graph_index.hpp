/// Who makes and who reads each value of a graph, among the nodes that its outputs need.
#pragma once

#include <ingrain/io/models/onnx/decode.hpp>
#include <ingrain/io/models/onnx/import/schedule.hpp>

namespace ingrain::detail::importing::from_onnx {

/// One input of a node, which the node may lack. Without a node, it is an output of the graph.
struct slot {
    const node_proto* node = nullptr;
    std::size_t input = 0;

    auto operator<=>(const slot&) const = default;

    /// Empty if the input is left out.
    std::string_view name() const {
        return node != nullptr && input < node->inputs.size() ? std::string_view(node->inputs[input]) : "";
    }
};

inline const attribute* attribute_of(const node_proto& node, std::string_view label) {
    const auto found = std::ranges::find(node.attributes, label, &attribute::name);
    return found == node.attributes.end() ? nullptr : &*found;
}

inline std::int64_t integer_of(const node_proto& node, std::string_view label, std::int64_t usual = 0) {
    const attribute* const found = attribute_of(node, label);
    return found == nullptr || found->numbers.empty() ? usual : found->numbers.front();
}

inline bool is_standard(const node_proto* node, std::initializer_list<std::string_view> types) {
    return node != nullptr && node->domain.empty() && is_among(node->type, types);
}

/// The least and the greatest of a type that holds scaled integers.
inline std::optional<std::pair<int, int>> limits_of(data_type type) {
    using enum data_type;
    if (type == uint8) return std::pair{0, 255};
    if (type == int8) return std::pair{-128, 127};
    if (type == uint16) return std::pair{0, 65535};
    if (type == int16) return std::pair{-32768, 32767};
    if (type == int32) return std::pair{std::numeric_limits<int>::min(), std::numeric_limits<int>::max()};
    return {};
}

class graph_index {
public:
    explicit graph_index(const graph_proto& graph) : plan_(graph), tensors_(plan_.initializers) {
        for (const onnx::value_info& output : graph.outputs) readers_[output.name].emplace_back();
        for (const node_proto* const node : plan_.nodes) {
            for (const std::string& output : node->outputs) makers_[output] = node;
            name_set inside = reads_of(*node);
            for (std::size_t input = 0; input < node->inputs.size(); ++input) {
                readers_[node->inputs[input]].push_back({node, input});
                inside.erase(node->inputs[input]);
            }
            for (const std::string_view label : inside) readers_[label].push_back({node, node->inputs.size()});
            const attribute* const given = is_standard(node, {"Constant"}) ? attribute_of(*node, "value") : nullptr;
            if (given != nullptr && given->tensor) tensors_[node->outputs.front()] = given->tensor.get();
        }
        makers_.erase("");
        readers_.erase("");
        tensors_.erase("");
    }

    /// In order. Each has an output.
    const std::vector<const node_proto*>& nodes() const { return plan_.nodes; }

    const node_proto* maker(std::string_view label) const {
        return makers_.contains(label) ? makers_.at(label) : nullptr;
    }

    /// A subgraph reads through the slot after its node's last.
    std::span<const slot> readers(std::string_view label) const {
        return readers_.contains(label) ? readers_.at(label) : std::span<const slot>();
    }
    slot only_reader(std::string_view label) const { return readers(label).size() == 1 ? readers(label)[0] : slot{}; }

    /// The initializer or the Constant of this name, or null.
    const tensor_proto* tensor(std::string_view label) const {
        return tensors_.contains(label) ? tensors_.at(label) : nullptr;
    }

    /// The same, or what the few nodes make that exporters spell a scale or a zero point with.
    std::optional<tensor_proto> constant(std::string_view label, int depth = 0) const {
        if (tensor(label) != nullptr) return *tensor(label);
        const node_proto* const node = maker(label);
        if (const attribute* const one = is_standard(node, {"Constant"}) ? attribute_of(*node, "value_float") : nullptr)
            return onnx::make_tensor({}, data_type::float32, {}, one->reals);
        if (!is_standard(node, {"Identity", "Cast", "ConstantOfShape"}) || depth > onnx::deepest_nesting) return {};
        std::optional<tensor_proto> from = constant(slot{node}.name(), depth + 1);
        if (!from || node->type == "Identity") return from;
        if (node->type == "Cast") return cast_to(static_cast<data_type>(integer_of(*node, "to")), *from);
        const attribute* const fill = attribute_of(*node, "value");
        if (fill == nullptr || !fill->tensor || !limits_of(fill->tensor->type) || count_of(fill->tensor->dims) != 1 ||
            from->data.view.size() > 8)
            return {};
        const dims extents = from->values<std::int64_t>();
        if (count_of(extents) > most_made) return {};
        std::string bytes;
        for (std::int64_t left = count_of(extents); left > 0; --left) bytes += fill->tensor->data.view;
        return tensor_proto{{}, fill->tensor->type, extents, onnx::shared_bytes::of(std::move(bytes))};
    }

private:
    static constexpr std::int64_t most_made = 1 << 18;

    static std::optional<tensor_proto> cast_to(data_type type, const tensor_proto& from) {
        if (type == from.type) return from;
        if (onnx::width_of(type) == 0 || onnx::width_of(from.type) == 0 || count_of(from.dims) > most_made) return {};
        if (type == data_type::float32) return onnx::make_tensor({}, type, from.dims, from.values<float>());
        if (onnx::is_real(type) || onnx::is_real(from.type)) return {};
        return onnx::make_tensor({}, type, from.dims, from.values<std::int64_t>());
    }

    schedule plan_;
    std::map<std::string_view, const tensor_proto*> tensors_;
    std::map<std::string_view, const node_proto*> makers_;
    std::map<std::string_view, std::vector<slot>> readers_;
};

} // namespace ingrain::detail::importing::from_onnx
