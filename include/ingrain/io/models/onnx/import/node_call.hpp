/// What the rule of an operator sees of its node.
#pragma once

#include <ingrain/io/models/import/front_end.hpp>
#include <ingrain/io/models/onnx/schema.hpp>

namespace ingrain::detail::importing::from_onnx {

using onnx::attribute;
using onnx::data_type;
using onnx::graph_proto;
using onnx::node_proto;
using onnx::tensor_proto;

class scope;

inline dtype element_of(data_type type) {
    if (onnx::width_of(type) == 0) unsupported("element type ", static_cast<int>(type));
    return onnx::is_real(type) ? dtype::real : type == data_type::boolean ? dtype::boolean : dtype::integer;
}

inline std::optional<stored_type> narrow_type_of(data_type type) {
    return onnx::width_of(type) == 0 || type == data_type::boolean ? std::nullopt
                                                                   : if_narrow(onnx::format_of(type)->type);
}

struct node_call {
    importer& in;
    scope& names;
    const node_proto& node;
    values inputs;
    std::size_t results = 0; ///< Its outputs, up to the last that is read.
    std::int64_t opset = 0;
    /// Inside a function: the call that its attributes come from, and its defaults.
    const node_call* caller = nullptr;
    const node_proto* signature = nullptr;

    value optional(std::size_t index) const { return index < inputs.size() ? inputs[index] : value{}; }
    const value& operator[](std::size_t index) const {
        require(index < inputs.size() && inputs[index], "its input ", index, " is missing");
        return inputs[index];
    }

    const attribute* find(std::string_view label) const {
        const attribute* const own = find_in(node, label);
        if (own == nullptr || own->reference.empty()) return own;
        require(caller != nullptr, "attribute ", in_quotes(label), " refers to another outside a function");
        const attribute* const given = caller->find(own->reference);
        return given != nullptr ? given : find_in(*signature, own->reference);
    }
    bool has(std::string_view label) const { return find(label) != nullptr; }

    /// Without a default, the attribute must be there.
    std::int64_t integer(std::string_view label, std::optional<std::int64_t> usual = {}) const {
        return single(label, &attribute::numbers, usual);
    }
    bool flag(std::string_view label, bool usual = false) const { return integer(label, usual) != 0; }
    double real(std::string_view label, std::optional<float> usual = {}) const {
        return single(label, &attribute::reals, usual);
    }
    std::string text(std::string_view label, const std::optional<std::string>& usual = {}) const {
        return single(label, &attribute::texts, usual);
    }
    dims list(std::string_view label, const dims& usual = {}) const {
        return has(label) ? find(label)->numbers : usual;
    }
    /// A list that was an attribute in early opsets, and is an input in later ones.
    dims list(std::string_view label, std::size_t index) const {
        return optional(index) ? inputs[index].integers() : list(label);
    }
    const graph_proto& graph(std::string_view label) const {
        require(has(label) && find(label)->graph, "its attribute ", label, " is missing");
        return *find(label)->graph;
    }

private:
    static const attribute* find_in(const node_proto& holder, std::string_view label) {
        const auto found = std::ranges::find(holder.attributes, label, &attribute::name);
        return found == holder.attributes.end() ? nullptr : &*found;
    }

    template <std::copyable Item>
    Item single(std::string_view label, std::vector<Item> attribute::* member, const std::optional<Item>& usual) const {
        const attribute* const found = find(label);
        if (found == nullptr && usual) return *usual;
        require(found != nullptr && (found->*member).size() == 1, "its attribute ", label, " is missing or malformed");
        return (found->*member).front();
    }
};

/// A result of the node, in the narrow type of its operands if they have one. Arithmetic on such integers wraps around.
inline value in_operands_type(const node_call& n, value y) {
    const std::string_view type = n.node.type;
    if (!y.is_known() || is_among(type, {"Cast", "CastLike", "Constant", "If", "Loop", "Scan"})) return y;
    y.narrow_type.reset();
    if (is_among(type, {"ArgMax", "ArgMin", "OneHot", "Shape", "Size"})) return y;
    for (const value& x : std::span(n.inputs).first(type == "Pow" ? 1 : n.inputs.size())) {
        if (!x.narrow_type || x.element != y.element) continue;
        if (y.element == dtype::integer &&
            is_among(type, {"Abs", "Add", "CumSum", "Div", "Mul", "Neg", "Pow", "ReduceProd", "ReduceSum", "Sub"}))
            y = narrowed(y, *x.narrow_type);
        y.narrow_type = x.narrow_type;
        break;
    }
    return y;
}

/// A node's outputs, as one value or several.
struct outcome : values {
    outcome(value only) : values{std::move(only)} {}
    outcome(values all) : values(std::move(all)) {}
};

/// By the operator's name.
using rules = std::map<std::string_view, outcome (*)(const node_call&)>;

} // namespace ingrain::detail::importing::from_onnx
