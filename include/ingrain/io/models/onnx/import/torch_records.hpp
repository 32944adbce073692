/// What a file from PyTorch tells about its tensors. The dynamo exporter records each one's name and kind, and what
/// it was folded from. The TorchScript exporter leaves names on the tensors that it did not fold, and scopes on nodes.
#pragma once

#include <ingrain/io/models/onnx/import/torch_metadata.hpp>

namespace ingrain::detail::importing::from_onnx::torch {

/// What the names of the nodes of an added head start with.
inline constexpr std::string_view head_scope = "ingrain.head/";

class records {
public:
    /// Knows nothing.
    records() = default;

    explicit records(const onnx::model_proto& file) : scripted_(file.producer == "pytorch") {
        for (const signature_entry& each : entries_of(property(file.graph.metadata, signature_key))) note(each);
        survey(file.graph);
        scripted_ = scripted_ && roles_.empty();
        for (const auto& [label, sources] : sources_) surviving_.insert(sources.begin(), sources.end());
    }

    provenance of(const onnx::tensor_proto& tensor) const {
        if (is_of_added_head(tensor) && !tensor.dims.empty() && !roles_.empty())
            return {tensor_role::parameter, {tensor.name}};
        const auto constant = constants_.find(&tensor);
        if (constant == constants_.end()) return scripted_ ? scripted(tensor) : recorded(tensor.name, tensor);
        // A frozen script has all its weights in Constants. Otherwise they are what the module did not register.
        if (scripted_) return {has_initializers_ ? tensor_role::buffer : tensor_role::unknown};
        return recorded(constant->second, tensor);
    }

    /// Exporters store equal tensors once, so for one of its readers a tensor may be another than `own` says.
    /// Nothing if the file does not tell.
    std::optional<provenance> read_by(const onnx::tensor_proto& tensor, const provenance& own,
                                      const onnx::node_proto& node, std::size_t input) const {
        if (scripted_) return scripted_read(tensor, own, node);
        const std::string_view call = property(node.metadata, call_key);
        if (call.empty() || roles_.empty() || own.names.size() > 1) return std::nullopt;
        // The ones and zeros of a norm that has no parameters.
        if (node.type.ends_with("Normalization") && input > 0 && own.role != tensor_role::buffer &&
            (arguments_of(call).size() <= input ||
             (node.type == "InstanceNormalization" && call.find("group_norm") != std::string_view::npos)))
            return provenance{tensor_role::buffer};
        const bool lone = count_of(tensor.dims) == 1;
        if (lone && own.names.empty()) return std::nullopt;
        const std::string_view meant = argument(node, input);
        if (!own.names.empty() && meant == own.names.front()) return own;
        if (!meant.empty() && !surviving_.contains(meant))
            return provenance{roles_.at(meant), {std::string(meant)}, own.folded};
        // A learnt number may be equal to a plain one.
        if (lone && !own.folded && readers_of(tensor.name).size() > 1) return provenance{};
        return std::nullopt;
    }

    /// Whether the file tells that some node reads the tensor as what `own` says.
    bool has_owner(const onnx::tensor_proto& tensor, const provenance& own) const {
        return !own.names.empty() && std::ranges::any_of(readers_of(tensor.name), [&](const reader& use) {
            const std::optional<provenance> meant = read_by(tensor, own, *use.node, use.input);
            return meant && meant->names == own.names;
        });
    }

    /// The name that a tied weight has in the module of `node`, or nothing.
    std::string alias(const provenance& own, const onnx::node_proto& node) const {
        const std::vector<std::string_view> scopes = quoted_in(property(node.metadata, scopes_key));
        if (own.names.size() != 1 || scopes.size() < 2) return {};
        std::string label = std::string(scopes[scopes.size() - 2]) + "." + leaf_of(own.names.front());
        return roles_.contains(label) && !surviving_.contains(label) ? label : "";
    }

private:
    struct reader {
        const onnx::node_proto* node = nullptr;
        std::size_t input = 0;
    };

