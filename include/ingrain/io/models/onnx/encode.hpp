/// The structs of a model, as the bytes of a file. Numbers are the fields' tags in onnx.proto.
#pragma once

#include <ingrain/io/models/onnx/schema.hpp>

namespace ingrain::detail::onnx {

inline std::string encode(const graph_proto& body);

inline encoder& add_properties(encoder& out, std::uint32_t tag, const properties& all) {
    for (const auto& [key, text] : all) out.bytes(tag, encoder().bytes(1, key).bytes(2, text).take());
    return out;
}

inline std::string encode(const tensor_proto& stored) {
    encoder out;
    for (const std::int64_t extent : stored.dims) out.integer(1, extent);
    return out.integer(2, static_cast<int>(stored.type)).bytes(8, stored.name).bytes(9, stored.data.view).take();
}

inline std::string encode(const dimension& axis) {
    encoder out;
    if (axis.extent >= 0) out.integer(1, axis.extent);
    if (!axis.symbol.empty()) out.bytes(2, axis.symbol);
    return out.take();
}

inline std::string encode(const value_info& value) {
    encoder extents, type, out;
    for (const dimension& axis : value.dims) extents.bytes(1, encode(axis));
    type.integer(1, static_cast<int>(value.type));
    if (value.has_shape) type.bytes(2, extents.take());
    out.bytes(1, value.name).bytes(2, encoder().bytes(1, type.take()).take());
    return add_properties(out, 4, value.metadata).take();
}

inline std::string encode(const attribute& option) {
    encoder out;
    out.bytes(1, option.name);
    for (const float value : option.reals) out.real(option.type == attribute_type::real ? 2 : 7, value);
    for (const std::int64_t value : option.numbers) out.integer(option.type == attribute_type::integer ? 3 : 8, value);
    for (const std::string& value : option.texts) out.bytes(option.type == attribute_type::text ? 4 : 9, value);
    if (option.tensor) out.bytes(5, encode(*option.tensor));
    if (option.graph) out.bytes(6, encode(*option.graph));
    return out.integer(20, static_cast<int>(option.type)).take();
}

inline std::string encode(const node_proto& step) {
    encoder out;
    for (const std::string& input : step.inputs) out.bytes(1, input);
    for (const std::string& output : step.outputs) out.bytes(2, output);
    if (!step.name.empty()) out.bytes(3, step.name);
    out.bytes(4, step.type);
    for (const attribute& option : step.attributes) out.bytes(5, encode(option));
    if (!step.domain.empty()) out.bytes(7, step.domain);
    return add_properties(out, 9, step.metadata).take();
}

inline std::string encode(const graph_proto& body) {
    encoder out;
    for (const node_proto& step : body.nodes) out.bytes(1, encode(step));
    out.bytes(2, body.name);
    for (const tensor_proto& stored : body.initializers) out.bytes(5, encode(stored));
    for (const value_info& input : body.inputs) out.bytes(11, encode(input));
    for (const value_info& output : body.outputs) out.bytes(12, encode(output));
    for (const value_info& hint : body.hints) out.bytes(13, encode(hint));
    return add_properties(out, 16, body.metadata).take();
}

/// Of a model without functions or external data.
inline std::string encode(const model_proto& whole) {
    encoder out;
    out.integer(1, whole.ir_version).bytes(2, whole.producer).bytes(7, encode(whole.graph));
    return out.bytes(8, encoder().bytes(1, "").integer(2, whole.opset).take()).take();
}

} // namespace ingrain::detail::onnx
