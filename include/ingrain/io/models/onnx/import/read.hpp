/// The importer's front end for ONNX.
#pragma once

#include <ingrain/io/models/onnx/import/elementwise.hpp>
#include <ingrain/io/models/onnx/import/graft.hpp>
#include <ingrain/io/models/onnx/import/products.hpp>
#include <ingrain/io/models/onnx/import/recurrent.hpp>
#include <ingrain/io/models/onnx/import/reductions.hpp>
#include <ingrain/io/models/onnx/import/windows.hpp>
#include <ingrain/io/models/onnx/import/write_back.hpp>

namespace ingrain::detail::importing::from_onnx {

inline outcome read_constant(const node_call& n) {
    for (const attribute& listed : n.node.attributes) {
        const attribute* const given = n.find(listed.name);
        if (given == nullptr) continue;
        const auto extents = [&listed](std::int64_t count) {
            return listed.name.ends_with('s') ? dims{count} : dims{};
        };
        if (given->tensor) return n.names.constant(n.node.outputs.front(), *given->tensor);
        if (listed.name.starts_with("value_int"))
            return n.in.integers(extents(std::ssize(given->numbers)), given->numbers);
        if (listed.name.starts_with("value_float"))
            return n.in.reals(extents(std::ssize(given->reals)), {given->reals.begin(), given->reals.end()});
    }
    unsupported("text or a sparse tensor");
}

/// For one that the plan has no step for.
inline outcome read_dequantize(const node_call& n) {
    const tensor_proto* const stored = n[0].is_constant() ? n.names.tensor_named(n.node.inputs.front()) : nullptr;
    if (stored == nullptr) refuse_nested_quantization();
    return n.names.shared.constants.widened(n, *stored);
}

inline rules all_rules() {
    rules all{{"Constant", read_constant},
              {"DequantizeLinear", read_dequantize},
              {"Identity", [](const node_call& n) -> outcome { return n.optional(0); }}};
    for (rules more : {elementwise_rules(), movement_rules(), window_rules(), reduction_rules(), product_rules(),
                       control_rules(), recurrent_rules()})
        all.merge(more);
    return all;
}

/// Old files list their initializers among the inputs.
inline void read_inputs(importer& in, const graph_proto& graph, scope& names) {
    const auto& quantized = names.shared.from.quantized->ports;
    std::vector<input_declaration> declared;
    std::vector<const onnx::value_info*> ports;
    for (const onnx::value_info& input : graph.inputs) {
        if (names.tensor_named(input.name) != nullptr) continue;
        require(input.type != data_type::undefined, "input ", in_quotes(input.name), " is no tensor");
        if (onnx::width_of(input.type) == 0) unsupported("inputs of element type ", static_cast<int>(input.type));
        require(input.has_shape, "input ", in_quotes(input.name), " has no shape");
        input_declaration& each = declared.emplace_back(input_declaration{input.name, {}, element_of(input.type)});
        if (quantized.contains(input.name)) each.element = dtype::real;
        for (const onnx::dimension& axis : input.dims) {
            each.shape.push_back(axis.extent == 0 && each.shape.empty() ? -1 : axis.extent);
            each.axis_names.push_back(axis.symbol);
        }
        ports.push_back(&input);
    }
    for (std::size_t index = 0; value x : declare_inputs(in, declared)) {
        if (const auto found = quantized.find(ports[index]->name); found != quantized.end())
            x = rounded_input(x, index, found->second);
        else
            x.narrow_type = narrow_type_of(ports[index]->type);
        names.define(ports[index++]->name, x);
    }
}

/// `start` has the places that the importer's stored tensors have so far.
inline std::shared_ptr<source> read_once(importer& in, const source& start) {
    auto from = std::make_shared<source>(start);
    const graph_proto& graph = from->file.graph;
    in.model.format = "onnx";
    reading all{in, *from, all_rules()};
    for (const onnx::function_proto& each : from->file.functions)
        all.functions[{each.signature.domain, each.signature.type, each.signature.overload}] = &each;
    for (const auto& [on, of_input] : from->quantized->grids) add_activation_grid(in, on, of_input);
    scope names(all);
    read_inputs(in, graph, names);
    for (std::size_t index = 0; value y : names.run()) {
        const std::string& label = graph.outputs[index++].name;
        const auto integers = from->quantized->ports.find(label);
        if (integers != from->quantized->ports.end() && y.is_known() && !in.roundings.contains(y.source))
            y = rounded(y, integers->second);
        declare_output(label, as_output(y));
    }
    return from;
}

inline void read_onnx(importer& in, const std::string& path, const file_content& bytes) {
    onnx::decoder decoding(path, onnx::share(bytes));
    const auto file = std::make_shared<onnx::model_proto>(decoding.model());
    if (in.plan.added) graft(*file, *in.plan.added).run();
    const source unread{file, std::make_shared<const quantized_plan>(plan_quantized(file->graph))};
    std::shared_ptr<const source> from;
    read_at_any_batch(in, [&] { from = read_once(in, unread); });

    // A file that lacks something may not have been read to its end.
    if (in.model.lacking.empty())
        for (stored_tensor& each : in.model.stored)
            each.fresh |= from->places[at(each.place)].tensor->origin.empty() && !each.shape.empty();
    in.model.metadata = in.model.metadata_in_file = read_metadata(*file, in.model);
    in.model.require_writable = [](const description& model, const auto&) { require_sound(model.metadata); };
    for (const auto& each : decoding.folder().files()) in.model.files.data.push_back(each);
    in.model.files.note(bytes);
    for (const auto& [location, content] : decoding.folder().contents()) in.model.files.note(content);
    in.model.write = [from](const description& model, const std::string& target) {
        return write_back(*from, model, target);
    };
    in.model.read_again = [from](importer& other) {
        read_at_any_batch(other,
                          [&] { read_once(other, {from->decoded, from->quantized, from->places, from->keepers}); });
    };
}

} // namespace ingrain::detail::importing::from_onnx