    void note(const signature_entry& each) {
        if (each.role == tensor_role::unknown) return;
        roles_[each.name] = each.role;
        placeholders_[each.placeholder] = each.name;
    }

    void survey(const onnx::graph_proto& graph) {
        for (const onnx::tensor_proto& tensor : graph.initializers) surviving_.insert(tensor.name);
        for (const auto* const listed : {&graph.inputs, &graph.hints})
            for (const onnx::value_info& each : *listed) {
                note({property(each.metadata, placeholder_key), each.name, role_of(property(each.metadata, kind_key))});
                if (const std::string_view list = property(each.metadata, sources_key); !list.empty())
                    sources_[each.name] = quoted_in(list);
            }
        for (const onnx::node_proto& node : graph.nodes) survey(node);
        for (const onnx::tensor_proto& tensor : graph.initializers)
            has_initializers_ = has_initializers_ || (onnx::is_real(tensor.type) && !is_of_added_head(tensor));
    }

    bool is_of_added_head(const onnx::tensor_proto& tensor) const {
        const reader use = first_reader(tensor.name);
        return use.node != nullptr && use.node->name.starts_with(head_scope);
    }

    void survey(const onnx::node_proto& node) {
        if (!property(node.metadata, call_key).empty()) scripted_ = false;
        if (node.type == "InstanceNormalization") group_norms_.insert(module_of(node.name));
        if (node.type == "Identity" && !node.outputs.empty()) surviving_.insert(node.outputs.front());
        for (std::size_t input = 0; input < node.inputs.size() && node.type != "Identity"; ++input)
            readers_[node.inputs[input]].push_back({&node, input});
        if (!node.outputs.empty()) makers_[node.outputs.front()] = &node;
        for (const onnx::attribute& option : node.attributes) {
            if (option.graph) survey(*option.graph);
            if (option.tensor && !node.outputs.empty()) constants_[option.tensor.get()] = node.outputs.front();
        }
    }

    std::span<const reader> readers_of(std::string_view label) const {
        return readers_.contains(label) ? readers_.at(label) : std::span<const reader>();
    }
    reader first_reader(std::string_view label) const {
        return readers_of(label).empty() ? reader{} : readers_of(label).front();
    }

    static bool is_recurrent(const reader& use) {
        return use.node != nullptr && use.input >= 1 && use.input <= 3 &&
               (use.node->type == "LSTM" || use.node->type == "GRU" || use.node->type == "RNN");
    }

    /// The parameter or buffer that PyTorch's own call had in the place of this input, or nothing.
    std::string_view argument(const onnx::node_proto& node, std::size_t input) const {
        const std::string_view call = property(node.metadata, call_key);
        // A node that the optimizer fused carries the call of only one of its parts.
        const std::string_view needed = node.type == "Gemm"             ? "aten.linear"
                                        : node.type.starts_with("Conv") ? "aten.conv"
                                                                        : "";
        const std::vector<std::string_view> all = arguments_of(call);
        if (call.find(needed) == std::string_view::npos || input >= all.size() || is_recurrent({&node, input}))
            return {};
        const auto found = placeholders_.find(node.type == "Add" && input == 1 ? all.back() : all[input]);
        return found == placeholders_.end() || !is_plain_name(found->second) ? "" : found->second;
    }

