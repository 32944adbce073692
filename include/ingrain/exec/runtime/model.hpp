/// A model and its loss as values.
#pragma once

#include <ingrain/compiler/build_graph.hpp>

#include <functional>
#include <span>

namespace ingrain::runtime {

/// Any loss: `.loss = cross_entropy{}`. By default, the model's own.
struct any_loss {
    detail::loss_inserter insert = &detail::insert_losses<own_losses>;

    any_loss() = default;
    template <loss_function Loss> any_loss(Loss /*loss*/) : insert(&detail::insert_losses<Loss>) {}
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

struct any_model {
    std::function<void(graph&, runtime::input_shapes)> build;
    bool varies = false;

    /// One that varies is copied. Any other is needed only until its plans are made.
    template <runtime::model Model> static any_model of(const Model& given) {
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
