/// Where each real constant is read in a subgraph, told by the weights around it. That is all that sets one layer's
/// zero bias apart from another's, and it does not depend on shapes, names or the operators in between.
#pragma once

#include <ingrain/io/models/lite/equal_constants.hpp>

namespace ingrain::detail::lite {

/// The constants that a value has met on its way through a subgraph. Equal ways have equal numbers in all subgraphs.
struct trail {
    int number = 0;
    bool anchored = false; ///< One of the constants is distinctive.

    auto operator<=>(const trail&) const = default;
};

struct constant_use {
    int tensor = 0;  ///< As it is stored, before any DEQUANTIZE.
    operand place{}; ///< The subgraph's outputs count as those of operator -1.
    likeness values{};
    std::string role{};        ///< "shift" for a bias, however it is added; else the operator's type and the position.
    bool takes_float32 = true; ///< False where integers are computed from it.
    bool is_foreign_bias = false; ///< It is the bias of a weight that the imported subgraphs lack.

    trail from_inputs{};   ///< All the way.
    trail from_previous{}; ///< From the last distinctive weight.
    trail to_next{};       ///< Backwards from the next one.
};

class use_finder {
public:
    explicit use_finder(const source_file& file) : file_(file), constants_(file) {}

    /// In the order of their operators. Ask for the imported subgraphs first.
    std::vector<constant_use> uses_in(int graph) {
        std::vector<step> steps = steps_of(graph);
        trace(steps, &constant_use::from_inputs);
        trace(steps, &constant_use::from_previous);
        std::ranges::reverse(steps);
        for (step& each : steps) std::swap(each.sources, each.results);
        trace(steps, &constant_use::to_next);

        const trail foreign_bias = extended(anchored_at({likeness::foreign}), mark::shift);
        std::vector<constant_use> all;
        for (; !steps.empty(); steps.pop_back())
            for (constant_use& use : steps.back().uses) {
                const dims extents = file_.tensor({graph, use.tensor}).list(slot::tensor::shape);
                use.is_foreign_bias = use.role == "shift" && use.from_previous == foreign_bias &&
                                      std::ranges::count(extents, 1) + 1 >= std::ssize(extents);
                all.push_back(std::move(use));
            }
        return all;
    }

private:
    /// An operator, with the real tensors that it reads and makes.
    struct step {
        dims sources, results;
        std::vector<constant_use> uses;
    };

    enum mark : std::int8_t { anchor, junction, shift, scale };

    static std::string role_of(const std::string& type, int position) {
        const bool layer = type == "FULLY_CONNECTED" || type.ends_with("CONV_2D");
        if (type == "ADD" || type == "SUB" || (layer && position == 2) || (type == "TRANSPOSE_CONV" && position == 3))
            return "shift";
        return type == "MUL" || (layer && position == 1) ? "scale" : type + std::to_string(position);
    }

    std::vector<step> steps_of(int graph) {
        const auto tensor = [&](std::int64_t index) { return file_.tensor({graph, narrow(index)}); };
        const auto is_float32 = [&](std::int64_t index) { return type_of(tensor(index)) == element_type::float32; };
        const auto is_constant = [&](std::int64_t index) {
            return holds_reals(tensor(index)) && !file_.data_of(tensor(index)).empty();
        };
        const std::map<address, std::pair<int, int>> widenings = file_.widenings_in(graph);
        std::map<std::int64_t, int> stored_as;
        for (const auto& [op, ends] : widenings) stored_as[ends.second] = ends.first;

        std::vector<step> steps;
        const auto add = [&](int op, const std::string& type, const dims& inputs, const dims& outputs) {
            step& made = steps.emplace_back();
            std::ranges::copy_if(outputs, std::back_inserter(made.results), is_float32);
            for (int position = -1; const std::int64_t input : inputs) {
                ++position;
                if (input < 0) continue;
                const int stored = stored_as.contains(input) ? stored_as[input] : narrow(input);
                if (is_constant(stored))
                    made.uses.push_back({stored,
                                         {op, position},
                                         constants_.of({graph, stored}),
                                         role_of(type, position),
                                         is_float32(input) || !made.results.empty()});
                else if (is_float32(input))
                    made.sources.push_back(input);
            }
        };
        const table body = file_.subgraph(graph);
        for (int op = -1; const table& each : body.items(slot::subgraph::operators))
            if (!widenings.contains({graph, ++op}))
                add(op, file_.type_of(each), each.list(slot::node::inputs), each.list(slot::node::outputs));
        add(-1, "output", body.list(slot::subgraph::outputs), {});
        return steps;
    }

    trail numbered(const std::vector<int>& parts, bool anchored) {
        return {numbers_.emplace(parts, static_cast<int>(numbers_.size()) + 1).first->second, anchored};
    }
    trail extended(trail way, mark by) { return numbered({by, way.number}, way.anchored); }
    trail anchored_at(std::vector<int> groups, trail before = {}) {
        groups.insert(groups.begin(), {anchor, before.number});
        return numbered(groups, true);
    }
    trail joined(const std::set<trail>& ways) {
        if (ways.size() <= 1) return ways.empty() ? trail{} : *ways.begin();
        std::vector<int> parts{junction};
        for (const trail& each : ways) parts.push_back(each.number);
        return numbered(parts, std::ranges::any_of(ways, &trail::anchored));
    }

    /// Follows the steps in their order, and gives each use one of its trails.
    void trace(std::vector<step>& steps, trail constant_use::* which) {
        std::map<std::int64_t, std::set<trail>> reaching;
        for (step& each : steps) {
            std::set<trail> ways;
            for (const std::int64_t source : each.sources)
                ways.insert(reaching[source].begin(), reaching[source].end());
            trail way = joined(ways);
            std::vector<int> weights;
            for (const constant_use& use : each.uses)
                if (use.values.distinctive && use.role != "shift") weights.push_back(use.values.group);
            if (!weights.empty()) way = anchored_at(weights, which == &constant_use::from_inputs ? way : trail{});
            for (constant_use& use : each.uses) {
                if (use.role == "shift") way = extended(way, shift);
                if (use.role == "scale" && !use.values.distinctive) way = extended(way, scale);
                use.*which = way;
            }
            if (way == trail{}) continue;
            for (const std::int64_t result : each.results) reaching[result].insert(way);
        }
    }

    const source_file& file_;
    equal_constants constants_;
    std::map<std::vector<int>, int> numbers_;
};

} // namespace ingrain::detail::lite
