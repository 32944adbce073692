/// Gives each family of integers its part: a weight, a bias or a grid of activations.
#pragma once

#include <ingrain/io/models/onnx/import/torch_metadata.hpp>
#include <ingrain/io/models/onnx/quantized/family_finder.hpp>

namespace ingrain::detail::importing::from_onnx {

class quantized_planner {
public:
    explicit quantized_planner(const graph_proto& graph) : found_(graph) { plan_.steps = std::move(found_.steps); }

    quantized_plan run() && {
        std::vector<family*> all, biases;
        for (family& each : found_.families)
            if (!each.scalings.empty()) (each.type == data_type::int32 ? biases : all).push_back(&each);
        // A bias needs the other two, and a grid for its layer's input even if that is rows of a table.
        all.insert(all.end(), biases.begin(), biases.end());
        for (const family* const each : biases)
            if (family* const input = layer_of(*each).input; input != nullptr && input->dynamic == nullptr)
                input->computed = true;
        for (family* const each : all) {
            try {
                if (!each->problem.empty()) unsupported(each->problem);
                each->type == data_type::int32 ? add_bias(*each) : add(*each);
            } catch (const shortfall& problem) {
                give_up(*each, problem.cause);
            }
        }
        return std::move(plan_);
    }

private:
    using tie = activation_grid::tie;

    struct layer_operands {
        family* input = nullptr;
        family* weight = nullptr;
    };

    /// A stored tensor that a DequantizeLinear reads can still be widened to float32.
    void give_up(const family& own, const std::string& cause) {
        for (const scaling& each : own.scalings) {
            const bool widens = is_standard(each.node, {"DequantizeLinear"}) && index_.tensor(each.integers) != nullptr;
            if (widens)
                plan_.steps.erase(each.node);
            else if (std::string& problem = plan_.steps[each.node].problem; problem.empty())
                problem = cause;
        }
    }

    grid grid_of(const family& own) const {
        const scaling& first = own.scalings.front();
        for (const scaling& each : own.scalings) {
            if (!each.is_constant()) unsupported("a scale or a zero point that is not constant");
            require(onnx::is_real(each.scales->value.type) && (!each.zeros || each.zeros->value.type == own.type),
                    "the scale or the zero point of ", in_quotes(each.integers), " has the wrong type");
            if (!each.has_numbers_of(first)) unsupported("integers that are read at two scales");
        }
        const auto [lowest, highest] = *limits_of(own.type);
        grid made = checked_grid(first.scales->value.values<float>(),
                                 first.zeros ? first.zeros->value.values<std::int64_t>() : dims{}, 0, lowest, highest);
        if (made.scales.size() == 1) return made;
        if (own.computed || own.stored.size() != 1) unsupported("a scale for each channel of a computed tensor");
        const dims& extents = own.stored.front()->dims;
        const auto axis_of = [&](const scaling& each) {
            return *each.axis + (*each.axis < 0 ? std::ssize(extents) : 0);
        };
        for (const scaling& each : own.scalings)
            if (!each.axis || !found_.unmoved.contains(each.integers) || axis_of(each) != axis_of(first))
                unsupported("scales for each index of another axis than a stored weight's channels");
        made.axis = axis_of(first);
        require(0 <= made.axis && made.axis < std::ssize(extents) && extents[at(made.axis)] == std::ssize(made.scales),
                "tensor ", in_quotes(first.integers), " is ", extents, " but has ", made.scales.size(), " scales");
        return made;
    }

    grid_settings& add_settings(const family& own, int activations) {
        grid_settings& made = plan_.settings.emplace_back(activations, activations < 0 ? own.stored.front() : nullptr);
        for (const scaling& each : own.scalings) {
            if (each.scales) made.scales.push_back(*each.scales);
            if (each.zeros) made.zeros.push_back(*each.zeros);
        }
        return made;
    }

    /// Whether some scale has no zero point of its own that could change with it.
    static bool leaves_out_zero(const family& own) {
        return std::ranges::any_of(own.scalings, [](const scaling& each) {
            return !each.zeros || count_of(each.zeros->value.dims) < count_of(each.scales->value.dims);
        });
    }

    void add(const family& own) {
        if (own.dynamic != nullptr)
            check_dynamic(own);
        else if (own.computed || own.stored.size() != 1)
            add_activations(own);
        else
            add_weight(own);
        pass_casts(own);
    }

    void pass_casts(const family& own) {
        for (const node_proto* const node : own.movers)
            if (node->type == "Cast") plan_.steps[node] = {"Identity", {0}};
    }

    static void check_dynamic(const family& own) {
        const std::vector<std::string>& made = own.dynamic->outputs;
        for (const scaling& each : own.scalings)
            if (made.size() != 3 || each.scale.name() != made[1] || each.zero.name() != made[2])
                unsupported("integers that are read at two scales");
        if (own.computed) unsupported("dynamically quantised integers that are padded or resized");
    }

