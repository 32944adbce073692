/// Saves a model that was written in C++, with its current weights, as an ONNX file. Needs protozero and exceptions.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/compiler/remove_dead_nodes.hpp>
#include <ingrain/exec/runtime/model.hpp>

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/models/onnx/encode.hpp>
#include <ingrain/io/models/onnx/export/attention.hpp>
#include <ingrain/io/models/onnx/export/control.hpp>
#include <ingrain/io/models/onnx/export/layers.hpp>
#include <ingrain/io/models/onnx/export/reductions.hpp>
#include <ingrain/train/predictor.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain {
namespace detail::onnx {

inline constexpr int exported_opset = 17;
inline constexpr int exported_ir_version = 8;

inline export_rules all_exports() {
    export_rules all = elementwise_exports();
    for (export_rules more :
         {movement_exports(), layer_exports(), reduction_exports(), control_exports(), attention_exports()})
        all.merge(more);
    return all;
}

/// The layout that a port's tensor is written in, if the caller's is the other; otherwise none.
inline layout_id layout_to_leave(const program& p, const port& each, const options& chosen) {
    const tensor_record& record = p.tensors[each.tensor];
    const bool is_input = each.kind == port_kind::input;
    const layout_id given = is_input ? chosen.input_layout : chosen.output_layout;
    layout_id written = record.layout;
    if (written == layout_id::none && is_input && record.shape.rank == 4)
        written = p.written == layout_id::nchw ? layout_id::nchw : layout_id::nhwc;
    return given == layout_id::none || given == written ? layout_id::none : written;
}

/// `p` is a prediction graph as it was built, before any other pass.
inline model_proto to_model(program p, const options& chosen, const parameter_source& values_of) {
    require(!p.failed(), p.error);
    require(count_ports(p, port_kind::output) > 0, "the model has no output: call g.output");
    remove_dead_nodes(p, false);
    exporter out(p, all_exports());

    std::vector<std::pair<port, value_info>> ports;
    for (const port& each : p.ports) {
        const tensor_record& record = p.tensors[each.tensor];
        const layout_id left = layout_to_leave(p, each, chosen);
        const shape extents = left == layout_id::none ? record.shape : moved_shape(record.shape, left);
        ports.emplace_back(each, port_of(out.unique(p.name(each.name)), extents, record.element));
    }
    for (const parameter_record& each : p.parameters) {
        const std::string label(p.name(each.name));
        const std::vector<float> values = values_of(label);
        require(each.kind == parameter_kind::constant ||
                    std::ranges::all_of(values, [](float value) { return is_finite(value); }),
                "it was not saved, since ", importing::in_quotes(label), " is not finite");
        out.define(each.tensor, out.store(make_tensor(label, data_type::float32, extents_of(each.shape), values)));
    }
    for (const auto& [each, info] : ports) {
        if (each.kind != port_kind::input) continue;
        const shape& extents = p.tensors[each.tensor].shape;
        const layout_id left = layout_to_leave(p, each, chosen);
        out.add_input(info);
        out.define(each.tensor,
                   left == layout_id::nchw ? out.moved(info.name, extents.rank, layout_id::nhwc) : info.name,
                   left == layout_id::nhwc);
        if (extents.batched) out.count_samples_of(info.name);
    }
    out.add_block(0);
    for (const auto& [each, info] : ports) {
        if (each.kind != port_kind::output) continue;
        const int rank = p.tensors[each.tensor].shape.rank;
        const layout_id left = layout_to_leave(p, each, chosen);
        const std::string value = left == layout_id::nhwc ? out.twin(each.tensor, rank) : out.written(each.tensor);
        out.add_output(info, left == layout_id::nchw ? out.moved(value, rank, left) : value);
    }
    return {exported_ir_version, exported_opset, out.finish()};
}

inline status export_program(program p, const options& chosen, const parameter_source& values_of,
                             const std::string& path) {
    try {
        return write_file(path, encode(to_model(std::move(p), chosen, values_of)));
    } catch (const importing::refusal& problem) {
        return file_complaint(path, problem.cause);
    }
}

template <loss_function Loss, std::invocable<graph&> Build, weight_owner Owner>
status export_model(const Build& build, const Owner& from, const options& chosen, const std::string& path) {
    const auto values_of = [&from](std::string_view label) {
        const auto values = from.parameter(label);
        return std::vector<float>(values.begin(), values.end());
    };
    return export_program(build_graph<Loss>(build, {chosen, purpose::predict, 0}), chosen, values_of, path);
}

} // namespace detail::onnx

/// The file predicts as the trainer does, in float32 and for any number of samples. Integers are int64 in it.
template <model Model, loss_function Loss, optimizer Optimizer, options Options, backend_choice Backend,
          layout_tag Layout>
status try_export_onnx(const trainer<Model, Loss, Optimizer, Options, Backend, Layout>& from, const std::string& path) {
    return detail::onnx::export_model<Loss>([](graph& g) { Model::build(g); }, from, Options, path);
}

template <model Model, options Options, backend_choice Backend, layout_tag Layout, loss_function Loss>
status try_export_onnx(const predictor<Model, Options, Backend, Layout, Loss>& from, const std::string& path) {
    return detail::onnx::export_model<Loss>([](graph& g) { Model::build(g); }, from, Options, path);
}

template <weight_owner Owner> void export_onnx(const Owner& from, const std::string& path) {
    try_export_onnx(from, path).check();
}

/// For the run-time executor, which does not keep its model. One whose shapes vary is written with its own.
template <runtime::model Model, weight_owner Owner>
status try_export_onnx(const Model& given, const Owner& from, const std::string& path) {
    options chosen = detail::trainer_access::executors(from).chosen();
    chosen.frozen = chosen.train_only = {}; // They may name what only the loss makes.
    const detail::any_model held = detail::any_model::of(given);
    return detail::onnx::export_model<own_losses>([&](graph& g) { held.build(g, {}); }, from, chosen, path);
}

template <runtime::model Model, weight_owner Owner>
void export_onnx(const Model& given, const Owner& from, const std::string& path) {
    try_export_onnx(given, from, path).check();
}

} // namespace ingrain
