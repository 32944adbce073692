/// States what an output holds, where that follows from the file's constants or the options and not from the graph.
#pragma once

#include <ingrain/io/models/import/importer.hpp>
#include <ingrain/ops/output_content.hpp>

namespace ingrain::detail::importing {

/// A layer makes its parameters as weights, also those that are held.
inline void mark_constants(const description& model, graph& g) {
    for (const parameter* const own : model.used_parameters())
        if (own->kind == parameter_kind::constant)
            internals::tables(g).parameters[record_of(g.find_parameter(own->name)).parameter].kind = own->kind;
}

/// Gives the graph their values, but for the largest.
inline void list_constants(const description& model, graph& g) {
    program& p = internals::tables(g);
    for (const parameter* const own : model.used_parameters()) {
        if (own->kind != parameter_kind::constant || p.values.size() + own->shape.size() > 1 << 24) continue;
        p.parameters[record_of(g.find_parameter(own->name)).parameter].start = {initializer::kind::listed,
                                                                                static_cast<double>(p.values.size())};
        for (const float value : model.reals.read(own->origins)) p.values.add(value);
    }
}

inline void state_content(importer& in, std::size_t output, output_kind content, std::optional<int> axis) {
    constexpr const char* words[] = {"unstated", "logits", "probabilities", "proportions", "either"};
    variable& result = in.model.main.results[output];
    const variable stated = in.add_variable({in.model[result].type});
    in.model.main.calls.push_back({"ig::holding($0, ig::output_kind::" + std::string(words[static_cast<int>(content)]) +
                                       (axis ? ", " + spell(*axis) : "") + ")",
                                   [content, axis](bindings& known, const call& self) -> tensor_list {
                                       return holding(known[self.inputs.front()], content, axis);
                                   },
                                   {result},
                                   {stated}});
    result = stated;
    in.model.stated_contents.push_back({output, content, axis});
}

/// `results` are the outputs in a graph that serves nothing else.
inline void settle_contents(importer& in, const std::vector<tensor>& results) {
    graph& g = results.front().graph();
    const auto contents = [&results] {
        std::vector<output_kind> all;
        for (const tensor y : results)
            all.push_back(y.element() == dtype::real ? output_kind_of(y, range_of(y)) : output_kind::unstated);
        return all;
    };
    const auto is_open = [](output_kind content) { return !is_settled(content, false); };
    const std::vector<output_kind> by_graph = contents();
    mark_constants(in.model, g);
    const std::vector<output_kind> without_values = contents();
    if (std::ranges::any_of(without_values, is_open)) list_constants(in.model, g);
    const std::vector<output_kind> with_values = contents();
    const output_kind asked = in.options.output_holds;
    require(asked == output_kind::unstated || std::ranges::any_of(with_values, is_open),
            "--output-holds would do nothing, since its graph shows what each output holds");

    for (std::size_t index = 0; index < results.size(); ++index) {
        output_kind& content = in.model.outputs[index].content = by_graph[index];
        if (!is_open(without_values[index])) continue;
        content = asked != output_kind::unstated && is_open(with_values[index]) ? asked : with_values[index];
        if (content == by_graph[index]) continue;
        std::optional<int> axis;
        if (const value_range range = range_of(results[index]); range.distributions != 0)
            axis = class_axis(results[index], range);
        state_content(in, index, content, axis);
        holding(results[index], content, axis);
    }
}

} // namespace ingrain::detail::importing
