/// One direction of an LSTM or a GRU.
#pragma once

#include <ingrain/io/models/import/movement.hpp>

namespace ingrain::detail::importing {

/// With the gates in PyTorch's order: i, f, g, o, or r, z, n. The biases and the first states may be absent.
struct recurrent_operands {
    value x;             ///< [samples, steps, features]
    value input_weight;  ///< [gates * units, features]
    value hidden_weight; ///< [gates * units, units]
    value input_bias{};  ///< [gates * units]
    value hidden_bias{};
    value hidden{}; ///< [samples, units]
    value cell{};
    bool reverse = false; ///< From the last step to the first. The output keeps the order of x.
};

enum class cell_kind : std::uint8_t { gru, lstm };

inline variables recurrent_parameters(std::string_view family, const recurrent_operands& given, const dims& rows,
                                      const std::string& ending) {
    variables made;
    const auto add = [&](const value& part, const std::string& suffix) {
        importer& in = given.x.in();
        const value whole = part ? part : in.reals(rows, std::vector<double>(at(count_of(rows))));
        made.push_back(weight_of(whole, {parameter_kind::weight, family, suffix, made.empty() ? variable{} : made[0]}));
    };
    add(given.input_weight, "weight_ih" + ending);
    add(given.hidden_weight, "weight_hh" + ending);
    if (given.input_bias || given.hidden_bias) {
        add(given.input_bias, "bias_ih" + ending);
        add(given.hidden_bias, "bias_hh" + ending);
    }
    return made;
}

/// The output [samples, steps, units], then the last hidden state and, of an LSTM, the last cell, [samples, units].
inline values recurrent(cell_kind kind, const recurrent_operands& given) {
    importer& in = given.x.in();
    const bool has_cell = kind == cell_kind::lstm;
    const std::int64_t units = given.hidden_weight.extent(1), rows = (has_cell ? 4 : 3) * units;
    const auto is = [](const value& part, const dims& extents) { return !part || part.shape == extents; };
    require(given.x.rank() == 3 && given.input_weight.shape == dims{rows, given.x.extent(2)} &&
                is(given.hidden_weight, {rows, units}) && is(given.input_bias, {rows}) &&
                is(given.hidden_bias, {rows}) && is(given.hidden, {given.x.extent(0), units}) &&
                is(given.cell, {given.x.extent(0), units}),
            "its weights or states do not suit its input ", given.x.shape);
    const auto turned = [&given](const value& x) {
        return given.reverse ? slice(x, 1, -1, -most_elements - 1, -1) : x;
    };
    for (const int axis : {1, 2}) require_own_sample(given.x, axis);
    const value x = turned(given.x);
    const frame axes(x, counting(3), {1, 2});
    if (x.batched && (axes.hidden == 0 || x.batch.axis > 0)) unsupported("several sequences in each sample");

    const std::string_view family = has_cell ? "lstm" : "gru";
    call made{};
    const std::string ending = recurrent_ending(given.input_weight);
    made.makes = recurrent_parameters(family, given, {rows}, ending);
    require_parameters(in, made.makes);
    const recurrent_options options{.units = narrow(units), .bias = made.makes.size() > 2};
    made.code = "ig::" + std::string(family) + "($0, @, {.units = " + spell(options.units) +
                (options.bias ? "" : ", .bias = false") + (ending == "_l0" ? "" : ", .ending = " + literal_of(ending));
    made.inputs = {axes.operand(x)};
    const dims last{sample_shape(x)[0], 1, units};
    for (const value* state : {&given.hidden, &given.cell}) {
        const bool zero = !*state || (state->is_constant() && !is_recorded_parameter(*state) &&
                                      std::ranges::count(state->numbers(), 0.0) == state->size());
        if (!zero) made.code += state == &given.hidden ? ", .hidden = $1" : ", .cell = $2";
        made.inputs.push_back(zero ? variable::absent : axes.whole_operand(unsqueeze(*state, {1}), last));
    }
    made.code += "})";
    made.apply = [options, has_cell, ending](bindings& known, const call& self) -> tensor_list {
        recurrent_options full = options;
        if (ending != "_l0") full.ending = ending;
        full.hidden = known[self.inputs[1]];
        full.cell = known[self.inputs[2]];
        const recurrent_result ran = (has_cell ? lstm : gru)(known[self.inputs[0]], self.label, full);
        return has_cell ? tensor_list{ran.output, ran.hidden, ran.cell} : tensor_list{ran.output, ran.hidden};
    };
    made.members = {".output", ".hidden", ".cell"};
    values results;
    for (const tensor_type& type : in.infer(made)) {
        made.results.push_back(in.add_variable({type, {}, -1, true}));
        results.push_back(results.empty() ? axes.result(made.results.back())
                                          : squeeze(axes.result(made.results.back()), {1}));
    }
    in.add_call(std::move(made));
    results.front() = turned(results.front());
    return results;
}

} // namespace ingrain::detail::importing
