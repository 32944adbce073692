/// Recurrent layers over [samples, steps, features], with PyTorch's gates and parameter names: for each layer k,
/// `label.weight_ih_lk`, `label.weight_hh_lk`, `label.bias_ih_lk` and `label.bias_hh_lk`, all init::fan_in(units), and
/// for the other direction the same names ending in `_reverse`.
#pragma once

#include <ingrain/ops/activations.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/control.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/strided.hpp>

namespace ingrain {

struct recurrent_options {
    int units = 0;
    int layers = 1;
    bool bidirectional = false;
    bool bias = true;
    double dropout = 0; ///< Between layers.
    /// For one layer and direction of a larger stack: what its parameters' names end in, such as "_l1_reverse".
    std::string_view ending{};
    /// The states to start from, in the shape of those returned. Zeros if absent.
    tensor hidden{};
    tensor cell{};
};

struct recurrent_result {
    tensor output; ///< The last layer's, [samples, steps, directions * units].
    tensor hidden; ///< After the last step, [samples, layers * directions, units].
    tensor cell;   ///< Likewise, of an LSTM.
};

namespace detail {

/// A cell turns its states and the gates' two inputs, from x and from the hidden state, into its next states.
struct lstm_cell {
    static constexpr std::string_view name = "lstm";
    static constexpr int gates = 4;
    static constexpr int states = 2;

    static constexpr tensor_list next(const tensor_list& state, tensor from_x, tensor from_hidden) {
        const tensor_list gate = chunk(from_hidden + from_x, gates);
        const tensor kept = sigmoid(gate[1]) * state[1], admitted = sigmoid(gate[0]);
        const tensor cell = kept + admitted * tanh(gate[2]), shown = sigmoid(gate[3]);
        return {shown * tanh(cell), cell};
    }
};

struct gru_cell {
    static constexpr std::string_view name = "gru";
    static constexpr int gates = 3;
    static constexpr int states = 1;

    static constexpr tensor_list next(const tensor_list& state, tensor from_x, tensor from_hidden) {
        const tensor_list x = chunk(from_x, gates), h = chunk(from_hidden, gates);
        const tensor fresh = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]), keep = sigmoid(x[1] + h[1]);
        return {fresh + keep * (state[0] - fresh)};
    }
};

template <class Cell>
concept recurrent_cell = requires(tensor x) { Cell::next(tensor_list{}, x, x); };

/// One layer in one direction. The part of the gates that depends on x is one product for all steps.
template <recurrent_cell Cell>
constexpr scanned<tensor_list> run_cell(tensor x, const tensor_list& initial, const name& label,
                                        const recurrent_options& options, int layer, bool reverse) {
    const int rows = Cell::gates * options.units;
    const auto make = [&](std::string_view kind, const shape& extents) {
        const name ending =
            options.ending.empty() ? name{"_l", layer, reverse ? "_reverse" : ""} : name{options.ending};
        return x.graph().parameter({label, ".", kind, ending}, extents, init::fan_in(options.units));
    };
    const tensor weight_x = make("weight_ih", {rows, x.extent(-1)}),
                 weight_h = make("weight_hh", {rows, options.units});
    const tensor bias_x = options.bias ? make("bias_ih", {rows}) : tensor{};
    const tensor bias_h = options.bias ? make("bias_hh", {rows}) : tensor{};
    const auto step = [&](const tensor_list& state, tensor from_x) {
        const tensor_list next = Cell::next(state, from_x, dense(state[0], weight_h, bias_h));
        return scanned{next, next[0]};
    };
    return scan(initial, dense(x, weight_x, bias_x), step, {.reverse = reverse});
}

template <recurrent_cell Cell>
constexpr recurrent_result recur(tensor x, const name& label, const recurrent_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, Cell::name, label, options.ending.empty());
    const int directions = options.bidirectional ? 2 : 1;
    const shape all = x.shape().with(1, options.layers * directions).with(2, options.units), one = without_axis(all, 1);
    const tensor given[] = {options.hidden, options.cell};
    for (const tensor state : given)
        if (state) g.require(state.shape() == all, "an initial state is ", state.shape(), "; expected ", all);
    if (!require_name(g, label) ||
        !g.require(x.rank() == 3, "its input is ", x.shape(), "; expected [samples, steps, features]") ||
        !g.require(options.units > 0 && options.layers > 0, "units and layers must be positive") ||
        !g.require(Cell::states == 2 || !options.cell, "it has no cell state"))
        return {g.nothing(), g.nothing(), g.nothing()};

    list<tensor> last[2];
    for (int layer = 0; layer < options.layers; ++layer) {
        if (layer > 0) x = dropout(x, options.dropout);
        tensor_list outputs;
        for (int direction = 0; direction < directions; ++direction) {
            tensor_list initial;
            for (int at = 0; at < Cell::states; ++at)
                initial.add(given[at] ? select(given[at], 1, layer * directions + direction) : full(g, one, 0));
            const scanned<tensor_list> ran = run_cell<Cell>(x, initial, label, options, layer, direction == 1);
            outputs.add(ran.output);
            for (int at = 0; at < Cell::states; ++at) last[at].add(reshape(ran.state[at], all.with(1, 1)));
        }
        x = concat(std::span<const tensor>(outputs.begin(), outputs.end()));
    }
    const auto joined = [&](const list<tensor>& parts) {
        return parts.empty() ? g.nothing() : concat(std::span(parts.begin(), parts.end()), 1);
    };
    return {x, joined(last[0]), joined(last[1])};
}

} // namespace detail

/// With gates i, f, g and o: c = sigmoid(f) * c + sigmoid(i) * tanh(g), and h = sigmoid(o) * tanh(c).
constexpr recurrent_result lstm(tensor x, const name& label, const recurrent_options& options) {
    return detail::recur<detail::lstm_cell>(x, label, options);
}

/// With gates r, z and n: h = (1 - sigmoid(z)) * tanh(n of x + sigmoid(r) * n of h) + sigmoid(z) * h.
constexpr recurrent_result gru(tensor x, const name& label, const recurrent_options& options) {
    return detail::recur<detail::gru_cell>(x, label, options);
}

} // namespace ingrain
