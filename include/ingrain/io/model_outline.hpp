/// What a model file is made of: its layers, the operations that it became, and what ingrain lacks for it.
#pragma once

#include <ingrain/compiler/build_graph.hpp>
#include <ingrain/io/imported_model.hpp>

namespace ingrain {

/// What can be said of a file even if it has unsupported operators. survey_model makes one.
struct model_survey {
    std::string path; ///< Of the model's own file, also where that lies in an nnpackage.
    std::string_view format;
    int operators = 0; ///< In the file's main graph.
    std::vector<model_port> inputs;
    std::vector<std::string> lacking;  ///< Each unsupported operator, with its cause and how often it occurs.
    std::optional<model_file> model{}; ///< If nothing is lacking.
};

/// One call of a builder.
struct model_operation {
    std::string builder; ///< Such as "conv2d" or "add".
    int depth = 0;       ///< Of branches and loops around it.
    shape result;
    std::string layer{}; ///< Empty unless it uses a weight or a held constant.
    bool held = false;   ///< Whether that is a held constant.
    bool trains = false;
    isize weights = 0; ///< Those that no earlier operation uses.
};

/// A layer that import_options::lora adapts, by the names of its parameters. It works with weight + scale * up * down.
struct model_adapter {
    std::string weight;
    std::string down; ///< [rank, inputs]
    std::string up;   ///< [units, rank]
    std::string scale;
};

namespace detail::importing {

/// `counted` has the parameters that earlier operations use.
inline void list_operations(const description& model, const body& part, int depth, std::set<int>& counted,
                            std::vector<model_operation>& all) {
    std::map<variable, variable> tied;
    for (const call& each : part.calls) {
        const bool stands_for_input =
            each.function().empty() ||
            (!each.inputs.empty() && model.weight_roundings.contains(each.inputs.front()) && each.function() != "add");
        if (stands_for_input) tied[each.results.front()] = each.inputs.front();
        if (model[each.results.front()].parameter >= 0 || stands_for_input) continue;
        model_operation made{std::string(each.function()), depth,
                             model[each.results.front()].type.shape.for_samples(batch)};
        for (const variables* used : {&each.makes, &each.inputs}) {
            for (variable input : *used) {
                if (tied.contains(input)) input = tied[input];
                const parameter* const own = model.parameter_of(input);
                if (own == nullptr) continue;
                if (own->held && made.layer.empty()) std::tie(made.layer, made.held) = std::pair(own->name, true);
                if (own->kind != parameter_kind::weight) continue;
                made.layer = each.makes.empty() && !names_weight_or_bias(own->name) ? own->name : stem_of(own->name);
                made.held = false;
                made.trains = made.trains || !own->frozen;
                if (counted.insert(model[input].parameter).second) made.weights += own->shape.size();
            }
        }
        all.push_back(std::move(made));
        for (const body& inner : each.bodies) list_operations(model, inner, depth + 1, counted, all);
    }
}

} // namespace detail::importing

/// In order, each branch or loop before what is inside it.
inline std::vector<model_operation> operations_of(const model_file& file) {
    const detail::importing::description& model = detail::importing::file_access::model(file);
    std::vector<model_operation> all;
    std::set<int> counted;
    detail::importing::list_operations(model, model.main, 0, counted, all);
    return all;
}

/// model_file::parameters(), with those of each layer together.
inline std::vector<std::vector<model_parameter>> layers_of(const model_file& file) {
    const detail::importing::description& model = detail::importing::file_access::model(file);
    std::vector<std::vector<model_parameter>> all;
    for (const detail::importing::layer& each : model.layers) {
        std::vector<model_parameter>& own = all.emplace_back();
        for (const int index : each.parameters) own.push_back(model.parameters[static_cast<std::size_t>(index)]);
    }
    return all;
}

inline std::vector<model_adapter> adapters_of(const model_file& file) {
    const detail::importing::description& model = detail::importing::file_access::model(file);
    const auto name_of = [&model](int index) { return model.parameters[static_cast<std::size_t>(index)].name; };
    std::vector<model_adapter> all;
    for (const auto& [weight, down, up, scale] : model.adapters)
        all.push_back({name_of(weight), name_of(down), name_of(up), name_of(scale)});
    return all;
}

/// Of a model whose only real output is a classifier's [batch, classes]. Nothing for a backbone, or for a model that
/// import_options::head says to take for one.
inline std::optional<int> classes_of_head(const model_file& file) {
    const auto is_real = [](const model_port& port) { return port.element == dtype::real; };
    if (!detail::importing::file_access::model(file).ending.classifies ||
        std::ranges::count_if(file.outputs(), is_real) != 1)
        return std::nullopt;
    const shape& scores = std::ranges::find_if(file.outputs(), is_real)->shape;
    return scores.batched && scores.rank == 2 ? std::optional(scores[1]) : std::nullopt;
}

/// In the file's main graph.
inline int operator_count(const model_file& file) { return detail::importing::file_access::model(file).operators; }

/// The positions, in order, of the file's operators that use a weight that trains.
inline std::vector<int> training_operators(const model_file& file) {
    std::set<int> positions;
    for (const auto* each : detail::importing::file_access::model(file).used_parameters())
        if (each->kind == parameter_kind::weight && !each->frozen)
            positions.insert(each->operators.begin(), each->operators.end());
    return {positions.begin(), positions.end()};
}

/// For each output, whether it is a softmax, its logarithm, or a mixture of several.
inline std::vector<bool> outputs_that_are_distributions(const model_file& file) {
    detail::program tables = detail::empty_program({options{}, purpose::predict, 0});
    graph g(tables);
    file.build(g);
    std::vector<bool> all;
    for (const prediction& output : detail::predictions_of(g, reduction::mean)) {
        const final_activation last = file.outputs()[all.size()].activation;
        const auto range =
            output.value.element() == dtype::real ? detail::range_of(output.value) : detail::value_range{};
        all.push_back(last == final_activation::softmax || last == final_activation::log_softmax ||
                      (range.probabilities() && range.distributions != 0));
    }
    return all;
}

} // namespace ingrain