    void add_weight(const family& own) {
        const tensor_proto& tensor = *own.stored.front();
        coded_tensor made{label_of(own), {coding::kind::weight, grid_of(own)}};
        grid& on = made.coding.own;
        const std::vector<float> numbers = tensor.values<float>();
        const std::size_t run = on.run_in(tensor.dims);
        std::int64_t least = std::ranges::min(on.zeros), most = std::ranges::max(on.zeros);
        const bool real = onnx::is_real(tensor.type);
        for (std::size_t index = 0; const float number : numbers) {
            const std::int64_t integer =
                real ? on.integer_for(number, index++ / run % on.scales.size()) : static_cast<std::int64_t>(number);
            if (integer < least) least = integer;
            if (integer > most) most = integer;
        }
        // ONNX Runtime's reduce_range, without which its sums of two products overflow 16 bits on AVX2.
        if (own.type == data_type::int8 && least >= -64 && most <= 64) on.lowest = -(on.highest = 64);
        if (own.type == data_type::uint8 && most <= 127) on.highest = 127;
        on = weight_grid(on, {least, most});
        // Its kernels also want the channels to have one zero point.
        const bool shares_zero =
            on.zeros.size() > 1 && std::ranges::count(on.zeros, on.zeros[0]) == std::ssize(on.zeros);
        on.fixed_zero = on.fixed_zero || leaves_out_zero(own) || (shares_zero && on.zeros[0] < on.highest);
        plan_.tensors[&tensor] = std::move(made);
        add_settings(own, -1);
    }

    /// Whether it has the scale that kernels on integers prescribe for the result of a softmax, a sigmoid or a tanh.
    bool is_prescribed(const node_proto& rounder, const grid& on) const {
        const node_proto* const maker =
            rounder.type == "QuantizeLinear" ? index_.maker(slot{&rounder}.name()) : &rounder;
        const std::string_view type = maker == nullptr ? "" : std::string_view(maker->type);
        const float width = on.scales.front() * static_cast<float>(on.highest - on.lowest + 1);
        return type == "QLinearSoftmax" || (type == "Tanh" && width == 2) ||
               (is_among(type, {"Softmax", "Sigmoid", "QLinearSigmoid"}) && width == 1);
    }

    void add_activations(const family& own) {
        activation_grid on{grid_of(own), own.tied};
        const std::int64_t zero = on.zeros.front();
        const int which = static_cast<int>(plan_.grids.size());
        on.fixed_zero = leaves_out_zero(own) || zero == (on.lowest + on.highest + 1) / 2;
        bool stays = !own.stored.empty();
        std::vector<setting> fills;
        for (const node_proto* const node : own.movers) {
            if (node->type != "Pad") continue;
            const std::optional<setting> given = found_.setting_at({node, 2});
            if (given ? count_of(given->value.dims) != 1 || given->value.type != own.type
                      : !slot{node, 2}.name().empty())
                unsupported("integers that are padded with a computed value");
            const std::int64_t fill = given ? given->value.values<std::int64_t>().front() : 0;
            const attribute* const mode = attribute_of(*node, "mode");
            const bool fills_in = mode == nullptr || std::ranges::count(mode->texts, "constant") > 0;
            if (given && fill == zero) fills.push_back(*given);
            stays = stays || (fills_in && fill != zero);
            on.fixed_zero = on.fixed_zero || (fills_in && !given && zero == 0);
            plan_.steps[node] = {.real = "Pad",
                                 .operands = {0, 1, node->inputs.size(), 3},
                                 .fill = static_cast<float>(fill - zero) * on.scales.front()};
        }
        for (const node_proto* const node : own.movers)
            if (node->type == "Resize") plan_.steps[node] = {.real = "Resize", .operands = {0, 1, 2, 3}, .grid = which};
        for (const node_proto* const node : own.rounders) {
            plan_.steps[node].grid = which;
            stays = stays || is_prescribed(*node, on);
        }
        if (stays) on.tied = std::max(on.tied, tie::format);
        for (const scaling& each : own.scalings)
            if (each.operand && !own.stored.empty()) plan_.steps[each.node].operand_grids[*each.operand] = which;
        for (const tensor_proto* const each : own.stored)
            plan_.tensors[each] = {float_name(each->name), {coding::kind::activation, on, which}};
        for (const std::string_view port : own.ports) plan_.ports.emplace(port, which);
        std::ranges::move(fills, std::back_inserter(add_settings(own, which).zeros));
        plan_.grids.push_back({std::move(on), own.of_input});
        grids_[&own] = which;
    }

