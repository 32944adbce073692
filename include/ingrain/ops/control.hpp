/// Branches and loops that are decided at run time. A body is any function: it may use the tensors around it and make
/// parameters, and it becomes a subgraph with an executor of its own. Gradients pass through all three.
#pragma once

#include <ingrain/ops/comparisons.hpp>
#include <ingrain/ops/variables.hpp>

namespace ingrain {

/// What a body returns, and what a loop carries.
template <class Values>
concept tensors = std::same_as<Values, tensor> || std::same_as<Values, tensor_list>;

struct while_options {
    int max_trips = 0; ///< Memory is planned for this many, and a call that needs more fails.
    ingrain::name name{};
};

struct scan_options {
    int axis = 1;         ///< Along which the steps lie.
    bool reverse = false; ///< From the last step to the first. Outputs keep the order of the input.
};

template <tensors State> struct scanned {
    State state;
    tensor output; ///< May be absent.
};
template <tensors State> scanned(State, tensor) -> scanned<State>;

namespace detail {

/// The options of a node that runs blocks.
struct bodies {
    int first = 0;
    int second = 0;
    int descending = 0; ///< Whether a loop counts its trips down, as the backward pass does.
};

} // namespace detail

namespace ops {

/// Runs the first block if its input is true, and otherwise the second.
struct if_else : detail::control_operation {
    static constexpr std::string_view name = "if";
};

/// Runs the first block, and then the second and the first again while its input is true. Gives the number of trips.
struct while_loop : detail::control_operation {
    static constexpr std::string_view name = "while";
    static constexpr bool skips_unused_outputs = true;
};

/// Runs the second block as often as its input says.
struct repeat : detail::control_operation {
    static constexpr std::string_view name = "repeat";
};

} // namespace ops

template <> struct registry<id_of<ops::if_else>> : registered<ops::if_else> {};
template <> struct registry<id_of<ops::while_loop>> : registered<ops::while_loop> {};
template <> struct registry<id_of<ops::repeat>> : registered<ops::repeat> {};

namespace detail {

/// While one lives, new nodes go into a new block.
class block_scope {
public:
    /// `sibling` is the first block of the same If or While, or 0; `trips` is 0 for a branch.
    constexpr block_scope(graph& g, int sibling, int trips) : graph_(g), outer_(internals::at(g).block) {
        list<block>& blocks = internals::tables(g).blocks;
        const int loops = blocks[outer_].loops + (trips > 0 ? 1 : 0);
        g.require(loops <= max_nested_loops, "loops are nested more than ", max_nested_loops, " deep");
        internals::at(g).block = blocks.add({outer_, sibling == 0 ? blocks.size() : sibling, trips, loops});
    }
    constexpr ~block_scope() { internals::at(graph_).block = outer_; }
    block_scope(const block_scope&) = delete;
    block_scope& operator=(const block_scope&) = delete;

    constexpr int index() const { return internals::at(graph_).block; }
    constexpr int outer() const { return outer_; }

private:
    graph& graph_;
    int outer_;
};

constexpr shape with_axis(const shape& from, int added, int extent) {
    shape to;
    to.batched = from.batched;
    for (int axis = 0; axis <= from.rank; ++axis)
        to.append(axis == added ? extent : from[axis < added ? axis : axis - 1]);
    return to;
}

/// y, which has no layout, as an image in `order`.
constexpr tensor viewed_in(tensor y, layout_id order) {
    if (order == layout_id::none) return y;
    const tensor view = y.graph().apply<ops::reshape>({y}, y.type());
    if (view) internals::tables(y.graph()).tensors[view.id()].layout = order;
    return view;
}

/// Variables for a list of tensors.
class variables {
public:
    constexpr variables() = default;
    constexpr variables(const tensor_list& like, int block) {
        for (const tensor x : like) {
            layouts_.add(internals::tables(x.graph()).tensors[x.id()].layout);
            held_.add(make_variable(x.graph(), x.type(), block));
        }
    }

    /// `theirs` and `ours` say where the values and the variables' types come from, for messages.
    constexpr void store(graph& g, const tensor_list& values, std::string_view theirs = {},
                         std::string_view ours = {}) const {
        if (!g.require(values.size() == held_.size(), theirs, " gives ", values.size(), " tensors and ", ours, " ",
                       held_.size()))
            return;
        for (int at = 0; at < held_.size(); ++at)
            if (g.require(values[at].shape() == held_[at].shape() && values[at].element() == held_[at].element(),
                          theirs, " gives ", values[at].element(), " ", values[at].shape(), " where ", ours, " gives ",
                          held_[at].element(), " ", held_[at].shape()))
                detail::store(held_[at], values[at]);
    }

