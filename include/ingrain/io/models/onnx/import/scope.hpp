/// Goes through the nodes of a graph, a subgraph or a function, and gives each to the rule of its operator.
#pragma once

#include <ingrain/io/models/onnx/decode.hpp>
#include <ingrain/io/models/onnx/import/constants.hpp>

namespace ingrain::detail::importing::from_onnx {

/// What all the scopes of one file share.
struct reading {
    importer& in;
    source& from;
    rules operators;
    from_onnx::constants constants{in, from};
    std::map<std::array<std::string_view, 3>, const onnx::function_proto*> functions{};
    std::map<const graph_proto*, schedule> schedules{};

    const schedule& schedule_of(const graph_proto& graph) { return schedules.try_emplace(&graph, graph).first->second; }

    const onnx::function_proto* function_for(const node_proto& node) const {
        const auto found = functions.find({node.domain, node.type, node.overload});
        return found == functions.end() ? nullptr : found->second;
    }
    bool has_rule(const node_proto& node) const {
        return (node.domain.empty() && operators.contains(node.type)) || quantized_operator_of(node);
    }

    /// Notes the operators that ingrain lacks in a node that cannot be read, or inside it.
    void survey(const node_proto& node, int depth) {
        const onnx::function_proto* const function = has_rule(node) ? nullptr : function_for(node);
        if (!has_rule(node) && function == nullptr)
            in.lacks((node.domain.empty() ? "" : node.domain + ".") + node.type);
        const auto enter = [&](const graph_proto& graph) {
            if (schedules.contains(&graph) || depth > onnx::deepest_nesting) return;
            for (const node_proto* const inner : schedule_of(graph).nodes) survey(*inner, depth + 1);
        };
        if (function != nullptr) enter(function->body);
        for (const attribute& option : node.attributes)
            if (option.graph) enter(*option.graph);
    }
};

class scope {
public:
    /// Of the main graph.
    explicit scope(reading& all) : shared(all), graph_(all.from.file.graph), opset_(all.from.file.opset) {}

    reading& shared;

    void define(std::string_view label, value x) { known_.insert_or_assign(label, std::move(x)); }

    /// The graph's outputs.
    values run() {
        require(depth_ <= onnx::deepest_nesting, "its graphs and functions are nested over ", onnx::deepest_nesting,
                " deep");
        const auto& steps = shared.from.quantized->steps;
        for (const node_proto* const node : plan_.nodes)
            steps.contains(node) ? read(*node, steps.at(node)) : read(*node);
        values results;
        for (const onnx::value_info& output : graph_.outputs) results.push_back(find(output.name));
        for (const auto* const listed : {&graph_.inputs, &graph_.outputs, &graph_.hints})
            for (const onnx::value_info& each : *listed)
                if (known_.contains(each.name)) shared.from.shapes[&each] = declared_shape(known_.at(each.name));
        return results;
    }

    /// The outputs of a subgraph, which sees this scope's names.
    values run(const graph_proto& body, const values& arguments) {
        require(arguments.size() == body.inputs.size(), "its body takes ", body.inputs.size(), " inputs; expected ",
                arguments.size());
        scope inner(*this, body);
        inner.outer_ = this;
        return inner.run_on(arguments);
    }

    /// The initializer or the Constant of this name, if there is one and it is not part of a function.
    const tensor_proto* tensor_named(std::string_view label) const {
        if (const auto found = tensors_.find(label); found != tensors_.end()) return found->second;
        if (const auto found = plan_.initializers.find(label); found != plan_.initializers.end())
            return caller_ == nullptr ? found->second : nullptr;
        return known_.contains(label) || outer_ == nullptr ? nullptr : outer_->tensor_named(label);
    }

    /// A function's tensors serve all its calls, so they do not train.
    value constant(std::string_view label, const tensor_proto& tensor) {
        if (caller_ != nullptr) return shared.constants.fixed(tensor);
        tensors_[label] = &tensor;
        return shared.constants.of(tensor);
    }

private:
    scope(const scope& from, const graph_proto& body)
        : shared(from.shared), graph_(body), opset_(from.opset_), depth_(from.depth_ + 1), caller_(from.caller_),
          signature_(from.signature_) {}

