/// ONNX's LSTM, GRU and RNN, whose weights and states have the directions along their first axis.
#pragma once

#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/io/models/onnx/import/control.hpp>

namespace ingrain::detail::importing::from_onnx {

/// The name of one of a direction's activations, in small letters.
inline std::string activation_of(const node_call& n, std::size_t index, std::string_view usual) {
    const attribute* const all = n.find("activations");
    return lower_case(all == nullptr || index >= all->texts.size() ? usual : all->texts[index]);
}

inline void require_activations(const node_call& n, std::size_t direction,
                                std::initializer_list<std::string_view> usual) {
    for (std::size_t index = direction * usual.size(); const std::string_view each : usual)
        if (const std::string chosen = activation_of(n, index++, each); chosen != each)
            unsupported("activation ", in_quotes(chosen));
}

/// The same operands with their gates in another order.
inline recurrent_operands reordered(recurrent_operands given, const dims& gates) {
    for (value* const part : {&given.input_weight, &given.hidden_weight, &given.input_bias, &given.hidden_bias})
        if (*part)
            *part = reshape(
                gather(reshape(*part, {std::ssize(gates), -1}), part->in().integers({std::ssize(gates)}, gates), 0),
                part->shape);
    return given;
}

/// For a cell that ingrain has no layer of: hidden = next(the step's part of x's product, hidden).
inline values stepwise(const recurrent_operands& given, const std::function<value(const value&, const value&)>& next) {
    const value steps =
        reversed_if(given.reverse, transpose(dense(given.x, given.input_weight, given.input_bias), {1, 0, 2}));
    const value first = given.hidden
                            ? given.hidden
                            : broadcast_to(steps.in().scalar(0), {steps.extent(1), given.hidden_weight.extent(1)});
    const values made = loop_over(steps, {first}, 1, [&](const value& trip, const values& state) {
        return values(2, next(gather(steps, trip, 0), state.front()));
    });
    return {transpose(reversed_if(given.reverse, made[1]), {1, 0, 2}), made[0]};
}

inline values run_lstm(const node_call& n, const recurrent_operands& given, std::size_t direction) {
    if (n.optional(7)) unsupported("peepholes");
    if (n.flag("input_forget")) unsupported("input_forget");
    require_activations(n, direction, {"sigmoid", "tanh", "tanh"});
    return recurrent(cell_kind::lstm, reordered(given, {0, 2, 3, 1}));
}

inline values run_gru(const node_call& n, const recurrent_operands& given, std::size_t direction) {
    require_activations(n, direction, {"sigmoid", "tanh"});
    if (n.flag("linear_before_reset")) return recurrent(cell_kind::gru, reordered(given, {1, 0, 2}));
    const std::int64_t units = given.hidden_weight.extent(1);
    const auto parted = [units](const value& x, int axis) {
        return x ? split(x, axis, {2 * units, units}) : values(2);
    };
    const values weights = parted(given.hidden_weight, 0), biases = parted(given.hidden_bias, 0);
    return stepwise(given, [&](const value& step, const value& hidden) {
        const values from_x = parted(step, 1);
        const values gates =
            split(elementwise("sigmoid", {from_x[0] + dense(hidden, weights[0], biases[0])}), 1, {units, units});
        const value fresh = elementwise("tanh", {from_x[1] + dense(gates[1] * hidden, weights[1], biases[1])});
        return fresh + gates[0] * (hidden - fresh);
    });
}

inline values run_plain(const node_call& n, const recurrent_operands& given, std::size_t direction) {
    const std::string function = activation_of(n, direction, "tanh");
    if (function != "tanh" && function != "relu" && function != "sigmoid")
        unsupported("activation ", in_quotes(function));
    return stepwise(given, [&](const value& step, const value& hidden) {
        return elementwise(function, {step + dense(hidden, given.hidden_weight, given.hidden_bias)});
    });
}

template <values (*Run)(const node_call&, const recurrent_operands&, std::size_t)>
outcome read_recurrent(const node_call& n) {
    const std::string way = n.text("direction", "forward");
    const bool batch_first = n.flag("layout");
    const value x = transpose(n[0], batch_first ? dims{0, 1, 2} : dims{1, 0, 2});
    if (n.has("clip")) unsupported("clip");
    if (n.optional(4) && (!n[4].is_constant() || std::ranges::count(n[4].integers(), x.extent(1)) != n[4].size()))
        unsupported("sequences of different lengths");

    std::vector<values> parts;
    for (std::size_t direction = 0; direction < (way == "bidirectional" ? 2U : 1U); ++direction) {
        const value which = n.in.integers({}, {static_cast<std::int64_t>(direction)});
        const auto own = [&](const value& all, int axis = 0) { return all ? gather(all, which, axis) : value{}; };
        const int axis = batch_first ? 1 : 0;
        const values biases = n.optional(3) ? split(own(n[3]), 0, dims(2, n[3].extent(-1) / 2)) : values(2);
        const values made = Run(n,
                                {x, own(n[1]), own(n[2]), biases[0], biases[1], own(n.optional(5), axis),
                                 own(n.optional(6), axis), way == "reverse" || direction == 1},
                                direction);
        parts.resize(made.size());
        parts[0].push_back(batch_first ? unsqueeze(made[0], {2}) : transpose(unsqueeze(made[0], {2}), {1, 2, 0, 3}));
        for (std::size_t state = 1; state < made.size(); ++state)
            parts[state].push_back(unsqueeze(made[state], {axis}));
    }
    values results;
    for (const values& each : parts) results.push_back(concat(each, (results.empty() ? 1 : 0) + (batch_first ? 1 : 0)));
    return results;
}

inline rules recurrent_rules() {
    return {{"GRU", read_recurrent<run_gru>}, {"LSTM", read_recurrent<run_lstm>}, {"RNN", read_recurrent<run_plain>}};
}

} // namespace ingrain::detail::importing::from_onnx
