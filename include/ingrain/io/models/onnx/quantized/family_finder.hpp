/// Sorts the integers of a graph into families.
#pragma once

#include <ingrain/io/models/onnx/quantized/family.hpp>

#include <deque>

namespace ingrain::detail::importing::from_onnx {

/// Follows the nodes in order.
class family_finder {
public:
    explicit family_finder(const graph_proto& graph) : index(graph) {
        for (const onnx::value_info& input : graph.inputs)
            if (limits_of(input.type) && index.tensor(input.name) == nullptr)
                name(input.name, {.type = input.type, .ports = {input.name}, .computed = true, .tied = tie::format});
        for (const node_proto* const node : index.nodes()) follow(*node);
        for (const onnx::value_info& output : graph.outputs) {
            family* const own = of(output.name);
            if (own == nullptr) continue;
            own->ports.push_back(output.name);
            own->tied = tie::output;
            if (!own->computed) own->spoil("integers that are an output without a fixed scale");
        }
        for (const std::string_view label : computed_settings_)
            for (const slot& reader : index.readers(label))
                if (!settings_read_.contains(reader))
                    steps[index.maker(label)].problem = "other uses of its scale or zero point";
    }

    /// Null unless the value could be scaled integers.
    family* of(std::string_view label) {
        if (const auto found = named_.find(label); found != named_.end()) return &found->second->whole();
        const tensor_proto* const stored = index.tensor(label);
        if (stored == nullptr || !limits_of(stored->type)) return nullptr;
        unmoved.insert(label);
        return &name(label, {.type = stored->type, .stored = {stored}});
    }

    /// The family whose reals a value holds, moved at most, or null.
    family* behind(std::string_view label) {
        const auto found = reals_.find(label);
        const bool single = found != reals_.end() && found->second.exact && found->second.sources.size() == 1;
        return single ? of(found->second.sources.front()->integers) : nullptr;
    }

    /// Nothing unless it is constant.
    std::optional<setting> setting_at(const slot& where) {
        std::optional<tensor_proto> found = index.constant(where.name());
        if (!found) return {};
        require((elements_ += count_of(found->dims)) <= folding_allowance, "its operators read over ",
                folding_allowance, " scales and zero points");
        return setting{where, std::move(*found), index.tensor(where.name())};
    }

    const graph_index index;
    std::deque<family> families;
    std::map<const node_proto*, quantized_step> steps; ///< Without their grids.
    name_set unmoved;                                  ///< Integers that have the axes of a stored tensor.

private:
    using tie = activation_grid::tie;

    /// Where reals come from, by operators that a quantiser gives the scale of their input.
    struct descent {
        std::vector<const scaling*> sources{};
        bool exact = true; ///< Whether they hold nothing but elements of those.
    };

    family& name(std::string_view label, family made) {
        return *(named_[label] = &families.emplace_back(std::move(made)));
    }

    void follow(const node_proto& node) {
        const std::optional<quantized_operator> quantized = quantized_operator_of(node);
        const bool keeps_scale =
            only_moves(node) || is_standard(&node, {"AveragePool", "Clip", "Pad", "Relu", "Resize"});
        note_layers(node, quantized ? quantized->real : node.type, quantized.has_value(), keeps_scale);
        input_list understood;
        if (quantized) {
            try {
                steps[&node] = {quantized->real, quantized->operands};
                follow_quantized(node, *quantized);
            } catch (const shortfall& problem) {
                steps[&node].problem = problem.cause;
                return;
            }
            understood = quantized->operands;
        } else if (is_standard(&node, {"ArgMax", "ArgMin", "Shape", "Size"})) {
            understood = {0};
        } else {
            if (only_moves(node) || is_standard(&node, {"Cast", "Pad", "Resize"})) understood = move_integers(node);
            if (keeps_scale) move_reals(node);
        }
        name_set others = reads_of(node);
        for (const std::size_t input : understood) others.erase(slot{&node, input}.name());
        for (const std::string_view label : others)
            if (family* const own = of(label)) own->spoil("integers that " + printable(node.type) + " computes with");
    }

    /// An input's range may be from 0 by chance. After a layer, or arithmetic on rounded values, it may hide a ReLU.
    void note_layers(const node_proto& node, std::string_view real, bool quantized, bool keeps_scale) {
        const auto reads = [&node](const name_set& some) {
            return std::ranges::any_of(node.inputs, [&some](const std::string& input) { return some.contains(input); });
        };
        const bool rounded = quantized || reads(after_rounding_);
        if (rounded) after_rounding_.insert(node.outputs.begin(), node.outputs.end());
        if (reads(after_layer_) || (rounded && !keeps_scale && !is_among(real, {"Identity", "Cast"})) ||
            is_among(real, {"Conv", "ConvTranspose", "Gemm", "MatMul"}))
            after_layer_.insert(node.outputs.begin(), node.outputs.end());
        for (name_set* const each : {&after_rounding_, &after_layer_}) each->erase("");
    }

