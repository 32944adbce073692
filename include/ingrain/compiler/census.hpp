/// What tells apart models whose parameters have the same names and shapes.
#pragma once

#include <ingrain/compiler/build_graph.hpp>

namespace ingrain::detail {

/// These are in checkpoints. Each is one node however a model is written, laid out, sized or frozen.
inline constexpr std::array<std::string_view, 13> telling_operations{
    "relu", "relu6",    "sigmoid",    "tanh",         "silu",       "gelu",      "gelu_tanh",
    "elu",  "softplus", "hard_swish", "hard_sigmoid", "max_pool2d", "avg_pool2d"};

/// How many of each a model has.
using census = std::array<int, telling_operations.size()>;

template <std::invocable<graph&> Build> constexpr census census_of(const Build& build) {
    program p = empty_program({options{}, purpose::predict, 0});
    graph g(p);
    build(g);
    census counts{};
    // A last sigmoid may as well be left to the loss.
    const bool squashed = p.nodes.size() > 0 && p.nodes[p.nodes.size() - 1].op->name == "sigmoid";
    for (int at = 0; at < p.nodes.size() - (squashed ? 1 : 0); ++at)
        for (std::size_t kind = 0; kind < counts.size(); ++kind)
            counts[kind] += p.nodes[at].op->name == telling_operations[kind] ? 1 : 0;
    return counts;
}

} // namespace ingrain::detail
