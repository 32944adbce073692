/// The first pass: runs the model's `build`, which infers and checks shapes, and then attaches the losses.
#pragma once

#include <ingrain/compiler/attention_chains.hpp>
#include <ingrain/compiler/describe_ports.hpp>
#include <ingrain/compiler/loss_function.hpp>

namespace ingrain {

namespace detail {

constexpr int count_ports(const tensor_tables auto& p, port_kind kind) {
    int count = 0;
    for (const port& each : p.ports) count += each.kind == kind ? 1 : 0;
    return count;
}

constexpr list<prediction> predictions_of(graph& g, reduction how) {
    list<prediction> outputs;
    const program& p = internals::tables(g);
    for (const port& each : p.ports)
        if (each.kind == port_kind::output) outputs.add({{g, each.tensor}, p.name(each.name), how});
    return outputs;
}

template <loss_function Loss> constexpr void insert_losses(graph& g, reduction how) {
    const list<prediction> outputs = predictions_of(g, how);
    if constexpr (output_loss<Loss>) {
        for (const prediction& output : outputs) losses<Loss>::attach(g, {&output, 1});
    } else {
        Loss::attach(g, {outputs.begin(), outputs.end()});
    }
}

constexpr void check_patterns(program& p, std::string_view option, std::string_view given) {
    const std::string_view stray =
        first_unmatched(given, p.parameters, [&](const parameter_record& each) { return p.name(each.name); });
    if (!stray.empty()) p.fail("options.", option, " names '", stray, "', which matches no parameter");
}

/// Whether a tensor, or the one that it is a view of, lies in the workspace.
constexpr bool in_workspace(const program& p, int id) {
    for (int at = p.nodes.size() - 1; at >= 0; --at) {
        const node& step = p.nodes[at];
        if (step.op->family == op_family::view && step.operands[1].tensor == id) id = step.operands[0].tensor;
    }
    return p.tensors[id].storage == storage::workspace;
}

/// Keeps the ports that this purpose has, and gives each result a place in memory.
constexpr void settle_ports(graph& g, const job& task) {
    program& p = internals::tables(g);
    const bool predicts = task.purpose == purpose::predict;
    list<port> kept;
    for (port each : p.ports) {
        if (predicts && each.kind != port_kind::input && each.kind != port_kind::output) continue;
        if (each.kind == port_kind::output && task.purpose == purpose::train && !task.options.keep_outputs &&
            !p.from_caller)
            continue;
        const tensor value{g, each.tensor};
        if (!in_workspace(p, each.tensor)) each.tensor = g.apply<ops::copy>({value}, value.type()).id();
        kept.add(each);
    }
    p.ports = kept;
    if (!predicts && !p.from_caller && count_ports(p, port_kind::loss) == 0)
        p.fail("there is no loss: name one, or call g.loss in the model");
}

/// It has failed if the options are wrong.
constexpr program empty_program(const job& task) {
    const options& chosen = task.options;
    program p;
    p.batch = chosen.batch;
    p.real_bytes = chosen.precision == precision::float64 ? 8 : 4;
    p.training = task.purpose == purpose::train;
    if (chosen.batch < 1) p.fail("options.batch is ", chosen.batch, "; it must be at least 1");
    if (chosen.max_threads < 1) p.fail("options.max_threads is ", chosen.max_threads, "; it must be at least 1");
    if (chosen.memory_budget < 0) p.fail("options.memory_budget is negative; 0 is none");
    if (chosen.frozen.cut || chosen.train_only.cut)
        p.fail("patterns are longer than ", patterns::capacity, " characters");
    return p;
}

/// Does what insert_losses does for some loss.
template <class Insert>
concept loss_inserter = std::invocable<const Insert&, graph&, reduction>;

template <std::invocable<graph&> Build, loss_inserter Insert>
constexpr program build_graph(const Build& build, const Insert& add_losses, const job& task) {
    const options& chosen = task.options;
    program p = empty_program(task);
    if (p.failed()) return p;

    graph g(p, {chosen.frozen, chosen.train_only});
    build(g);
    if (count_ports(p, port_kind::output) + count_ports(p, port_kind::loss) == 0)
        p.fail("the model has no output: call g.output");
    if (!p.failed()) add_losses(g, chosen.reduction);
    check_patterns(p, "frozen", chosen.frozen);
    check_patterns(p, "train_only", chosen.train_only);
    if (!p.failed()) describe_ports(g, chosen);
    if (!p.failed()) settle_ports(g, task);
    expect_attention(p);
    return p;
}

template <loss_function Loss, std::invocable<graph&> Build>
constexpr program build_graph(const Build& build, const job& task) {
    return build_graph(build, &insert_losses<Loss>, task);
}

} // namespace detail
} // namespace ingrain