    template <tensors Values> constexpr Values load(bool carried) const {
        tensor_list values;
        for (int at = 0; at < held_.size(); ++at) values.add(viewed_in(detail::load(held_[at], carried), layouts_[at]));
        if constexpr (std::same_as<Values, tensor>)
            return values[0];
        else
            return values;
    }

private:
    tensor_list held_;
    small_list<layout_id, tensor_list::capacity> layouts_;
};

/// One boolean.
constexpr tensor as_condition(tensor x) {
    if (!x.graph().require(x.shape().size() == 1 && !x.shape().batched, "its condition is ", x.shape(),
                           "; it must be one value for the whole batch, so reduce it, or use where"))
        return x.graph().nothing();
    return reshape(x.element() == dtype::boolean ? x : not_equal(x, 0), {});
}

} // namespace detail

/// What `then` returns if the condition, a single value, is not 0, and otherwise what `otherwise` returns. Only that
/// branch runs, and the weights of the other get a gradient of 0.
template <std::invocable Then, std::invocable Otherwise, tensors Values = std::invoke_result_t<Then>>
    requires std::same_as<Values, std::invoke_result_t<Otherwise>>
constexpr Values if_else(tensor condition, const Then& then, const Otherwise& otherwise, const name& label = {}) {
    graph& g = condition.graph();
    detail::bodies blocks;
    detail::variables results;
    {
        const graph::layer scope(g, "if_else", label, false);
        condition = detail::as_condition(condition);
    }
    {
        const detail::block_scope branch(g, 0, 0);
        blocks.first = branch.index();
        const tensor_list values = then();
        results = {values, branch.outer()};
        const graph::layer scope(g, "if_else", label, false);
        results.store(g, values);
    }
    {
        const detail::block_scope branch(g, blocks.first, 0);
        blocks.second = branch.index();
        const tensor_list values = otherwise();
        const graph::layer scope(g, "if_else", label, false);
        results.store(g, values, "the second branch", "the first");
    }
    const graph::layer scope(g, "if_else", label);
    g.apply_many<ops::if_else>({condition}, {}, blocks);
    return results.load<Values>(false);
}

/// state = body(state) for as long as condition(state), a single value, is not 0.
template <tensors State, std::invocable<State> Condition, std::invocable<State> Body>
constexpr State while_loop(const State& initial, const Condition& condition, const Body& body,
                           const while_options& options) {
    const tensor_list first = initial;
    graph& g = first[0].graph();
    const int outer = detail::internals::at(g).block;
    const detail::variables state(first, outer);
    const tensor goes_on = detail::make_variable(g, {{}, dtype::boolean}, outer);
    detail::bodies blocks;
    state.store(g, first);
    {
        const detail::block_scope test(g, 0, 1);
        blocks.first = test.index();
        const tensor verdict = condition(state.load<State>(false));
        const graph::layer scope(g, "while_loop", options.name, false);
        detail::store(goes_on, detail::as_condition(verdict));
    }
    {
        const detail::block_scope trip(g, blocks.first, options.max_trips);
        blocks.second = trip.index();
        const tensor_list next = body(state.load<State>(true));
        const graph::layer scope(g, "while_loop", options.name, false);
        g.require(options.max_trips > 0, "max_trips is ", options.max_trips, "; it must be positive");
        state.store(g, next, "the body", "the initial state");
    }
    const graph::layer scope(g, "while_loop", options.name);
    g.apply<ops::while_loop>({goes_on, g.scalar(options.max_trips, dtype::integer)}, {{}, dtype::integer}, blocks);
    return state.load<State>(true);
}

/// For each step x of the sequence, which lacks the axis of the steps: scanned{state, y} = body(state, x). Returns the
/// last state, and all y along that axis.
template <tensors State, std::invocable<State, tensor> Body>
constexpr scanned<State> scan(const State& initial, tensor sequence, const Body& body,
                              const scan_options& options = {}) {
    graph& g = sequence.graph();
    if (const graph::layer scope(g, "scan"); !detail::require_fixed_axis(sequence, options.axis))
        return {initial, g.nothing()};
    const int outer = detail::internals::at(g).block, steps = sequence.extent(options.axis);
    const detail::stepping where{sequence.shape().axis(options.axis), options.reverse};
    const detail::variables state(initial, outer);
    const tensor inputs = detail::make_variable(g, sequence.type(), outer);
    tensor outputs;
    detail::bodies blocks;
    state.store(g, initial);
    detail::store(inputs, sequence);
    {
        const detail::block_scope trip(g, 0, steps);
        blocks.first = blocks.second = trip.index();
        const State before = state.load<State>(true);
        const scanned<State> after = body(before, detail::take_step(inputs, where));
        const graph::layer scope(g, "scan");
        state.store(g, after.state, "the body", "the initial state");
        if (const tensor y = after.output;
            y && g.require(where.axis <= y.rank() && y.rank() < max_rank && (where.axis > 0 || !y.shape().batched),
                           "outputs of ", y.shape(), " cannot be stacked along axis ", where.axis)) {
            outputs = detail::make_variable(g, {detail::with_axis(y.shape(), where.axis, steps), y.element()}, outer);
            detail::put_step(outputs, y, where);
        }
    }
    const graph::layer scope(g, "scan");
    g.apply_many<ops::repeat>({g.scalar(steps, dtype::integer)}, {}, blocks);
    return {state.load<State>(true), outputs ? detail::load(outputs) : g.nothing()};
}

} // namespace ingrain