    /// Returns the inputs that it has taken for integers of one family.
    input_list move_integers(const node_proto& node) {
        input_list inputs = data_inputs(node);
        const auto family_at = [&](std::size_t input) { return of(slot{&node, input}.name()); };
        if (!std::ranges::all_of(inputs, family_at)) return {};
        family& own = *family_at(inputs.front());
        if (node.type == "Cast" && static_cast<data_type>(integer_of(node, "to")) != own.type) return {};
        for (const std::size_t input : inputs) own.take_in(*family_at(input));
        for (const std::string& output : std::span(node.outputs).first(node.type == "Split" ? node.outputs.size() : 1))
            if (!output.empty()) named_[output] = &own;
        if (is_among(node.type, {"Cast", "Identity"}) && unmoved.contains(node.inputs[0]))
            unmoved.insert(node.outputs[0]);
        if (!only_moves(node)) own.movers.push_back(&node);
        own.computed = own.computed || is_among(node.type, {"Pad", "Resize"});
        return inputs;
    }

    void move_reals(const node_proto& node) {
        constexpr std::size_t most_sources = 64;
        descent made{{}, only_moves(node) || node.type == "Relu"};
        for (const std::size_t input : data_inputs(node)) {
            const auto found = reals_.find(slot{&node, input}.name());
            const bool counts = found != reals_.end() && made.sources.size() < most_sources;
            made.exact = made.exact && counts && found->second.exact;
            if (counts) std::ranges::copy(found->second.sources, std::back_inserter(made.sources));
        }
        for (const std::string& output : node.outputs)
            if (!output.empty() && !made.sources.empty()) reals_[output] = made;
    }

    scaling scaling_of(const node_proto& node, std::string_view integers, const slot& scale, const slot& zero) {
        settings_read_.insert({scale, zero});
        scaling made{&node, integers, scale, zero, setting_at(scale), setting_at(zero)};
        if (made.scales && onnx::width_of(made.scales->value.type) == 0)
            unsupported("scales of ", name_of(made.scales->value.type));
        return made;
    }

    const scaling& add_operand(scaling made, std::size_t operand, std::optional<std::int64_t> axis) {
        if (const tensor_proto* const stored = index.tensor(made.integers);
            stored != nullptr && !limits_of(stored->type))
            unsupported(name_of(stored->type));
        family* const own = of(made.integers);
        if (made.zeros && !limits_of(made.zeros->value.type)) unsupported(name_of(made.zeros->value.type));
        if (own == nullptr) unsupported("integers that are neither stored, nor an input, nor quantised reals");
        made.operand = operand;
        made.axis = axis;
        return own->scalings.emplace_back(std::move(made));
    }

    void follow_quantized(const node_proto& node, const quantized_operator& form) {
        if (integer_of(node, "block_size") != 0) unsupported("scales for blocks");
        if (integer_of(node, "channels_last") != 0) unsupported("channels_last");
        if (node.type == "DynamicQuantizeLinear") return follow_dynamic(node);
        if (node.type.ends_with("Integer")) return follow_integer_product(node, form);
        for (std::size_t operand = 0; operand < form.operands.size(); ++operand) {
            const slot from{&node, form.operands[operand]};
            if (form.biased && operand == 2 && !from.name().empty()) {
                const attribute* const alpha = attribute_of(node, "alpha");
                if (alpha != nullptr && alpha->reals != std::vector{1.F}) unsupported("a bias with an alpha");
                add_operand({&node, from.name()}, operand, 0);
            }
            if (!std::ranges::binary_search(form.scaled, from.input)) continue;
            const scaling& added =
                add_operand(scaling_of(node, from.name(), {&node, from.input + 1}, {&node, from.input + 2}), operand,
                            from.input == form.scaled.back() ? form.axis : std::nullopt);
            if (node.type == "DequantizeLinear") reals_[node.outputs.front()] = {{&added}};
        }
        if (form.result) add_result(node, form);
    }

    void add_result(const node_proto& node, const quantized_operator& form) {
        const std::string_view output = node.outputs.front();
        scaling made = scaling_of(node, output, {&node, *form.result}, {&node, *form.result + 1});
        const bool quantizes = node.type == "QuantizeLinear";
        const family* const first = form.scaled.empty() ? nullptr : of(slot{&node, form.scaled.front()}.name());
        const auto stated = static_cast<data_type>(integer_of(node, "output_dtype"));
        const data_type type = made.zeros                       ? made.zeros->value.type
                               : first != nullptr               ? first->type
                               : stated != data_type::undefined ? stated
                                                                : data_type::uint8;
        if (!limits_of(type) || type == data_type::int32) unsupported(name_of(type));
        if (quantizes) made.axis = form.axis;
        family& own = name(output, {.type = type, .of_input = !after_layer_.contains(output)});
        const scaling& added = own.scalings.emplace_back(std::move(made));
        if (quantizes && follow_quantize(added, own)) return;
        own.computed = true;
        own.rounders.push_back(&node);
    }

