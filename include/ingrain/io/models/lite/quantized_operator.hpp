/// What reading an operator takes besides its rule for reals, if it computes in integers.
#pragma once

#include <ingrain/io/models/lite/node.hpp>
#include <ingrain/io/models/lite/quantization.hpp>

namespace ingrain::detail::lite {

/// Whether the operator's integers mean something else than the rule for reals computes.
inline bool lacks_quantized_form(std::string_view type) {
    return is_among(type, {"CAST", "FILL", "FLOOR_DIV", "FLOOR_MOD", "IF", "ONE_HOT", "POW", "RANGE", "SIGN",
                           "UNIDIRECTIONAL_SEQUENCE_LSTM", "WHILE", "ZEROS_LIKE"});
}

/// Whether its results hold only values of its operands, and 0.
inline bool only_moves(std::string_view type) {
    return is_among(type, {"BATCH_TO_SPACE_ND",
                           "CONCATENATION",
                           "DEPTH_TO_SPACE",
                           "EXPAND_DIMS",
                           "GATHER",
                           "MAX_POOL_2D",
                           "MIRROR_PAD",
                           "PACK",
                           "PAD",
                           "RESHAPE",
                           "RESIZE_NEAREST_NEIGHBOR",
                           "SLICE",
                           "SPACE_TO_BATCH_ND",
                           "SPACE_TO_DEPTH",
                           "SPLIT",
                           "SPLIT_V",
                           "SQUEEZE",
                           "STRIDED_SLICE",
                           "TILE",
                           "TRANSPOSE",
                           "UNPACK"});
}

/// In description::stored, or -1.
inline int stored_index(const value& x) {
    const description& model = x.in().model;
    if (!x.is_constant() || x.element != dtype::real || x.size() == 0) return -1;
    const stored_tensor* const whole = model.stored_at(x.origins->front());
    return whole == nullptr ? -1 : static_cast<int>(whole - model.stored.data());
}

/// Says that a constant of integers is the bias of a layer whose input lies on this grid.
inline void tie_bias(const value& bias, const value& weight, int input_grid) {
    description& model = bias.in().model;
    const int own = stored_index(bias), partner = stored_index(weight);
    if (own < 0 || partner < 0) unsupported("a quantised layer whose weight or bias is computed");
    coding& how = model.stored[at(own)].coding;
    const coding& of_weight = model.stored[at(partner)].coding;
    if (how.sort == coding::kind::bias && how.weight != partner) unsupported("a quantised bias of several weights");
    if (how.own.highest != std::numeric_limits<std::int32_t>::max() || of_weight.sort != coding::kind::weight ||
        &of_weight == &how)
        unsupported("a quantised layer without integer weights and an int32 bias");
    how.sort = coding::kind::bias;
    how.activations = input_grid;
    how.weight = partner;
}

struct quantized_operator {
    const source_file& file;
    int graph = 0;
    std::string_view type;
    const dims &inputs, &outputs;
    const node& n;

    /// Refuses one whose integers cannot be followed, and ties a layer's bias to its other operands.
    void prepare() const {
        const auto is_computed = [this](std::int64_t index) {
            return index >= 0 && holds_short_integers(file.tensor({graph, narrow(index)})) &&
                   file.data_of(file.tensor({graph, narrow(index)})).empty();
        };
        if (std::ranges::none_of(inputs, is_computed) && std::ranges::none_of(outputs, is_computed)) return;
        if (graph != 0) unsupported("quantised, inside a branch or a loop");
        if (lacks_quantized_form(type)) unsupported("quantised");
        const std::optional<layer_operands> layer = operands_of_layer(type);
        if (!layer || !n.optional(layer->input) || !is_computed(inputs[layer->input])) return;
        const int from = grid_at(inputs[layer->input]), to = grid_at(outputs.front());
        if (const int weight = stored_index(n[1]); weight >= 0 && to >= 0)
            n.in.model.stored[at(weight)].coding.layers.emplace(from, to);
        if (n.optional(layer->bias)) tie_bias(n[layer->bias], n[1], from);
    }

    /// The rule's results, on their grids.
    values round(values made) const {
        for (std::size_t index = 0; index < std::min(made.size(), outputs.size()); ++index) {
            if (!is_quantised(n.outputs[index]) || made[index].element != dtype::real) continue;
            const int grid = grid_at(outputs[index]);
            if (grid < 0) unsupported("a result in ", name_of(type_of(n.outputs[index])));
            if (!stays_on(grid)) made[index] = rounded(made[index], grid, type == "AVERAGE_POOL_2D");
        }
        return made;
    }

    int grid_at(std::int64_t tensor) const { return file.grid_at({graph, narrow(tensor)}); }

    /// Whether its results lie on a grid without rounding.
    bool stays_on(int grid) const {
        for (std::size_t position = 0; position < inputs.size(); ++position)
            if (const value& x = n.inputs[position];
                x && x.element == dtype::real && (x.is_constant() || grid_at(inputs[position]) != grid))
                return false;
        return only_moves(type);
    }
};

} // namespace ingrain::detail::lite
