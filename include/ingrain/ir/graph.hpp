/// The graph that a model's `build` function fills in.
#pragma once

#include <ingrain/base/pattern.hpp>
#include <ingrain/ir/program.hpp>

#include <span>

namespace ingrain {

class graph;

/// A value in a graph. The default one stands for an absent operand, such as a bias.
class tensor {
public:
    constexpr tensor() = default;
    constexpr tensor(ingrain::graph& owner, int id) : graph_(&owner), id_(id) {}

    constexpr explicit operator bool() const { return id_ != 0; }
    constexpr int id() const { return id_; }
    constexpr ingrain::graph& graph() const { return *graph_; }
    constexpr ingrain::shape shape() const { return record().shape; }
    constexpr int rank() const { return record().shape.rank; }
    /// Negative axes count from the end.
    constexpr int extent(int axis) const { return record().shape[axis]; }
    constexpr dtype element() const { return record().element; }
    constexpr tensor_type type() const { return {shape(), element()}; }
    /// Its own layout or, if it is not yet an image, the one the model is written in.
    constexpr layout_id layout() const;

private:
    friend ingrain::graph;

    constexpr const detail::tensor_record& record() const;

    ingrain::graph* graph_ = nullptr;
    int id_ = 0;
};

/// The inputs or outputs of one operation.
struct tensor_list : detail::small_list<tensor, 8> {
    constexpr tensor_list() = default;
    template <std::same_as<tensor>... Tensors>
        requires(sizeof...(Tensors) <= capacity)
    constexpr tensor_list(Tensors... tensors) : small_list{{tensors...}, sizeof...(Tensors)} {}
};

namespace detail {

/// What new nodes inherit.
struct cursor {
    std::string_view kind; ///< Of the layer being built, for messages.
    int layer = 0;
    bool named = false;
    int block = 0;
    ingrain::stage stage = stage::forward;
    int backend = 0;
    layout_id layout = layout_id::none;
};

/// Which parameters stay as they are: those that match `frozen` and, if it is given, those that miss `train_only`.
struct freezing {
    std::string_view frozen;
    std::string_view train_only;
};

/// The library's own way into a graph.
struct internals {
    static constexpr program& tables(graph& g);
    static constexpr cursor& at(graph& g);
    /// A number that each call sets.
    static constexpr tensor control(graph& g, detail::control which, int index = 0);

    /// Adds a node whose output is a tensor that exists already.
    template <operation Op>
    static constexpr void overwrite(tensor target, const tensor_list& inputs, const attributes& options = {});
};

} // namespace detail

/// Builders check shapes as they go. The first mistake is kept, and everything after it does nothing.
class graph {
public:
    constexpr explicit graph(detail::program& tables, detail::freezing freezing = {})
        : tables_(tables), freezing_(freezing) {}

    /// Records a mistake unless `holds`. False once there is any.
    template <text_part... Parts> constexpr bool require(bool holds, const Parts&... explanation) {
        if (holds) return tables_.error.length == 0;
        if (at_.kind.empty())
            tables_.fail(explanation...);
        else
            tables_.fail(tables_.label(at_.kind, at_.layer, at_.named), ": ", explanation...);
        return false;
    }
    /// What a builder returns after a mistake.
    constexpr tensor nothing() { return {*this, 0}; }

    constexpr tensor_list nothing(int count) {
        tensor_list none;
        while (none.size() < count) none.add(nothing());
        return none;
    }

    /// Data from the caller. An image states the layout in which the model is written.
    constexpr tensor input(const name& label, const shape& extents, layout_id order = layout_id::none) {
        return add_source(port_kind::input, label, {extents}, order);
    }
    constexpr tensor input(const name& label, const shape& extents, dtype element) {
        return add_source(port_kind::input, label, {extents, element}, layout_id::none);
    }
    /// Data that only a loss reads. Calls take targets after inputs.
    constexpr tensor target(const name& label, const tensor_type& type, layout_id order = layout_id::none) {
        return add_source(port_kind::target, label, type, order);
    }
    constexpr void output(const name& label, tensor value) {
        const layer scope(*this, "output", label, false);
        if (require(static_cast<bool>(value), "no tensor was given")) add_port(port_kind::output, label, value, 1);
    }
    /// Training lowers the weighted sum of all losses.
    constexpr void loss(const name& label, tensor value, double weight = 1) {
        const layer scope(*this, "loss", label, false);
        const shape extents = value.shape();
        if (require(value.element() == dtype::real && extents.size() == 1 && !extents.batched, "is ", value.element(),
                    " ", extents, "; a loss is one real number, so reduce it with mean or sum"))
            add_port(port_kind::loss, label, value, weight);
    }

