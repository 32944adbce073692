/// Changes to the calls that a front end left.
#pragma once

#include <ingrain/io/models/import/importer.hpp>

namespace ingrain::detail::importing {

using use_counts = std::map<variable, int>;

/// Counts the uses of each variable, from the results backwards, and removes the calls that have none.
inline void remove_unused_calls(body& part, use_counts& uses) {
    for (const variable result : part.results) ++uses[result];
    std::vector<call> kept;
    for (; !part.calls.empty(); part.calls.pop_back()) {
        call& each = part.calls.back();
        if (std::ranges::none_of(each.results, [&uses](variable result) { return uses.contains(result); })) continue;
        for (const variables* used : {&each.inputs, &each.makes})
            for (const variable input : *used) ++uses[input];
        for (body& inner : each.bodies) remove_unused_calls(inner, uses);
        kept.push_back(std::move(each));
    }
    part.calls.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

/// Turns a parameter into the result of the last of these calls, which go before the first that uses it.
inline void compute_parameter(importer& in, const std::vector<call>& made) {
    const variable result = made.back().results.front();
    in.model.records[at(static_cast<int>(result))].parameter = -1;
    const auto uses_it = [result](const call& each) {
        bool found = false;
        for_each_use(each, [&](variable used) { found = found || used == result; });
        return found;
    };
    std::vector<call>& calls = in.model.main.calls;
    in.spend(std::ssize(calls));
    calls.insert(std::ranges::find_if(calls, uses_it), made.begin(), made.end());
}

inline void compute_parameter(importer& in, variable result, call made) {
    made.results = {result};
    compute_parameter(in, {made});
}

} // namespace ingrain::detail::importing
