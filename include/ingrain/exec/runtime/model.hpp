/// A model and its loss as values.
#pragma once

#include <ingrain/compiler/build_graph.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ingrain::runtime {

/// Any loss: `.loss = cross_entropy{}`, or a function that attaches losses to the outputs. By default, the model's own.
struct any_loss {
    std::function<void(graph&, reduction)> insert = &detail::insert_losses<own_losses>;

    any_loss() = default;
    template <loss_function Loss> any_loss(Loss /*loss*/) : insert(&detail::insert_losses<Loss>) {}
    template <std::invocable<graph&, std::span<const prediction>> Attach>
    any_loss(Attach attach)
        : insert([attach](graph& g, reduction how) {
              const detail::list<prediction> outputs = detail::predictions_of(g, how);
              attach(g, std::span<const prediction>(outputs.begin(), outputs.end()));
          }) {}
};

/// The shape of each input in a call, with `batch` for its samples. Empty when the model is to choose them.
using input_shapes = std::span<const shape>;

/// A function of a graph, or an object with such a `build`. One that also takes input_shapes is built again for each
/// that a call brings, and must make the same parameters for all.
template <class Model>
concept varying_model = std::invocable<const Model&, graph&, input_shapes> ||
                        requires(const Model& model, graph& g) { model.build(g, input_shapes{}); };
template <class Model>
concept model = varying_model<Model> || std::invocable<const Model&, graph&> ||
                requires(const Model& fixed, graph& g) { fixed.build(g); };

} // namespace ingrain::runtime

namespace ingrain::detail {

/// One that brings values for its parameters, as a model file does.
template <class Model>
concept weighted_model = requires(const Model& model) { model.values(model.parameters().front().name); };

struct any_model {
    std::function<void(graph&, runtime::input_shapes)> build;
    bool varies = false;
    std::vector<std::string> supplied{}; ///< The parameters whose values it brings, sorted.

    /// One that varies is copied. Any other is needed only until its plans are made.
    template <runtime::model Model> static any_model of(const Model& given) {
        any_model made = builder_of(given);
        if constexpr (weighted_model<Model>)
            for (const auto& each : given.parameters()) made.supplied.push_back(each.name);
        std::ranges::sort(made.supplied);
        return made;
    }
    static any_model of(const any_model& given) { return given; }

private:
    template <runtime::model Model> static any_model builder_of(const Model& given) {
        const auto call = [](const Model& model, auto&... arguments) {
            if constexpr (requires { model.build(arguments...); })
                model.build(arguments...);
            else
                model(arguments...);
        };
        if constexpr (runtime::varying_model<Model>)
            return {[call, own = std::decay_t<Model>(given)](graph& g, runtime::input_shapes shapes) {
                        if constexpr (std::is_function_v<Model>)
                            call(*own, g, shapes);
                        else
                            call(own, g, shapes);
                    },
                    true};
        else
            return {[call, &given](graph& g, runtime::input_shapes /*shapes*/) { call(given, g); }, false};
    }
};

} // namespace ingrain::detail
