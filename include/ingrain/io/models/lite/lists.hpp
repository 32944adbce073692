/// Finds where a loop collects its outputs. The converter sets item i of a list by joining three parts: a slice of the
/// first i items, the new item, and a slice of the rest.
#pragma once

#include <ingrain/io/models/lite/options.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

/// Tensors.
struct list_update {
    int list = 0;
    int count = 0; ///< The size of the first slice, which starts with i.
    int item = 0;
    int result = 0;
};

/// By each of its three operators.
using list_updates = std::map<int, list_update>;

inline list_updates find_list_updates(const source_file& file, const std::vector<table>& nodes, const dims& results) {
    std::map<std::int64_t, int> slices, readers;
    std::vector<int> joins;
    for (const std::int64_t result : results) ++readers[result];
    for (int op = 0; const table& each : nodes) {
        const dims inputs = each.list(slot::node::inputs), outputs = each.list(slot::node::outputs);
        for (const std::int64_t input : inputs) ++readers[input];
        const std::string type = inputs.size() == 3 && outputs.size() == 1 ? file.type_of(each) : "";
        if (type == "SLICE") slices[outputs[0]] = op;
        if (type == "CONCATENATION" && each.child(slot::node::options).get(option::concatenation::axis) == 0)
            joins.push_back(op);
        ++op;
    }
    list_updates found;
    for (const int join : joins) {
        const dims parts = nodes[at(join)].list(slot::node::inputs);
        const auto is_own_slice = [&](std::int64_t part) { return slices.contains(part) && readers[part] == 1; };
        if (!is_own_slice(parts[0]) || !is_own_slice(parts[2])) continue;
        const dims head = nodes[at(slices[parts[0]])].list(slot::node::inputs);
        if (head[0] != nodes[at(slices[parts[2]])].list(slot::node::inputs)[0]) continue;
        found[join] = found[slices[parts[0]]] = found[slices[parts[2]]] = {
            narrow(head[0]), narrow(head[2]), narrow(parts[1]), narrow(nodes[at(join)].list(slot::node::outputs)[0])};
    }
    return found;
}

} // namespace ingrain::detail::lite
