/// The scales of a file's computed tensors: which must stay alike, and which must stay as they are.
#pragma once

#include <ingrain/io/models/import/quantized.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

/// The positions of a layer's operands. Its weight is the second.
struct layer_operands {
    std::size_t input = 0, bias = 2;
};

inline std::optional<layer_operands> operands_of_layer(std::string_view type) {
    if (type == "TRANSPOSE_CONV") return layer_operands{2, 3};
    return type == "FULLY_CONNECTED" || type.ends_with("CONV_2D") ? std::optional(layer_operands{}) : std::nullopt;
}

/// An operand and a result that are quantised alike stay so, unless every runtime lets the operator rescale. That keeps
/// each constraint of the format without a list of them.
class grid_finder {
public:
    /// With `new_outputs`, no program depends on the scales of the outputs yet.
    grid_finder(const source_file& file, bool new_outputs) : file_(file) {
        const table graph = file.subgraph(0);
        for (const table& each : graph.items(slot::subgraph::operators)) note(each);
        for (const std::int64_t input : graph.list(slot::subgraph::inputs)) tie(input, activation_grid::tie::format);
        for (const std::int64_t output : graph.list(slot::subgraph::outputs))
            tie(output, new_outputs ? activation_grid::tie::none : activation_grid::tie::output);
    }

    /// Adds the grids to the model, and returns that of each tensor.
    std::map<int, int> run(importer& in) {
        std::map<int, member> groups;
        for (const auto& [index, each] : members_) {
            member& group = groups[leader_of(index)];
            group.tied = std::max(group.tied, each.tied);
            group.beside_reals = group.beside_reals || each.beside_reals;
        }
        std::map<int, int> grids;
        for (const auto& [index, group] : groups) {
            if (type_of(tensor(index)) == element_type::int16) unsupported("16-bit activations");
            grids[index] = add_activation_grid(in, {grid_of(tensor(index)), group.tied}, group.beside_reals);
        }
        for (const auto& [index, each] : members_) grids[index] = grids[leader_of(index)];
        return grids;
    }

private:
    struct member {
        int leader = 0;
        activation_grid::tie tied = activation_grid::tie::none;
        bool beside_reals = false; ///< It is quantised from reals, or made into them.
    };

    table tensor(std::int64_t index) const { return file_.tensor({0, narrow(index)}); }
    bool is_constant(std::int64_t index) const { return !file_.data_of(tensor(index)).empty(); }
    bool is_on_grid(std::int64_t index) const { return index >= 0 && holds_short_integers(tensor(index)); }
    bool is_computed(std::int64_t index) const { return is_on_grid(index) && !is_constant(index); }

    member& join(std::int64_t index) {
        return members_.try_emplace(narrow(index), member{narrow(index)}).first->second;
    }

    int leader_of(int index) {
        while (members_[index].leader != index)
            index = members_[index].leader = members_[members_[index].leader].leader;
        return index;
    }

    void tie(std::int64_t index, activation_grid::tie why) {
        if (is_computed(index)) join(index).tied = std::max(join(index).tied, why);
    }

    void note(const table& op) {
        const std::string type = file_.type_of(op);
        const dims inputs = op.list(slot::node::inputs), outputs = op.list(slot::node::outputs);
        const bool converts = type == "QUANTIZE" || type == "DEQUANTIZE";
        for (const dims* const listed : {&inputs, &outputs})
            for (const std::int64_t index : *listed)
                if (is_computed(index)) join(index).beside_reals |= converts;
        if (inputs.empty() || outputs.empty() || !is_computed(outputs.front())) return;

        const std::int64_t first = outputs.front();
        if (is_among(type, {"L2_NORMALIZATION", "LOGISTIC", "LOG_SOFTMAX", "SOFTMAX", "TANH"})) {
            tie(first, activation_grid::tie::format);
        } else if (type == "QUANTIZE") {
            // Between uint8 and int8 only the zero point differs, and rounding twice would lose something.
            if (is_computed(inputs.front()) && grid_of(tensor(inputs.front())).scales == grid_of(tensor(first)).scales)
                for (const std::int64_t side : {inputs.front(), first}) tie(side, activation_grid::tie::format);
        } else if (const std::optional<layer_operands> layer = operands_of_layer(type)) {
            if (layer->bias < inputs.size() && inputs[layer->bias] >= 0) note_bias(inputs, *layer);
        } else if (!is_among(type, {"ADD", "BATCH_MATMUL", "DIV", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB"})) {
            for (const dims* const listed : {&inputs, &outputs})
                for (const std::int64_t index : *listed) keep_alike(type, index, first);
        }
    }

    /// One bias cannot follow the scales of two inputs.
    void note_bias(const dims& inputs, const layer_operands& layer) {
        const std::int64_t own = inputs[layer.input];
        const std::int64_t other = bias_inputs_.try_emplace({inputs[1], inputs[layer.bias]}, own).first->second;
        if (other != own)
            for (const std::int64_t index : {own, other}) tie(index, activation_grid::tie::format);
    }

    void keep_alike(std::string_view type, std::int64_t index, std::int64_t result) {
        if (!is_on_grid(index) || grid_of(tensor(index)) != grid_of(tensor(result))) return;
        join(index);
        members_[leader_of(narrow(index))].leader = leader_of(narrow(result));
        // A range that follows the rows in use would clip the other rows of a table.
        if (is_constant(index) && !is_among(type, {"CONCATENATION", "MAXIMUM", "MINIMUM", "PADV2"}))
            tie(result, activation_grid::tie::format);
    }

    const source_file& file_;
    std::map<int, member> members_;
    std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> bias_inputs_; ///< By weight and bias.
};

/// How a constant of the main graph, or of another, is written.
inline coding coding_of(const source_file& file, address where) {
    const table tensor = file.tensor(where);
    if (!is_quantised(tensor))
        return {type_of(tensor) == element_type::float16 ? coding::kind::float16 : coding::kind::float32};
    if (const int shared = file.grid_at(where); shared >= 0) return {coding::kind::activation, grid_of(tensor), shared};
    dims integers = integers_of(tensor, file.data_of(tensor));
    coding made{coding::kind::weight, weight_grid(grid_of(tensor), integers)};
    if (type_of(tensor) == element_type::int32) made.integers = std::move(integers);
    return made;
}

} // namespace ingrain::detail::lite