    values run_on(const values& arguments) {
        shared.in.spend(16 * std::ssize(graph_.inputs) + 16 * std::ssize(graph_.outputs) + std::ssize(graph_.hints));
        for (std::size_t index = 0; index < graph_.inputs.size(); ++index)
            define(graph_.inputs[index].name, index < arguments.size() ? arguments[index] : value{});
        return run();
    }

    value find(std::string_view label, const node_proto* reader = nullptr, std::size_t input = 0) {
        if (const auto stored = plan_.initializers.find(label); stored != plan_.initializers.end()) {
            const tensor_proto& tensor = *stored->second;
            if (caller_ != nullptr) return shared.constants.fixed(tensor);
            define(label, shared.constants.of(tensor));
            if (reader != nullptr) return shared.constants.read_by(tensor, *reader, input);
        }
        if (known_.contains(label)) return known_.at(label);
        require(outer_ != nullptr, "it uses ", in_quotes(label), ", which nothing defines");
        return outer_->find(label, reader, input);
    }

    values call(const node_call& n, const onnx::function_proto& function) const {
        scope inner(*this, function.body);
        inner.caller_ = &n;
        inner.signature_ = &function.signature;
        if (function.opset != 0) inner.opset_ = function.opset;
        return inner.run_on(n.inputs);
    }

    void read(const node_proto& node, const quantized_step& step) {
        importer& in = shared.in;
        if (!step.problem.empty()) in.lacks(node.type + " (" + step.problem + ")");
        if (!step.problem.empty() || step.dynamic)
            for (const std::string& output : node.outputs) define(output, in.unknown(1).front());
        if (!step.problem.empty() || step.real.empty()) return;
        node_call n{in, *this, node, {}, 1, opset_};
        in.spend(4 * std::ssize(node.inputs) + std::ssize(node.attributes));
        for (const std::size_t input : step.operands) {
            const std::string_view label = slot{&node, input}.name();
            n.inputs.push_back(label.empty() ? value{} : find(label, &node, input));
        }
        const auto rule = [&] { return values{step.apply(n, shared.operators)}; };
        define(node.outputs.front(), in.operation(node.type, node.name, n.inputs, 1, rule).front());
    }

    void read(const node_proto& node) {
        importer& in = shared.in;
        const std::size_t wanted = plan_.results_of(node);
        node_call n{in, *this, node, {}, wanted, opset_, caller_, signature_};
        in.spend(4 * std::ssize(node.inputs) + std::ssize(node.outputs) + std::ssize(node.attributes));
        for (const std::string& input : node.inputs) {
            n.inputs.push_back(input.empty() ? value{} : find(input, &node, n.inputs.size()));
            if (const tensor_proto* const stored = tensor_named(input);
                stored != nullptr && !shared.constants.is_coded(*stored))
                n.inputs.back().narrow_type = narrow_type_of(stored->type);
        }

        const onnx::function_proto* const function = shared.function_for(node);
        bool asked = false;
        values results = in.unknown(wanted);
        if (shared.has_rule(node) || function != nullptr) {
            results = in.operation(node.type, node.name, n.inputs, wanted, [&] {
                asked = true;
                require(opset_ != 0 || !shared.has_rule(node), "the file imports no opset of ONNX's default domain");
                if (shared.has_rule(node) && !shared.operators.contains(node.type)) refuse_nested_quantization();
                values made = shared.has_rule(node) ? shared.operators[node.type](n) : call(n, *function);
                if (made.size() < wanted) unsupported("output ", made.size());
                if (shared.has_rule(node))
                    for (value& y : made) y = in_operands_type(n, y);
                return made;
            });
        }
        if (!asked) shared.survey(node, depth_);
        for (std::size_t index = 0; index < wanted; ++index) define(node.outputs[index], results[index]);
    }

    const graph_proto& graph_;
    const schedule& plan_ = shared.schedule_of(graph_);
    std::int64_t opset_;
    int depth_ = 0;
    scope* outer_ = nullptr;
    const node_call* caller_ = nullptr;
    const node_proto* signature_ = nullptr;
    std::map<std::string_view, value> known_;
    std::map<std::string_view, const tensor_proto*> tensors_;
};

} // namespace ingrain::detail::importing::from_onnx