    /// Joins the result of a QuantizeLinear with those that have its scale for a reason. True if it need not round.
    bool follow_quantize(const scaling& made, family& own) {
        const std::string_view input = slot{made.node}.name();
        const auto is_alike = [&](const scaling* other) {
            return made.is_constant() && other->is_constant() && made.has_numbers_of(*other) &&
                   of(other->integers)->type == own.type;
        };
        const auto [twin, is_first] = first_rounding_.emplace(input, &made);
        const auto quantizes = [](const slot& reader) {
            return reader.node != nullptr && reader.node->type == "QuantizeLinear" && reader.input == 0;
        };
        if (const tensor_proto* const stored = index.tensor(input);
            stored != nullptr && onnx::is_real(stored->type) &&
            (is_first ? std::ranges::all_of(index.readers(input), quantizes)
                      : unmoved.contains(twin->second->integers))) {
            unmoved.insert(made.integers);
            is_first ? own.stored.push_back(stored) : own.take_in(*of(twin->second->integers));
            return true;
        }
        if (!is_first && is_alike(twin->second)) own.take_in(*of(twin->second->integers));
        const auto found = reals_.find(input);
        if (found == reals_.end() || !made.is_constant() || count_of(made.scales->value.dims) != 1) return false;
        const auto& [sources, exact] = found->second;
        bool is_rounded = exact;
        for (const scaling* const source : sources) {
            const bool joins = is_alike(source) && (of(source->integers)->computed || (exact && sources.size() == 1));
            if (joins) own.take_in(*of(source->integers));
            is_rounded = is_rounded && joins;
        }
        return is_rounded;
    }

    void follow_dynamic(const node_proto& node) {
        steps[&node].dynamic = true;
        name(node.outputs.front(), {.type = data_type::uint8, .dynamic = &node});
        computed_settings_.insert(node.outputs.begin() + 1, node.outputs.end());
    }

    /// The sums of integers must be cast, and multiplied by the product of the operands' scales.
    void follow_integer_product(const node_proto& node, const quantized_operator& form) {
        const node_proto* const cast = index.only_reader(node.outputs.front()).node;
        const bool widens =
            is_standard(cast, {"Cast"}) && onnx::is_real(static_cast<data_type>(integer_of(*cast, "to")));
        const slot sums = widens ? index.only_reader(cast->outputs.front()) : slot{};
        const slot factor{sums.node, sums.input == 0 ? 1U : 0U};
        const node_proto* const product = index.maker(factor.name());
        if (!is_standard(sums.node, {"Mul"}) || !is_standard(product, {"Mul"}))
            unsupported("without a Cast and a Mul by the product of two scales after it");

        const auto is_scale_of = [&](std::size_t operand, std::size_t input) {
            const family* const own = of(slot{&node, operand}.name());
            const node_proto* const maker = index.maker(slot{&node, operand}.name());
            const std::string_view scale = slot{product, input}.name();
            if (own != nullptr && own->dynamic != nullptr) return index.maker(scale) == own->dynamic;
            return maker != nullptr && maker->type == "QuantizeLinear" && slot{maker, 1}.name() == scale;
        };
        const std::size_t first = is_scale_of(0, 1) || is_scale_of(1, 0) ? 1 : 0;
        for (const std::size_t operand : {0U, 1U}) {
            scaling made =
                scaling_of(node, slot{&node, operand}.name(), {product, operand ^ first}, {&node, operand + 2});
            // A scale for each channel must broadcast along those of the result.
            const dims extents = made.scales ? made.scales->value.dims : dims{};
            const std::size_t back = form.real == "Conv" ? 3 : 1;
            const bool along = extents.size() >= back && extents[extents.size() - back] == count_of(extents);
            add_operand(std::move(made), operand, operand == 1 && along ? form.axis : std::nullopt);
        }
        steps[cast] = {"Identity", {0}};
        steps[sums.node] = {"Identity", {sums.input}};
        steps[product] = {};
        computed_settings_.insert(factor.name());
        settings_read_.insert(factor);
    }

    std::map<std::string_view, family*> named_;
    std::map<std::string_view, descent> reals_;
    std::map<std::string_view, const scaling*> first_rounding_; ///< By the reals that it rounds.
    name_set after_rounding_, after_layer_;
    name_set computed_settings_; ///< They are never read, so only the operators that they are for may need them.
    std::set<slot> settings_read_;
    std::int64_t elements_ = 0;
};

} // namespace ingrain::detail::importing::from_onnx
