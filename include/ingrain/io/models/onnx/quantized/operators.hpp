/// The operators of quantised files: which of their inputs are integers, and where the scales of those are.
#pragma once

#include <ingrain/io/models/onnx/quantized/graph_index.hpp>

namespace ingrain::detail::importing::from_onnx {

using input_list = std::vector<std::size_t>;

/// An operator that is another on the reals which its integers stand for.
struct quantized_operator {
    std::string_view real;               ///< That other.
    input_list operands;                 ///< In its order.
    input_list scaled{};                 ///< Those of them that are followed by a scale and a zero point.
    std::optional<std::size_t> result{}; ///< The scale of the result, which its zero point follows.
    bool biased = false;                 ///< Whether the last operand is a bias of int32.
    std::optional<std::int64_t> axis{};  ///< Along which the last of `scaled` may have a scale for each index.
};

inline std::optional<quantized_operator> quantized_operator_of(const node_proto& node) {
    using made = quantized_operator;
    const std::string_view type = node.type;
    const bool contributed = node.domain == "com.microsoft";
    if (!contributed && !node.domain.empty()) return {};
    if (type == "QuantizeLinear") return made{"Identity", {0}, {}, 1, false, integer_of(node, "axis", 1)};
    if (type == "DequantizeLinear") return made{"Identity", {0}, {0}, {}, false, integer_of(node, "axis", 1)};
    if (type == "QLinearConv") return made{"Conv", {0, 3, 8}, {0, 3}, 6, true, 0};
    if (!contributed) {
        if (type == "QLinearMatMul") return made{"MatMul", {0, 3}, {0, 3}, 6, false, -1};
        // These have their scales in other nodes.
        if (type == "DynamicQuantizeLinear") return made{"Identity", {0}};
        if (type == "MatMulInteger") return made{"MatMul", {0, 1}, {}, {}, false, -1};
        if (type == "ConvInteger") return made{"Conv", {0, 1}, {}, {}, false, 0};
        return {};
    }
    if (type == "QGemm") {
        const auto result = slot{&node, 7}.name().empty() ? std::nullopt : std::optional<std::size_t>(7);
        return made{"Gemm", {0, 3, 6}, {0, 3}, result, true, integer_of(node, "transB") != 0 ? 0 : 1};
    }
    constexpr std::string_view prefix = "QLinear";
    const std::string_view real = type.starts_with(prefix) ? type.substr(prefix.size()) : "";
    if (is_among(real, {"Add", "Mul"})) return made{real, {0, 3}, {0, 3}, 6};
    if (is_among(real, {"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"}))
        return made{real, {0}, {0}, 3};
    if (real == "Where") return made{real, {0, 1, 4}, {1, 4}, 7};
    if (real != "Concat") return {};
    input_list parts;
    for (std::size_t input = 2; input < node.inputs.size(); input += 3) parts.push_back(input);
    return made{real, parts, parts, 0};
}

/// Whether each element of the result is one of the input's.
inline bool only_moves(const node_proto& node) {
    return is_standard(&node, {"Concat",    "DepthToSpace",  "Expand",       "Flatten", "Gather",    "GatherElements",
                               "GatherND",  "GlobalMaxPool", "Identity",     "MaxPool", "ReduceMax", "ReduceMin",
                               "Reshape",   "Slice",         "SpaceToDepth", "Split",   "Squeeze",   "Tile",
                               "Transpose", "Unsqueeze",     "Where"});
}

/// The inputs whose elements such an operator moves, or that a pool or a resizing mixes.
inline input_list data_inputs(const node_proto& node) {
    if (node.type == "Where") return {1, 2};
    input_list all(node.type == "Concat" ? std::max<std::size_t>(node.inputs.size(), 1) : 1);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

/// Of a type that holds no scaled integers.
inline std::string name_of(data_type type) {
    constexpr std::string_view from_17[] = {"float8", "float8", "float8", "float8", "uint4",
                                            "int4",   "float4", "float8", "uint2",  "int2"};
    const std::size_t index = static_cast<std::size_t>(type) - 17;
    return index < std::size(from_17) ? std::string(from_17[index]) : "element type " + worded(static_cast<int>(type));
}

} // namespace ingrain::detail::importing::from_onnx