    provenance recorded(std::string_view label, const onnx::tensor_proto& tensor) const {
        const reader use = first_reader(label);
        if (roles_.contains(label)) return named({roles_.at(label)}, {label});
        if (!sources_.contains(label)) {
            // Only the call tells of a copy that write-back made, and of what an early exporter folded.
            if (use.node == nullptr || count_of(tensor.dims) == 1) return {};
            const std::string_view meant = argument(*use.node, use.input);
            const bool turned = use.node->type == "MatMul" && use.input == 1 &&
                                property(use.node->metadata, call_key).find("aten.linear") != std::string_view::npos;
            if (meant.empty() || (!turned && surviving_.contains(meant))) return {};
            return named({roles_.at(meant), {}, turned}, {meant});
        }
        std::vector<std::string_view> parameters, buffers;
        bool derived = false;
        for (const std::string_view source : sources_.at(label)) {
            // A recurrent layer's weights are cut up by the shape of its first state, which is no part of them.
            const bool belongs =
                !is_recurrent(use) || leaf_of(source).starts_with("weight_") || leaf_of(source).starts_with("bias_");
            if (belongs && roles_.contains(source))
                (roles_.at(source) == tensor_role::parameter ? parameters : buffers).push_back(source);
            derived = derived || source.find('.') != std::string_view::npos;
        }
        if (parameters.empty() && buffers.empty() && (derived || roles_.empty())) return {};
        if (parameters.empty()) return named({tensor_role::buffer, {}, true}, buffers, use);
        provenance made = named({tensor_role::parameter, {}, true}, parameters, use);
        made.pruned = !buffers.empty() && std::ranges::count(tensor.values<float>(), 0.F) > 0;
        if (made.pruned && is_recurrent(use)) made.role = tensor_role::buffer;
        return made;
    }

    /// Several names stand only for a recurrent layer, which has the reverse direction last and the input's bias first.
    static provenance named(provenance made, std::vector<std::string_view> labels, const reader& use) {
        std::ranges::sort(labels, {}, [](std::string_view label) {
            return std::pair{label.ends_with("_reverse"), leaf_of(label).starts_with("bias_hh")};
        });
        if ((labels.size() == 1 || is_recurrent(use)) && std::ranges::all_of(labels, is_plain_name))
            made.names.assign(labels.begin(), labels.end());
        return made;
    }
    static provenance named(provenance made, std::vector<std::string_view> labels) {
        return named(std::move(made), std::move(labels), reader{});
    }

    /// A Gemm reads PyTorch's weight as it is, so one that was computed and has zeros among its values was masked.
    provenance scripted(const onnx::tensor_proto& tensor) const {
        provenance made = scripted(tensor.name);
        const reader use = first_reader(tensor.name);
        if (!made.folded || use.node == nullptr || use.node->type != "Gemm" || use.input != 1 ||
            !use.node->name.starts_with('/'))
            return made;
        const std::vector<float> numbers = tensor.values<float>();
        const auto zeros = std::ranges::count(numbers, 0.F);
        made.pruned = zeros > 0 && zeros + std::ranges::count(numbers, 1.F) < std::ssize(numbers);
        if (made.pruned) made.role = tensor_role::parameter;
        return made;
    }

    provenance scripted(std::string_view label) const {
        const bool numbered =
            label.find_first_not_of("0123456789") == std::string_view::npos || label.starts_with("val_");
        const reader use = first_reader(label);
        if (is_plain_name(label) && !numbered) {
            const std::string leaf = leaf_of(label);
            // What weight norm and other parametrisations compute a layer's weight from.
            const bool behind_weight = leaf == "weight_g" || leaf == "weight_v" || leaf == "weight_orig" ||
                                       label.find("parametrizations.weight.original") != std::string_view::npos;
            if (behind_weight) return {tensor_role::parameter, {std::string(label)}};
            return {is_no_layers(label, use) ? tensor_role::buffer : tensor_role::unknown, {std::string(label)}};
        }
        const std::string module = use.node == nullptr ? "" : module_of(use.node->name);
        provenance made{tensor_role::unknown, {}, true};
        if (!is_plain_name(module)) return made;
        for (const std::string& leaf : leaves(module, use))
            if (is_plain_name(module + "." + leaf)) made.names.push_back(module + "." + leaf);
        return made;
    }

