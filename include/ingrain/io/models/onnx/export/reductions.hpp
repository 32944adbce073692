/// Reductions, softmax and normalisation, as ONNX nodes. A batch norm or a layer norm is found again among the
/// operations that it was built of, and becomes one node.
#pragma once

#include <ingrain/io/models/onnx/export/elementwise.hpp>
#include <ingrain/io/models/onnx/export/movement.hpp>
#include <ingrain/ops/normalization.hpp>

namespace ingrain::detail::onnx {

/// x, which has the shape of the node's input, reduced to the shape of its output.
inline std::string reduced(const exported_node& n, const std::string& type, const std::string& x) {
    const shape to = n.output_shape();
    integers axes;
    for (int axis = to.batched ? 1 : 0; axis < to.rank; ++axis)
        if (to[axis] == 1 && (n.input_shape()[axis] > 1 || axis == 0)) axes.push_back(axis);
    if (axes.empty()) return x;
    return type == "ReduceSum" ? n.out.add(type, {x, n.out.list(axes)})
                               : n.out.add(type, {x}, {integers_named("axes", axes)});
}

inline std::string inverse_rms_of(const exported_node& n, const std::string& x) {
    const std::string squares = reduced(n, "ReduceMean", n.out.add("Mul", {x, x}));
    const std::string epsilon = n.out.number(n.options<real_attribute>());
    return n.out.add("Reciprocal", {n.out.add("Sqrt", {n.out.add("Add", {squares, epsilon})})});
}

/// Its third output serves only training.
inline void export_moments(const exported_node& n) {
    const std::string centre = reduced(n, "ReduceMean", n.input());
    n.give(centre);
    n.give(inverse_rms_of(n, n.out.add("Sub", {n.input(), centre})), 1);
}

/// (x - mean) * scale * weight + bias, less the terms that change nothing.
inline void export_affine(const exported_node& n) {
    struct term {
        const char* type;
        double neutral;
    };
    std::string y = n.input();
    int at = 1;
    for (const auto [type, neutral] : {term{"Sub", 0}, {"Mul", 1}, {"Mul", 1}, {"Add", 0}}) {
        if (!n.out.is_literal(n.input_id(at)) || n.input_record(at).literal != neutral)
            y = n.out.add(type, {y, n.input(at)});
        ++at;
    }
    n.give(y);
}

/// The tensor that this one is a reshape of, or itself.
inline int unspread(const exporter& out, int id) {
    const node* const view = out.made_by<ops::reshape>(id);
    return view == nullptr ? id : view->tensor_of(role::input, 0);
}

/// A weight or a bias of this shape, where the layer may have a number instead.
inline std::string filled(exporter& out, int id, const shape& extents) {
    if (!out.is_literal(id)) return out.written(id);
    const std::vector all(static_cast<std::size_t>(extents.size()), out.tables.tensors[id].literal);
    return out.store(make_tensor("constant", data_type::float32, extents_of(extents), all));
}

/// A batch norm's scale is 1 / sqrt(variance + epsilon).
inline void export_rescale(const exported_node& n) {
    exporter& out = n.out;
    const auto operand = [](const node* step, int at) {
        return step == nullptr ? 0 : step->tensor_of(role::input, at);
    };
    const node* const inverse = out.made_by<ops::div>(unspread(out, n.input_id(2)));
    const node* const sum = out.made_by<ops::add>(operand(out.made_by<ops::sqrt>(operand(inverse, 1)), 0));
    const int mean = unspread(out, n.input_id(1));
    const tensor_record& statistic = out.tables.tensors[mean];
    if (!out.is_literal(operand(sum, 1)) || statistic.parameter < 0 ||
        out.tables.parameters[statistic.parameter].kind != parameter_kind::statistic)
        return export_affine(n);

    const exported_node by_channel{out, n.step, n.rank() > 2 && n.input_record(1).shape.rank == 1};
    by_channel.give(out.add("BatchNormalization",
                            {by_channel.input(), filled(out, unspread(out, n.input_id(3)), statistic.shape),
                             filled(out, unspread(out, n.input_id(4)), statistic.shape), out.written(mean),
                             out.written(operand(sum, 0))},
                            {real_named("epsilon", out.tables.tensors[operand(sum, 1)].literal)}));
}

/// A layer norm reduces the last axes, and has a weight for each of their elements.
inline void export_standardize(const exported_node& n) {
    exporter& out = n.out;
    const node* const moments = out.made_by<ops::moments>(n.input_id(1));
    const shape &whole = n.input_record().shape, &each = n.input_record(3).shape;
    shape trailing, kept = whole;
    for (int axis = -each.rank; axis < 0; ++axis) {
        trailing.append(whole[axis]);
        kept = kept.with(axis, 1);
    }
    if (moments == nullptr || each.rank == 0 || each != trailing || kept != n.input_record(1).shape)
        return export_affine(n);
    names operands{out.written(n.input_id()), out.written(n.input_id(3))};
    if (!out.is_literal(n.input_id(4))) operands.push_back(out.written(n.input_id(4)));
    out.define(n.output_id(), out.add("LayerNormalization", operands,
                                      {integer_named("axis", -each.rank),
                                       real_named("epsilon", moments->options.as<real_attribute>())}));
}

inline export_rules reduction_exports() {
    const auto reduction = [](const char* type) {
        return [type](const exported_node& n) { n.give(reduced(n, type, n.input())); };
    };
    const auto along_axis = [](const char* type) {
        return [type](const exported_node& n) { n.give(n.out.add(type, {n.input()}, {axis_of(n)})); };
    };
    return {
        {"inverse_rms", [](const exported_node& n) { n.give(inverse_rms_of(n, n.input())); }},
        {"log_softmax", along_axis("LogSoftmax")},
        {"max", reduction("ReduceMax")},
        {"mean", reduction("ReduceMean")},
        {"min", reduction("ReduceMin")},
        {"moments", export_moments},
        {"rescale", export_rescale},
        {"softmax", along_axis("Softmax")},
        {"standardize", export_standardize},
        {"sum", reduction("ReduceSum")},
    };
}

} // namespace ingrain::detail::onnx
