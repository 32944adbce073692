/// Which nodes of a graph its outputs need, and in what order.
#pragma once

#include <ingrain/io/models/import/execution_order.hpp>
#include <ingrain/io/models/onnx/import/node_call.hpp>

#include <set>

namespace ingrain::detail::importing::from_onnx {

using name_set = std::set<std::string_view>;

/// The names that a node reads, those in its subgraphs that come from around them included.
inline name_set reads_of(const node_proto& node) {
    name_set read(node.inputs.begin(), node.inputs.end());
    for (const attribute& option : node.attributes) {
        if (!option.graph) continue;
        name_set inside;
        for (const onnx::value_info& output : option.graph->outputs) inside.insert(output.name);
        for (const node_proto& inner : option.graph->nodes) inside.merge(reads_of(inner));
        for (const onnx::value_info& input : option.graph->inputs) inside.erase(input.name);
        for (const tensor_proto& stored : option.graph->initializers) inside.erase(stored.name);
        for (const node_proto& inner : option.graph->nodes)
            for (const std::string& output : inner.outputs) inside.erase(output);
        read.merge(inside);
    }
    read.erase("");
    return read;
}

struct schedule {
    std::vector<const node_proto*> nodes;
    name_set read; ///< By those nodes, or as an output.
    std::map<std::string_view, const tensor_proto*> initializers;

    explicit schedule(const graph_proto& graph) {
        std::map<std::string_view, int> makers;
        for (const tensor_proto& stored : graph.initializers)
            require(initializers.emplace(stored.name, &stored).second, "it stores ", in_quotes(stored.name), " twice");
        for (int index = 0; const node_proto& node : graph.nodes) {
            for (const std::string& output : node.outputs)
                require(output.empty() || (makers.emplace(output, index).second && !initializers.contains(output)),
                        "it defines ", in_quotes(output), " twice");
            ++index;
        }
        std::vector<name_set> reads;
        std::vector<std::vector<int>> needs;
        for (const node_proto& node : graph.nodes) {
            needs.emplace_back();
            for (const std::string_view input : reads.emplace_back(reads_of(node)))
                if (makers.contains(input)) needs.back().push_back(makers[input]);
        }
        for (const onnx::value_info& output : graph.outputs) read.insert(output.name);
        std::vector<int> order = execution_order(needs);
        std::ranges::reverse(order);
        for (const int index : order) {
            if (results_of(graph.nodes[at(index)]) == 0) continue;
            nodes.push_back(&graph.nodes[at(index)]);
            read.merge(reads[at(index)]);
        }
        std::ranges::reverse(nodes);
    }

    /// How many outputs a node has, up to the last that is read.
    std::size_t results_of(const node_proto& node) const {
        std::size_t count = node.outputs.size();
        while (count > 0 && (node.outputs[count - 1].empty() || !read.contains(node.outputs[count - 1]))) --count;
        return count;
    }
};

} // namespace ingrain::detail::importing::from_onnx