    constexpr tensor parameter(const name& label, const shape& extents, const initializer& start,
                               parameter_kind kind = parameter_kind::weight) {
        const int id = intern(label);
        if (!require(tables_.names[id].parameter < 0, "there is already a parameter named '", label, "'") ||
            !require(!extents.batched, "parameter '", label, "' cannot have a batch axis") || !accepts(extents))
            return nothing();
        const bool frozen = kind == parameter_kind::constant || !trains(label);
        const int index = tables_.names[id].parameter = tables_.parameters.size();
        const auto home = frozen ? detail::storage::frozen_weights : detail::storage::trainable_weights;
        const int made = tables_.add_tensor({.shape = extents, .storage = home, .parameter = index});
        tables_.parameters.add({id, made, extents, {}, start, kind, frozen});
        return {*this, made};
    }
    /// A parameter made earlier, to use it again: find_parameter("embedding.weight").
    constexpr tensor find_parameter(const name& label) {
        const int id = intern(label), index = tables_.names[id].parameter;
        if (!require(index >= 0, "there is no parameter named '", label, "'")) return nothing();
        return {*this, tables_.parameters[index].tensor};
    }
    /// Fixed values, in row-major order.
    constexpr tensor constant(const name& label, const shape& extents, std::span<const double> values) {
        if (!require(std::ssize(values) == extents.size(), "constant '", label, "' is ", extents, " but has ",
                     values.size(), " values"))
            return nothing();
        const initializer start{initializer::kind::listed, static_cast<double>(tables_.values.size())};
        for (const double value : values) tables_.values.add(value);
        return parameter(label, extents, start, parameter_kind::constant);
    }
    /// A number that is compiled into the kernels that use it.
    constexpr tensor scalar(double value, dtype element = dtype::real) {
        return {*this, tables_.add_tensor(
                           {.shape = {}, .element = element, .storage = detail::storage::literal, .literal = value})};
    }
    /// The number of samples in the current call, as a real scalar.
    constexpr tensor sample_count() { return detail::internals::control(*this, detail::control::samples); }

    /// False in the graph that predicts and evaluates.
    constexpr bool training() const { return tables_.training; }
    constexpr int max_batch() const { return tables_.batch; }
    /// Whether the options let a parameter of this name change.
    constexpr bool trains(std::string_view label) const {
        return !detail::matches(freezing_.frozen, label) &&
               (freezing_.train_only.empty() || detail::matches(freezing_.train_only, label));
    }

    constexpr bool is_frozen(tensor parameter) const {
        return parameter.record().storage == detail::storage::frozen_weights;
    }

    /// Keeps a parameter as it is, whatever the options say.
    constexpr void freeze(tensor parameter) {
        detail::tensor_record& record = tables_.tensors[parameter.id()];
        if (!require(record.parameter >= 0, "only a parameter can be frozen; use stop_gradient on other tensors"))
            return;
        if (tables_.parameters[record.parameter].kind == parameter_kind::statistic)
            for (const detail::node& step : tables_.nodes)
                for (const detail::operand& use : step.operands)
                    if (use.tensor == parameter.id() && detail::writes(use.access))
                        tables_.fail(
                            "'", tables_.name(tables_.parameters[record.parameter].name),
                            "' is frozen after a layer has begun to track it; freeze it first, or in the options");
        record.storage = detail::storage::frozen_weights;
        tables_.parameters[record.parameter].frozen = true;
    }

    /// While one lives, new nodes and messages carry its kind and name. Inside another layer, one without a name
    /// changes nothing.
    class layer {
    public:
        constexpr layer(graph& g, std::string_view kind) : graph_(g), outer_(g.at_) {
            if (g.at_.kind.empty()) g.at_.kind = kind;
        }
        constexpr layer(graph& g, std::string_view kind, const name& label, bool unique = true) : layer(g, kind) {
            if (label.empty()) return;
            g.at_.kind = kind;
            g.at_.named = true;
            g.at_.layer = g.intern(label);
            bool& taken = g.tables_.names[g.at_.layer].is_layer;
            if (unique) g.require(!std::exchange(taken, true), "another layer has this name; give each its own");
        }
        constexpr ~layer() {
            if (!outer_.named) outer_.layer = graph_.at_.layer;
            graph_.at_ = outer_;
        }
        layer(const layer&) = delete;
        layer& operator=(const layer&) = delete;

    private:
        graph& graph_;
        detail::cursor outer_;
    };

    /// Adds a node with one output.
    template <operation Op>
    constexpr tensor apply(const tensor_list& inputs, const tensor_type& result, const attributes& options = {}) {
        return add_node(detail::descriptor_of<Op>, inputs, &result, &result + 1, options).items[0];
    }
    template <operation Op>
    constexpr tensor_list apply_many(const tensor_list& inputs, std::initializer_list<tensor_type> results,
                                     const attributes& options = {}) {
        return add_node(detail::descriptor_of<Op>, inputs, results.begin(), results.end(), options);
    }

    template <operation Op>
    constexpr tensor_list apply_many(const tensor_list& inputs, std::span<const tensor_type> results,
                                     const attributes& options = {}) {
        return add_node(detail::descriptor_of<Op>, inputs, results.data(), results.data() + results.size(), options);
    }

private:
    friend tensor;
    friend detail::internals;

    constexpr int intern(const name& label) {
        require(!label.empty(), "a name cannot be empty");
        require(!label.cut, "the name '", label, "...' is longer than ", name::capacity, " characters");
        return tables_.intern(label);
    }

