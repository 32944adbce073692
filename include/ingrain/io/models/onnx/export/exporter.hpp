/// Knows the ONNX value of each tensor of a program. ONNX's windows need channels first, so a tensor may have a second
/// value, its twin, whose last axis has moved to second place. Either is made of the other only when it is asked for,
/// which leaves a network written in NHWC with one transpose at each end.
#pragma once

#include <ingrain/io/models/onnx/export/graph_writer.hpp>
#include <ingrain/ir/program.hpp>

#include <functional>

namespace ingrain::detail::onnx {

/// The current values of a parameter, in PyTorch's order.
using parameter_source = std::function<std::vector<float>(std::string_view label)>;

constexpr data_type type_of(dtype element) {
    return element == dtype::real      ? data_type::float32
           : element == dtype::boolean ? data_type::boolean
                                       : data_type::int64;
}

inline integers extents_of(const shape& extents) { return {extents.extents, extents.extents + extents.rank}; }

inline value_info port_of(std::string label, const shape& extents, dtype element) {
    value_info port{std::move(label), type_of(element), true};
    for (const std::int64_t extent : extents_of(extents)) port.dims.push_back({extent});
    if (extents.batched) port.dims.front() = {-1, "batch"};
    return port;
}

struct exported_node;

/// By the name of the operation.
using export_rules = std::map<std::string_view, std::function<void(const exported_node&)>>;

class exporter : public graph_writer {
public:
    exporter(const program& p, export_rules rules)
        : tables(p), rules_(std::move(rules)), forms_(p.tensors.size(), {}), makers_(p.tensors.size(), nullptr) {
        for (const node& step : p.nodes)
            for (const operand& use : step.operands)
                if (use.role == role::output) makers_[use.tensor] = &step;
    }

    const program& tables;

    /// Adds the nodes of a block, but not those of the blocks inside it.
    void add_block(int block);

    /// The node that made a tensor, if it is one of this operation.
    template <operation Op> const node* made_by(int id) const {
        return makers_[id] != nullptr && makers_[id]->op->id == id_of<Op> ? makers_[id] : nullptr;
    }
    bool is_literal(int id) const { return tables.tensors[id].storage == storage::literal; }

    void define(int id, std::string value, bool as_twin = false) {
        forms_[id] = as_twin ? forms{{}, std::move(value)} : forms{std::move(value), {}};
    }

    /// Empty for an absent operand.
    std::string written(int id) {
        const tensor_record& record = tables.tensors[id];
        if (id == 0) return {};
        if (is_literal(id)) return number(record.literal, type_of(record.element));
        if (record.storage == storage::control) return cast(reshaped(samples_, {}), dtype::integer, dtype::real);
        if (is_only_twin(id)) forms_[id].written = moved(forms_[id].twin, record.shape.rank, layout_id::nchw);
        return forms_[id].written;
    }

    /// A tensor of lower rank, which broadcasts, first gets leading axes of extent 1.
    std::string twin(int id, int rank) {
        const shape& own = tables.tensors[id].shape;
        if (own.rank == 0) return written(id);
        if (own.rank == rank) {
            if (forms_[id].twin.empty()) forms_[id].twin = moved(written(id), rank, layout_id::nhwc);
            return forms_[id].twin;
        }
        shape full;
        for (int axis = -rank; axis < 0; ++axis) full.append(own[axis]);
        if (own.rank == 1) return reshaped(written(id), moved_shape(full, layout_id::nhwc));
        return moved(reshaped(written(id), full), rank, layout_id::nhwc);
    }

    /// An image, from one layout into the other.
    std::string moved(const std::string& value, int rank, layout_id from) {
        integers order(static_cast<std::size_t>(rank));
        for (int axis = 0; axis < rank; ++axis) order[static_cast<std::size_t>(moved_axis(axis, rank, from))] = axis;
        return transposed(value, order);
    }
    std::string transposed(const std::string& value, const integers& order) {
        return add("Transpose", {value}, {integers_named("perm", order)});
    }
    std::string reshaped(const std::string& value, const shape& to) {
        return add("Reshape", {value, list(extents_of(to.for_samples(-1)))});
    }
    std::string cast(const std::string& value, dtype from, dtype to) {
        if (type_of(from) == type_of(to)) return value;
        return add("Cast", {value}, {integer_named("to", static_cast<int>(type_of(to)))});
    }

