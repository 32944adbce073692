/// Branches and loops, as ONNX's If, Loop and Scan. A variable's value is whatever was last stored in it, and those
/// that a block stores in become the outputs of its subgraph.
#pragma once

#include <ingrain/io/models/onnx/export/exporter.hpp>
#include <ingrain/ops/control.hpp>

namespace ingrain::detail::onnx {

using node_list = std::vector<const node*>;

template <operation Op> node_list nodes_in(const program& p, int block) {
    node_list found;
    for (const node& step : p.nodes)
        if (step.block == block && step.op->id == id_of<Op>) found.push_back(&step);
    return found;
}

inline std::vector<int> stored_in(const program& p, int block) {
    std::vector<int> found;
    for (const node* const step : nodes_in<ops::store>(p, block)) found.push_back(step->tensor_of(role::output, 0));
    return found;
}

inline value_info port_like(exporter& out, std::string_view label, int id) {
    return port_of(out.unique(label), out.tables.tensors[id].shape, out.tables.tensors[id].element);
}

/// Makes tensors the next inputs of the subgraph.
inline void receive(exporter& out, const std::vector<int>& ids) {
    for (const int id : ids) {
        const value_info port = port_like(out, "before", id);
        out.add_input(port);
        out.define(id, port.name);
    }
}

inline void hand_back(exporter& out, const std::vector<int>& ids) {
    for (const int id : ids) out.add_output(port_like(out, "after", id), out.written(id));
}

/// Adds the node, which reads `operands` and then the tensors `read`, and gives the tensors `made`.
inline void add_construct(exporter& out, const std::string& type, names operands, const std::vector<int>& read,
                          const std::vector<int>& made, std::vector<attribute> options) {
    for (const int id : read) operands.push_back(out.written(id));
    const names results = out.add_many(type, operands, made.size(), std::move(options));
    for (std::size_t at = 0; at < made.size(); ++at) out.define(made[at], results[at]);
}

inline void export_if(const exported_node& n) {
    exporter& out = n.out;
    const auto blocks = n.options<bodies>();
    const std::vector<int> results = stored_in(out.tables, blocks.first);
    const auto branch = [&](const std::string& role, int block) {
        return out.body(role, [&] {
            out.add_block(block);
            hand_back(out, results);
        });
    };
    add_construct(out, "If", {}, {n.input_id()}, results,
                  {branch("then_branch", blocks.first), branch("else_branch", blocks.second)});
}

/// A Loop is told before each trip whether to go on, so the test comes once before it and once at the end of its body.
inline void export_while(const exported_node& n) {
    exporter& out = n.out;
    const auto blocks = n.options<bodies>();
    const std::vector<int> state = stored_in(out.tables, blocks.second);
    std::vector<int> carried{n.input_id()};
    carried.insert(carried.end(), state.begin(), state.end());
    out.add_block(blocks.first);
    const attribute trip = out.body("body", [&] {
        out.add_input(port_of(out.unique("trip"), {}, dtype::integer));
        receive(out, carried);
        out.add_block(blocks.second);
        out.add_block(blocks.first);
        hand_back(out, carried);
    });
    add_construct(out, "Loop", {""}, carried, state, {trip});
}

inline void export_scan(const exported_node& n) {
    exporter& out = n.out;
    const int block = n.options<bodies>().second;
    const std::vector<int> state = stored_in(out.tables, block);
    const node_list taken = nodes_in<ops::take_step>(out.tables, block),
                    put = nodes_in<ops::put_step>(out.tables, block);
    std::vector<attribute> options{integer_named("num_scan_inputs", 1)};
    std::vector<int> made = state;
    names operands;
    for (const int id : state) operands.push_back(out.written(id));
    // A Scan counts its trips by a sequence, even one that the body ignores.
    operands.push_back(taken.empty() ? out.list(integers(static_cast<std::size_t>(n.input_record().literal)))
                                     : out.written(taken.front()->tensor_of(role::input, 0)));
    for (const auto& [side, steps] : {std::pair{std::string("scan_input"), taken}, {"scan_output", put}}) {
        if (steps.empty()) continue;
        const auto [axis, reverse] = steps.front()->options.as<stepping>();
        options.push_back(integers_named(side + "_axes", {axis}));
        options.push_back(integers_named(side + "_directions", {reverse}));
    }
    if (!put.empty()) made.push_back(put.front()->tensor_of(role::output, 0));
    options.push_back(out.body("body", [&] {
        receive(out, state);
        if (taken.empty())
            out.add_input(port_of(out.unique("ignored"), {}, dtype::integer));
        else
            receive(out, {taken.front()->tensor_of(role::output, 0)});
        out.add_block(block);
        hand_back(out, state);
        if (!put.empty()) hand_back(out, {put.front()->tensor_of(role::input, 0)});
    }));
    add_construct(out, "Scan", operands, {}, made, options);
}

inline export_rules control_exports() {
    const auto pass_on = [](const exported_node& n) { n.out.define(n.output_id(), n.out.written(n.input_id())); };
    const auto left_to_scan = [](const exported_node& /*n*/) {};
    return {
        {"if", export_if},  {"load", pass_on},           {"put_step", left_to_scan}, {"repeat", export_scan},
        {"store", pass_on}, {"take_step", left_to_scan}, {"while", export_while},
    };
}

} // namespace ingrain::detail::onnx