    /// The operator that a stored tensor's reals go to, and which of its operands they are.
    slot reader_of(const family& own) const {
        const scaling& last = own.scalings.back();
        if (last.node->type != "DequantizeLinear") return {last.node, last.operand.value_or(0)};
        const slot reader = index_.only_reader(last.node->outputs.front());
        return is_standard(reader.node, {"Transpose"}) ? index_.only_reader(reader.node->outputs.front()) : reader;
    }

    layer_operands layer_of(const family& bias) {
        slot reader = bias.scalings.size() == 1 ? reader_of(bias) : slot{};
        if (is_standard(reader.node, {"Add"})) {
            reader = {index_.maker(slot{reader.node, reader.input == 0 ? 1U : 0U}.name()), 2};
            if (!is_standard(reader.node, {"MatMul"})) return {};
        }
        if (reader.node == nullptr || reader.input != 2) return {};
        if (!bias.scalings.front().scale.node)
            return {found_.of(slot{reader.node, 0}.name()), found_.of(slot{reader.node, 3}.name())};
        return {found_.behind(slot{reader.node, 0}.name()), found_.behind(slot{reader.node, 1}.name())};
    }

    void add_bias(const family& own) {
        const auto [input, weight] = layer_of(own);
        const tensor_proto* const matrix =
            weight == nullptr || weight->computed || weight->stored.size() != 1 ? nullptr : weight->stored.front();
        if (own.computed || own.stored.size() != 1 || !grids_.contains(input) || !plan_.tensors.contains(matrix) ||
            !found_.unmoved.contains(own.scalings.front().integers))
            unsupported("int32 other than the bias of one layer with a stored weight");
        const tensor_proto& tensor = *own.stored.front();
        std::vector<float> products = plan_.tensors[matrix].coding.own.scales;
        for (float& each : products) each *= plan_.grids[at(grids_[input])].on.scales.front();
        const auto [lowest, highest] = *limits_of(own.type);
        const grid on = own.scalings.front().scale.node ? grid_of(own) : checked_grid(products, {}, 0, lowest, highest);
        bool suits = on.scales.size() == 1 || (tensor.dims.size() == 1 && tensor.dims[0] == std::ssize(on.scales));
        suits = suits && (products.size() == 1 || products.size() == on.scales.size());
        for (std::size_t index = 0; suits && index < on.scales.size(); ++index)
            suits = on.zeros[index] == 0 &&
                    std::abs(on.scales[index] - products[index % products.size()]) <= 1e-3F * on.scales[index];
        if (!suits) unsupported("a bias whose scale is not the product of its layer's");
        plan_.tensors[&tensor] = {
            label_of(own), {coding::kind::bias, on, grids_[input], -1, tensor.values<std::int64_t>()}, matrix};
        add_settings(own, -1);
        pass_casts(own);
    }

    /// Without what ONNX Runtime's quantiser appends.
    static std::string float_name(std::string_view label) {
        for (const std::string_view ending : {"_quantized", "_Transposed"})
            label = label.substr(0, label.rfind(ending));
        return std::string(label);
    }

    /// PyTorch's exporter numbers what it has folded, but names nodes after their modules.
    std::string label_of(const family& own) const {
        std::string label = float_name(own.stored.front()->name);
        const slot reader = reader_of(own);
        if (is_plain_name(label) || reader.node == nullptr || reader.input == 0 || reader.input > 2) return label;
        const std::string module = torch::module_of(reader.node->name);
        const std::optional<quantized_operator> form = quantized_operator_of(*reader.node);
        if (!is_plain_name(module) ||
            !is_among(form ? form->real : reader.node->type, {"Conv", "ConvTranspose", "Gemm", "MatMul"}))
            return label;
        return module + (reader.input == 1 ? ".weight" : ".bias");
    }

    family_finder found_;
    const graph_index& index_ = found_.index;
    quantized_plan plan_;
    std::map<const family*, int> grids_;
};

/// Whether the graph, or with `inside` only one of its subgraphs, has a quantised operator.
inline bool has_quantized(const graph_proto& graph, bool inside = false) {
    return std::ranges::any_of(graph.nodes, [inside](const node_proto& node) {
        return (!inside && quantized_operator_of(node)) ||
               std::ranges::any_of(node.attributes,
                                   [](const attribute& each) { return each.graph && has_quantized(*each.graph); });
    });
}

/// If a subgraph dequantises weights, all are widened, so that its copies can follow those that train.
inline quantized_plan plan_quantized(const graph_proto& graph) {
    if (!has_quantized(graph)) return {};
    quantized_plan made = quantized_planner(graph).run();
    if (!has_quantized(graph, true)) return made;
    if (!made.grids.empty() || std::ranges::any_of(made.steps, [](auto& each) { return each.second.dynamic; }))
        refuse_nested_quantization();
    return {};
}

} // namespace ingrain::detail::importing::from_onnx
