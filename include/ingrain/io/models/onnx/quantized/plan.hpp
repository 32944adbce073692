/// How a quantised graph is read as one of reals, and where write-back must put new scales. Shapes do not change it, so
/// all readings of a file share one.
#pragma once

#include <ingrain/io/models/onnx/quantized/operators.hpp>

namespace ingrain::detail::importing::from_onnx {

[[noreturn]] inline void refuse_nested_quantization() {
    unsupported("quantised tensors inside a branch, a loop or a function");
}

/// What is read in a node's place. It has one result.
struct quantized_step {
    std::string_view real{};                    ///< The operator. None if the node only computes scales.
    input_list operands{};                      ///< Among the node's inputs.
    std::map<std::size_t, int> operand_grids{}; ///< Of operands that may hold stored values which have left their grid.
    int grid = -1;                              ///< That the result is rounded to.
    bool dynamic = false;                       ///< Whether it is rounded within its own range instead.
    std::optional<double> fill{};               ///< Of a Pad.
    std::string problem{};                      ///< Why the node is not supported.

    /// `n` has the operands alone.
    value apply(node_call n, const rules& operators) const {
        for (const auto& [index, which] : operand_grids)
            if (!n[index].is_constant()) n.inputs[index] = rounded(n[index], which);
        if (fill) n.inputs[2] = n.in.scalar(*fill);
        n.opset = n.integer("opset", n.opset);
        const value y = operators.at(real)(n).front();
        require(bool(y), "its input is missing");
        return dynamic ? rounded_dynamically(y, {0, 255}) : grid < 0 ? y : rounded(y, grid);
    }
};

/// A scale or a zero point, as one node reads it.
struct setting {
    slot where;
    tensor_proto value;
    const tensor_proto* tensor = nullptr; ///< Null if nodes compute it.
};

/// The settings of one activation grid, or else of one stored tensor.
struct grid_settings {
    int activations = -1;
    const tensor_proto* stored = nullptr;
    std::vector<setting> scales{}, zeros{};
};

/// A tensor of integers, or of reals that only a QuantizeLinear reads.
struct coded_tensor {
    std::string label;                    ///< What the float model called it.
    importing::coding coding;             ///< But for the place of a bias's weight,
    const tensor_proto* weight = nullptr; ///< which is this.

    /// The reals that the file computes with.
    std::vector<float> reals_in(const tensor_proto& tensor) const {
        const grid& own = coding.own;
        std::vector<float> all = tensor.values<float>();
        const bool rounds = onnx::is_real(tensor.type);
        for (std::size_t run = own.run_in(tensor.dims), index = 0; index < all.size(); ++index) {
            const std::size_t channel = index / run % own.scales.size();
            const std::int64_t integer = rounds                    ? own.integer_for(all[index], channel)
                                         : coding.integers.empty() ? static_cast<std::int64_t>(all[index])
                                                                   : coding.integers[index];
            all[index] = own.real_for(integer, channel);
        }
        return all;
    }
};

struct planned_grid {
    activation_grid on;
    bool of_input = false;
};

struct quantized_plan {
    std::vector<planned_grid> grids; ///< As description::grids will have them.
    std::map<const node_proto*, quantized_step> steps;
    std::map<const tensor_proto*, coded_tensor> tensors;
    std::map<std::string, int, std::less<>> ports; ///< The grids of the inputs and outputs that are integers.
    std::vector<grid_settings> settings;
};

} // namespace ingrain::detail::importing::from_onnx
