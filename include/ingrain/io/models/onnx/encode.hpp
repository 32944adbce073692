/// The structs of a model, as the bytes of a file.
#pragma once

#include <ingrain/io/models/onnx/schema.hpp>

namespace ingrain::detail::onnx {

inline std::string encode(const graph_proto& body);

inline encoder& add_properties(encoder& out, std::uint32_t tag, const properties& all) {
    for (const auto& [key, text] : all)
        out.bytes(tag, encoder().bytes(tags::entry::key, key).bytes(tags::entry::value, text).take());
    return out;
}

inline std::string encode(const tensor_proto& stored) {
    encoder out;
    for (const std::int64_t extent : stored.dims) out.integer(tags::tensor::dims, extent);
    return out.integer(tags::tensor::data_type, static_cast<int>(stored.type))
        .bytes(tags::tensor::name, stored.name)
        .bytes(tags::tensor::raw_data, stored.data.view)
        .take();
}

inline std::string encode(const dimension& axis) {
    encoder out;
    if (axis.extent >= 0) out.integer(tags::dimension::dim_value, axis.extent);
    if (!axis.symbol.empty()) out.bytes(tags::dimension::dim_param, axis.symbol);
    return out.take();
}

inline std::string encode(const value_info& value) {
    encoder extents, type, out;
    for (const dimension& axis : value.dims) extents.bytes(tags::shape::dim, encode(axis));
    type.integer(tags::tensor_type::elem_type, static_cast<int>(value.type));
    if (value.has_shape) type.bytes(tags::tensor_type::shape, extents.take());
    out.bytes(tags::value_info::name, value.name)
        .bytes(tags::value_info::type, encoder().bytes(tags::type::tensor_type, type.take()).take());
    return add_properties(out, tags::value_info::metadata_props, value.metadata).take();
}

inline std::string encode(const attribute& option) {
    encoder out;
    out.bytes(tags::attribute::name, option.name);
    for (const float value : option.reals)
        out.real(option.type == attribute_type::real ? tags::attribute::f : tags::attribute::floats, value);
    for (const std::int64_t value : option.numbers)
        out.integer(option.type == attribute_type::integer ? tags::attribute::i : tags::attribute::ints, value);
    for (const std::string& value : option.texts)
        out.bytes(option.type == attribute_type::text ? tags::attribute::s : tags::attribute::strings, value);
    if (option.tensor) out.bytes(tags::attribute::t, encode(*option.tensor));
    if (option.graph) out.bytes(tags::attribute::g, encode(*option.graph));
    return out.integer(tags::attribute::type, static_cast<int>(option.type)).take();
}

inline std::string encode(const node_proto& step) {
    encoder out;
    for (const std::string& input : step.inputs) out.bytes(tags::node::input, input);
    for (const std::string& output : step.outputs) out.bytes(tags::node::output, output);
    if (!step.name.empty()) out.bytes(tags::node::name, step.name);
    out.bytes(tags::node::op_type, step.type);
    for (const attribute& option : step.attributes) out.bytes(tags::node::attribute, encode(option));
    if (!step.domain.empty()) out.bytes(tags::node::domain, step.domain);
    return add_properties(out, tags::node::metadata_props, step.metadata).take();
}

inline std::string encode(const graph_proto& body) {
    encoder out;
    for (const node_proto& step : body.nodes) out.bytes(tags::graph::node, encode(step));
    out.bytes(tags::graph::name, body.name);
    for (const tensor_proto& stored : body.initializers) out.bytes(tags::graph::initializer, encode(stored));
    for (const value_info& input : body.inputs) out.bytes(tags::graph::input, encode(input));
    for (const value_info& output : body.outputs) out.bytes(tags::graph::output, encode(output));
    for (const value_info& hint : body.hints) out.bytes(tags::graph::value_info, encode(hint));
    return add_properties(out, tags::graph::metadata_props, body.metadata).take();
}

/// Of a model without functions or external data.
inline std::string encode(const model_proto& whole) {
    encoder out;
    out.integer(tags::model::ir_version, whole.ir_version)
        .bytes(tags::model::producer_name, whole.producer)
        .bytes(tags::model::graph, encode(whole.graph));
    return out
        .bytes(tags::model::opset_import,
               encoder().bytes(tags::opset::domain, "").integer(tags::opset::version, whole.opset).take())
        .take();
}

} // namespace ingrain::detail::onnx
