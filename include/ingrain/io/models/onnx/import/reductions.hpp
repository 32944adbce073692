/// ONNX's reductions, softmax and normalisation layers.
#pragma once

#include <ingrain/io/models/onnx/import/movement.hpp>
#include <ingrain/io/models/onnx/import/scope.hpp>

namespace ingrain::detail::importing::from_onnx {

/// x in place of the node's input.
inline value reduce_as(const node_call& n, std::string_view function, const value& x, bool keep = false) {
    const dims along = n.list("axes", 1);
    return reduce(function, x, along.empty() && !n.flag("noop_with_empty_axes") ? counting(x.rank()) : along,
                  keep || n.flag("keepdims", true));
}

template <name Function> outcome reduction_by(const node_call& n) { return reduce_as(n, Function, n[0]); }

inline value sum_of(const node_call& n, std::string_view function) {
    return reduce_as(n, "sum", elementwise(function, {n[0]}));
}

/// The root of a sum of squares. The smallest float in place of 0 keeps the gradient of a zero vector finite.
inline value root_of(const value& squares) {
    return elementwise("sqrt",
                       {binary("maximum", cast(squares, dtype::real), double{std::numeric_limits<float>::min()})});
}

inline outcome read_length(const node_call& n) {
    const value squares = sum_of(n, "square");
    return squares.element == dtype::real ? root_of(squares) : elementwise("pow", {squares, n.in.scalar(0.5)});
}

/// The largest element is taken out first, unless it is infinite.
inline outcome read_log_sum_exp(const node_call& n) {
    const value peak = reduce_as(n, "max", cast(n[0], dtype::real), true);
    const value finite = binary("less", elementwise("abs", {peak}), std::numeric_limits<double>::infinity());
    const value largest = elementwise("where", {finite, peak, n.in.scalar(0)});
    const value rest = elementwise("log", {reduce_as(n, "sum", elementwise("exp", {n[0] - largest}))});
    return cast(rest + reshape(largest, rest.shape), n[0].element);
}

template <name Function> outcome index_of(const node_call& n) {
    const std::int64_t axis = n.integer("axis", 0), extent = n[0].extent(axis);
    const bool keep = n.flag("keepdims", true);
    const value x = without_nan(Function, n[0], axis, true);
    if (!n.flag("select_last_index")) return arg_extreme(Function, x, axis, keep);
    return static_cast<double>(extent - 1) - arg_extreme(Function, slice(x, axis, -1, -extent - 1, -1), axis, keep);
}

/// Each round adds the sums that end twice as far back.
inline outcome read_running_sum(const node_call& n) {
    value y = n[0];
    const std::size_t axis = at(y.axis(importer::cut(n[1].number())));
    require_own_sample(y, static_cast<int>(axis));
    const auto shifted = [&](std::int64_t distance) {
        dims before(y.shape.size()), after = before;
        after[axis] = -(before[axis] = n.flag("reverse") ? -distance : distance);
        return pad(y, before, after, 0);
    };
    if (n.flag("exclusive")) y = shifted(1);
    for (std::int64_t distance = 1; distance < y.shape[axis]; distance *= 2) y = y + shifted(distance);
    return y;
}

/// Before opset 13, it takes all axes from its own on as one.
template <value (*Normalise)(const value&, std::int64_t)> outcome read_softmax(const node_call& n) {
    const value& x = n[0];
    const int axis = x.axis(n.integer("axis", n.opset < 13 ? 1 : -1));
    if (n.opset >= 13 || product_from(x.shape, axis + 1) == 1) return Normalise(x, axis);
    return reshape(Normalise(as_matrix(x, axis), 1), x.shape);
}

inline bool from_pytorch(const node_call& n) { return n.names.shared.from.file.producer == "pytorch"; }

/// Before opset 14, it is in training mode if it has outputs for its statistics.
inline outcome read_batch_norm(const node_call& n) {
    const bool training = n.opset >= 14 ? n.flag("training_mode")
                                        : std::ssize(n.node.outputs) - std::ranges::count(n.node.outputs, "") > 1;
    // ONNX's momentum is the share that the old statistics keep.
    const double momentum = static_cast<float>(std::round((1 - n.real("momentum", 0.9F)) * 1e6) / 1e6);
    return batch_norm(n[0], n[1], n[2], n[3], n[4], 1,
                      {.momentum = momentum, .epsilon = n.real("epsilon", 1e-5F), .always_by_batch = training});
}

/// Before opset 12 nothing marks training mode, but PyTorch writes a Dropout in no other.
inline outcome read_dropout(const node_call& n) {
    if (n.opset < 12) return from_pytorch(n) ? dropout(n[0], n.real("ratio", 0.5F)) : n[0];
    const double ratio = !n.optional(2) || n[2].number() == 0 ? 0 : n.optional(1) ? n[1].number() : 0.5;
    if (ratio != 0 && n.has("seed")) unsupported("a seed of its own, whose masks only the file's runtime can draw");
    return dropout(n[0], ratio);
}

/// PyTorch writes a norm without parameters, and the first part of a group norm, with nameless ones and zeros.
inline outcome read_instance_norm(const node_call& n) {
    const auto is_all = [&n](std::size_t index, float number) {
        return n[index].element == dtype::real && is_uniform(n[index]) &&
               n.in.model.reals[n[index].origins->front()] == number;
    };
    const std::string& label = n.node.inputs[1];
    const bool nameless = label.starts_with("val_") || label.starts_with("onnx::") || label.starts_with("repeat") ||
                          label.find('/') != std::string::npos ||
                          label.find_first_not_of("0123456789") == std::string::npos;
    const bool unstored = is_all(1, 1) && n.in.model.stored_at(n[1].origins->front()) == nullptr;
    const bool plain =
        is_all(1, 1) && is_all(2, 0) &&
        (n.in.options.rules_version == 1 ? !label.ends_with("weight") : unstored || (from_pytorch(n) && nameless));
    return group_norm(n[0], plain ? value{} : n[1], plain ? value{} : n[2], n[0].extent(1), n.real("epsilon", 1e-5F),
                      layout_id::nchw);
}

/// In opsets 18 to 20, the parameters have a value for each group, not for each channel.
inline outcome read_group_norm(const node_call& n) {
    const value& x = n[0];
    const std::int64_t groups = n.integer("num_groups");
    const double epsilon = n.real("epsilon", 1e-5F);
    if (n[1].size() == x.extent(1)) return group_norm(x, n[1], n[2], groups, epsilon, layout_id::nchw);
    const value plain = reshape(group_norm(x, {}, {}, groups, epsilon, layout_id::nchw), {x.extent(0), groups, -1});
    return reshape(plain * reshape(n[1], {groups, 1}) + reshape(n[2], {groups, 1}), x.shape);
}

inline outcome read_unit_norm(const node_call& n) {
    const dims along{n.integer("axis", -1)};
    if (n.integer("p", 2) == 2) return n[0] / root_of(reduce("sum", elementwise("square", {n[0]}), along, true));
    const value total = reduce("sum", elementwise("abs", {n[0]}), along, true);
    return n[0] / binary("maximum", total, double{std::numeric_limits<float>::min()});
}

inline rules reduction_rules() {
    using call = const node_call&;
    return {
        {"ArgMax", index_of<"max">},
        {"ArgMin", index_of<"min">},
        {"BatchNormalization", read_batch_norm},
        {"CumSum", read_running_sum},
        {"Dropout", read_dropout},
        {"GroupNormalization", read_group_norm},
        {"InstanceNormalization", read_instance_norm},
        {"LayerNormalization",
         [](call n) -> outcome {
             return layer_norm(n[0], n[1], n.optional(2), n.integer("axis", -1), n.real("epsilon", 1e-5F));
         }},
        {"LogSoftmax", read_softmax<log_softmax>},
        {"LpNormalization", read_unit_norm},
        {"RMSNormalization",
         [](call n) -> outcome { return rms_norm(n[0], n[1], n.integer("axis", -1), n.real("epsilon", 1e-5F)); }},
        {"ReduceL1", [](call n) -> outcome { return sum_of(n, "abs"); }},
        {"ReduceL2", read_length},
        {"ReduceLogSum",
         [](call n) -> outcome { return cast(elementwise("log", {reduce_as(n, "sum", n[0])}), n[0].element); }},
        {"ReduceLogSumExp", read_log_sum_exp},
        {"ReduceMax", reduction_by<"max">},
        {"ReduceMean", reduction_by<"mean">},
        {"ReduceMin", reduction_by<"min">},
        {"ReduceProd", reduction_by<"prod">},
        {"ReduceSum", reduction_by<"sum">},
        {"ReduceSumSquare", [](call n) -> outcome { return sum_of(n, "square"); }},
        {"Softmax", read_softmax<softmax>},
    };
}

} // namespace ingrain::detail::importing::from_onnx