    /// Whether a tensor only stands where a layer's would: a table or a matrix on the left that is not called a
    /// weight, or a vector that is added to the result of a module which has no bias.
    bool is_no_layers(std::string_view label, const reader& use) const {
        if (use.node == nullptr || !use.node->name.starts_with('/')) return false;
        if (use.node->type == "Gather" || (use.node->type == "MatMul" && use.input == 0))
            return leaf_of(label).find("weight") == std::string::npos;
        if (use.node->type != "Add" || use.node->inputs.size() != 2 || leaf_of(label).find("bias") != std::string::npos)
            return false;
        const auto maker = makers_.find(use.node->inputs[1 - use.input]);
        return maker != makers_.end() && module_of(maker->second->name) != module_of(use.node->name) &&
               (maker->second->type == "MatMul" || maker->second->type == "Gemm" ||
                maker->second->type.starts_with("Conv"));
    }

    /// What a module calls the operand of one of its nodes.
    std::vector<std::string> leaves(const std::string& module, const reader& use) const {
        const std::string& type = use.node->type;
        if (is_recurrent(use)) return recurrent_leaves(use);
        const bool attends = surviving_.contains(module + ".out_proj.weight"),
                   layer = type.starts_with("Conv") || type == "Gemm";
        if (use.input == 1 && (type == "MatMul" || layer)) return {attends ? "in_proj_weight" : "weight"};
        if (use.input == 2 ? layer : type == "Add" && (attends || group_norms_.contains(module)))
            return {attends ? "in_proj_bias" : "bias"};
        if (type == "PRelu" || (type == "Mul" && group_norms_.contains(module))) return {"weight"};
        return {};
    }

    static std::vector<std::string> recurrent_leaves(const reader& use) {
        const std::string_view count = count_in(use.node->name);
        const std::string depth = "_l" + std::string(count.empty() ? "0" : count);
        const bool both_ways = std::ranges::any_of(use.node->attributes, [](const onnx::attribute& option) {
            return std::ranges::count(option.texts, "bidirectional") > 0;
        });
        std::vector<std::string> all;
        for (const std::string& ending : {depth, depth + "_reverse"}) {
            all.push_back((use.input == 1 ? "weight_ih" : use.input == 2 ? "weight_hh" : "bias_ih") + ending);
            if (use.input == 3) all.push_back("bias_hh" + ending);
            if (!both_ways) break;
        }
        return all;
    }

    /// A second call of the module fc has the scope fc_1.
    std::optional<provenance> scripted_read(const onnx::tensor_proto& tensor, const provenance& own,
                                            const onnx::node_proto& node) const {
        const bool copies = node.type == "Identity" && node.outputs.size() == 1;
        std::optional<provenance> copy = copies ? std::optional(scripted(node.outputs.front())) : std::nullopt;
        if (copies && !copy->folded) return copy;
        const onnx::node_proto* const user = copies ? first_reader(node.outputs.front()).node : &node;
        if (user == nullptr || own.names.empty() || constants_.contains(&tensor)) return copy;
        const std::string module = module_of(user->name), owner = stem_of(own.names.front());
        const bool again = !owner.empty() && module == owner + "_" + std::string(count_in(module)) &&
                           !surviving_.contains(module + ".bias");
        return again || (!copies && !owner.empty() && module == owner) ? own : copy;
    }

    bool scripted_ = false;
    bool has_initializers_ = false;
    std::map<std::string_view, tensor_role> roles_;
    std::map<std::string_view, std::string_view> placeholders_;
    std::map<std::string_view, std::vector<std::string_view>> sources_;
    std::set<std::string_view> surviving_; ///< Names that still have a tensor, folded or not.
    std::map<std::string_view, std::vector<reader>> readers_;
    std::map<std::string_view, const onnx::node_proto*> makers_;
    std::map<const onnx::tensor_proto*, std::string_view> constants_;
    std::set<std::string> group_norms_;
};

} // namespace ingrain::detail::importing::from_onnx::torch