    /// Takes the number of samples from this value, unless it is known already.
    void count_samples_of(const std::string& value) {
        if (samples_.empty()) samples_ = add("Shape", {value}, {integer_named("end", 1)});
    }
    /// A shape as a value, with the number of samples of the call.
    std::string extents(const shape& of) {
        integers all = extents_of(of);
        if (!of.batched) return list(all);
        require(!samples_.empty(), "a tensor has a batch axis, but no input has one");
        all.erase(all.begin());
        return all.empty() ? samples_ : add("Concat", {samples_, list(all)}, {integer_named("axis", 0)});
    }

    /// What is made inside a subgraph cannot be seen after it.
    template <std::invocable Fill> attribute body(const std::string& role, const Fill& fill) {
        const detail::list<forms> outside = forms_;
        attribute made = subgraph(role, fill);
        forms_ = outside;
        return made;
    }

private:
    struct forms {
        std::string written;
        std::string twin;
    };

    bool is_only_twin(int id) const { return forms_[id].written.empty() && !forms_[id].twin.empty(); }

    bool runs_on_twins(const node& step) const {
        const op_family family = step.op->family;
        if (family == op_family::image) return step.layout == layout_id::nhwc;
        const int rank = tables.tensors[step.tensor_of(role::output, 0)].shape.rank;
        return (family == op_family::elementwise || family == op_family::axes) &&
               std::ranges::any_of(step.operands, [&](const operand& use) {
                   return use.role == role::input && is_only_twin(use.tensor) &&
                          tables.tensors[use.tensor].shape.rank == rank;
               });
    }

    export_rules rules_;
    detail::list<forms> forms_;
    detail::list<const node*> makers_;
    std::string samples_; ///< A list of one integer.
};

/// One node on its way out. With `on_twins`, its rule sees the twins' shapes, axes and values in place of the tensors'.
struct exported_node {
    exporter& out;
    const node& step;
    bool on_twins = false;

    int input_id(int index = 0) const { return step.tensor_of(role::input, index); }
    int output_id(int index = 0) const { return step.tensor_of(role::output, index); }
    const tensor_record& input_record(int index = 0) const { return out.tables.tensors[input_id(index)]; }
    const tensor_record& output_record(int index = 0) const { return out.tables.tensors[output_id(index)]; }
    int rank() const { return output_record().shape.rank; }
    shape input_shape(int index = 0) const { return seen(input_record(index).shape); }
    shape output_shape(int index = 0) const { return seen(output_record(index).shape); }

    template <attribute_struct Options> Options options() const {
        attributes own = step.options;
        if (on_twins) step.op->move_axes(own, rank(), layout_id::nhwc);
        return own.as<Options>();
    }

    std::string input(int index = 0) const {
        return on_twins ? out.twin(input_id(index), rank()) : out.written(input_id(index));
    }
    std::string input(int index, dtype element) const {
        if (out.is_literal(input_id(index)) && element != dtype::boolean)
            return out.number(input_record(index).literal, type_of(element));
        return out.cast(input(index), input_record(index).element, element);
    }
    void give(std::string value, int index = 0) const { out.define(output_id(index), std::move(value), on_twins); }

private:
    shape seen(const shape& own) const { return on_twins ? moved_shape(own, layout_id::nhwc) : own; }
};

inline void exporter::add_block(int block) {
    for (const node& step : tables.nodes) {
        if (step.block != block) continue;
        name_nodes_after(tables.name(step.layer));
        const auto rule = rules_.find(step.op->name);
        require(rule != rules_.end(), "cannot export ", tables.label(step),
                ": ONNX has no operator for an operation of your own; build it of the library's");
        rule->second({*this, step, runs_on_twins(step)});
    }
}

} // namespace ingrain::detail::onnx