    constexpr bool accepts(const shape& extents) {
        bool positive = true;
        double elements = 1;
        for (int axis = 0; axis < extents.rank && axis < max_rank; ++axis) {
            positive = positive && extents.extents[axis] > 0;
            elements *= extents.extents[axis];
        }
        if (positive && extents.rank <= max_rank && elements < 0x1p31) return !tables_.failed();
        return require(extents.rank <= max_rank, extents, " has more than ", max_rank, " axes") &&
               require(positive, "shape ", extents, " needs positive extents; only the first may be the batch") &&
               require(false, extents, " has 2^31 elements or more");
    }

    constexpr tensor add_source(port_kind kind, const name& label, tensor_type type, layout_id order) {
        const layer scope(*this, kind == port_kind::input ? "input" : "target", label, false);
        type.shape = type.shape.for_samples(tables_.batch);
        if (!accepts(type.shape) || !require(order == layout_id::none || type.shape.rank >= 3, type.shape,
                                             " is no image, so it cannot have a layout"))
            return nothing();
        if (kind == port_kind::input && tables_.written == layout_id::none) tables_.written = order;
        const tensor made{*this, tables_.add_tensor({.shape = type.shape, .element = type.element, .layout = order})};
        add_port(kind, label, made, 1);
        return made;
    }

    constexpr void add_port(port_kind kind, const name& label, tensor value, double weight) {
        const int id = intern(label);
        for (const detail::port& known : tables_.ports)
            require(known.kind != kind || known.name != id, "this name is used twice");
        require(at_.block == 0, "it cannot be declared inside a branch or loop");
        require_visible(value.id());
        tables_.ports.add({kind, id, value.id(), weight});
    }

    constexpr detail::node start_node(const detail::op_descriptor& op, const tensor_list& inputs,
                                      const attributes& options) {
        tables_.note_kind(op);
        detail::node made{&op,       options,   0,         {},          {},         at_.layer,
                          at_.named, at_.block, at_.stage, at_.backend, at_.layout, {}};
        for (int at = 0; at < inputs.count; ++at) {
            const int id = inputs.items[at].id();
            if (id != 0) made.operands.items[made.operands.count++] = {id, role::input, at, access::read};
            if (tables_.tensors[id].block != 0) require_visible(id);
        }
        return made;
    }

    constexpr void finish_node(detail::node& made) {
        if (made.op->family == op_family::elementwise) add_own_instruction(made, -1);
        if (!tables_.failed()) tables_.nodes.add(made);
    }

    constexpr bool require_visible(int id) {
        return require(tables_.within(at_.block, tables_.tensors[id].block),
                       "it uses a tensor from inside a branch or loop; return that from the body instead");
    }

    constexpr tensor_list add_node(const detail::op_descriptor& op, const tensor_list& inputs, const tensor_type* first,
                                   const tensor_type* last, const attributes& options) {
        detail::node made = start_node(op, inputs, options);
        // An image's layout passes to the results of its rank.
        layout_id order = op.family == op_family::image ? made.layout = inputs[0].layout() : layout_id::none;
        const int rank = first == last ? 0 : first->shape.rank;
        if (rank >= 3 && op.family != op_family::as_written && op.family != op_family::view)
            for (int at = 0; at < inputs.count && order == layout_id::none; ++at)
                if (inputs.items[at] && inputs.items[at].rank() == rank) order = inputs.items[at].record().layout;
        tensor_list outputs;
        for (; first != last; ++first) {
            const tensor_type& type = *first;
            const layout_id own = type.shape.rank == rank && rank >= 3 ? order : layout_id::none;
            const int id = !accepts(type.shape)
                               ? 0
                               : tables_.add_tensor(
                                     {.shape = type.shape, .element = type.element, .layout = own, .block = at_.block});
            made.operands.add({id, role::output, outputs.add({*this, id}), access::write});
        }
        finish_node(made);
        return outputs;
    }

    detail::program& tables_;
    detail::freezing freezing_;
    detail::cursor at_;
};

constexpr const detail::tensor_record& tensor::record() const { return graph_->tables_.tensors[id_]; }

constexpr layout_id tensor::layout() const {
    if (record().layout != layout_id::none) return record().layout;
    return graph_->tables_.written == layout_id::nchw ? layout_id::nchw : layout_id::nhwc;
}

constexpr detail::program& detail::internals::tables(graph& g) { return g.tables_; }
constexpr detail::cursor& detail::internals::at(graph& g) { return g.at_; }
constexpr tensor detail::internals::control(graph& g, detail::control which, int index) {
    return {
        g, g.tables_.add_tensor({.shape = {}, .storage = storage::control, .offset = static_cast<int>(which) + index})};
}

template <operation Op>
constexpr void detail::internals::overwrite(tensor target, const tensor_list& inputs, const attributes& options) {
    graph& g = target.graph();
    node made = g.start_node(descriptor_of<Op>, inputs, options);
    made.operands.add({target.id(), role::output, 0, access::write});
    g.finish_node(made);
}

/// A type whose `build` fills in a graph.
template <class Model>
concept model = requires(graph& g) { Model::build(g); };

} // namespace ingrain
