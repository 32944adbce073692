/// Sorts the operators of a file, which may list them in any order.
#pragma once

#include <ingrain/io/models/import/dims.hpp>

namespace ingrain::detail::importing {

/// An order in which each node comes after those it needs: their own, where that will do.
inline std::vector<int> execution_order(const std::vector<std::vector<int>>& needs) {
    enum class visit : std::uint8_t { due, begun, done };
    std::vector<visit> states(needs.size(), visit::due);
    std::vector<int> order;
    std::vector<std::pair<int, std::size_t>> path;
    const auto enter = [&](int node) {
        require(states[at(node)] != visit::begun, "its graph has a cycle through operator ", node);
        if (states[at(node)] == visit::done) return;
        states[at(node)] = visit::begun;
        path.emplace_back(node, 0);
    };
    for (int root = 0; root < std::ssize(needs); ++root) {
        for (enter(root); !path.empty();) {
            auto& [node, next] = path.back();
            if (next < needs[at(node)].size()) {
                enter(needs[at(node)][next++]);
                continue;
            }
            states[at(node)] = visit::done;
            order.push_back(node);
            path.pop_back();
        }
    }
    return order;
}

} // namespace ingrain::detail::importing
