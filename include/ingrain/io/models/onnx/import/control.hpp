/// ONNX's If, Loop and Scan.
#pragma once

#include <ingrain/io/models/onnx/import/movement.hpp>
#include <ingrain/io/models/onnx/import/scope.hpp>

namespace ingrain::detail::importing::from_onnx {

/// Of the trip's number and the state: the next state, and then what is to be stacked.
using trip_function = std::function<values(const value& trip, const values& state)>;

/// Of the same two: whether to make that trip.
using trip_test = std::function<value(const value& trip, const values& state)>;

/// Zeros in the shapes of the stacks that a loop fills, which needs a number of trips that constants decide.
inline values empty_stacks(const values& initial, const trip_test& goes_on, const trip_function& step, importer& in) {
    values made = initial;
    std::int64_t trips = 0;
    side_scope(in).run([&] {
        for (values state = initial; all_known(made); state.assign(made.begin(), made.begin() + std::ssize(initial))) {
            const value trip = in.integers({}, {trips}), verdict = goes_on(trip, state);
            if (!verdict.is_constant()) unsupported("outputs from each of a number of trips that depends on the data");
            if (verdict.number() == 0) return;
            require(++trips <= most_trips, "it makes over ", most_trips, " trips");
            made = step(trip, state);
        }
    });
    if (trips == 0) unsupported("outputs from no trips");
    values stacks(made.begin() + std::ssize(initial), made.end());
    if (!all_known(made)) return in.unknown(stacks.size());
    for (value& each : stacks) {
        dims extents = each.shape;
        extents.insert(extents.begin(), trips);
        each = broadcast_to(in.scalar(0, each.element), extents);
    }
    return stacks;
}

/// The last state, and then `stacked` tensors that have the trips along their first axis.
inline values numbered_loop(importer& in, const values& initial, std::size_t stacked, const trip_test& goes_on,
                            const trip_function& step) {
    const trip_function checked = [&](const value& trip, const values& state) {
        values made = step(trip, state);
        require(made.size() >= state.size() + stacked && std::ranges::all_of(made, &value::operator bool),
                "its body has too few outputs");
        made.resize(state.size() + stacked);
        return made;
    };
    values all = initial;
    require(std::ranges::all_of(all, &value::operator bool), "an operand is missing");
    if (stacked > 0) std::ranges::copy(empty_stacks(initial, goes_on, checked, in), std::back_inserter(all));
    if (!all_known(all)) return in.unknown(all.size());
    all.push_back(in.integers({}, {0}));

    const auto state_in = [&initial](const values& now) {
        return values(now.begin(), now.begin() + std::ssize(initial));
    };
    const auto advance = [&](const values& now) {
        values next = checked(now.back(), state_in(now));
        for (std::size_t index = initial.size(); index < next.size() && all_known(next); ++index) {
            next[index] = replaced(now[index], unsqueeze(next[index], {0}), 0, now.back());
        }
        next.push_back(now.back() + 1.0);
        return next;
    };
    all = loop(all, [&](const values& now) { return goes_on(now.back(), state_in(now)); }, advance);
    all.pop_back();
    return all;
}

/// As many trips as the first axis of `sequence` is long.
inline values loop_over(const value& sequence, const values& initial, std::size_t stacked, const trip_function& step) {
    const auto goes_on = [&](const value& trip, const values& /*state*/) {
        return binary("less", trip, static_cast<double>(sequence.extent(0)));
    };
    return numbered_loop(sequence.in(), initial, stacked, goes_on, step);
}

inline value reversed_if(bool backwards, const value& sequence) {
    return backwards ? slice(sequence, 0, -1, -sequence.extent(0) - 1, -1) : sequence;
}

inline outcome read_if(const node_call& n) {
    const auto side = [&n](std::string_view label) { return [&n, label] { return n.names.run(n.graph(label), {}); }; };
    return branch(n[0], side("then_branch"), side("else_branch"));
}

/// The condition is the first part of the state. PyTorch gives the largest integer for no limit on the trips.
inline outcome read_loop(const node_call& n) {
    require(n.inputs.size() >= 2, "it has too few inputs");
    const bool limited = n.optional(0) && !(n[0].is_constant() && n[0].number() >= 0x1p31 - 1);
    const value always = n.in.scalar(1, dtype::boolean);
    values initial(n.inputs.begin() + 1, n.inputs.end());
    initial.front() = n.optional(1) ? as_scalar(n[1]) : always;
    const auto goes_on = [&](const value& trip, const values& state) {
        return limited ? binary("logical_and", binary("less", trip, as_scalar(n[0])), state.front()) : state.front();
    };
    const auto step = [&](const value& trip, values state) {
        const value before = state.front();
        state.insert(state.begin(), trip);
        values made = n.names.run(n.graph("body"), state);
        require(!made.empty() && made.front(), "its body has no outputs");
        if (made.front().is_known())
            made.front() = !n.optional(1) || (is_number(made.front(), 1) && is_number(before, 1))
                               ? before
                               : as_scalar(made.front());
        return made;
    };
    values results =
        numbered_loop(n.in, initial, std::max(n.results + 1, initial.size()) - initial.size(), goes_on, step);
    results.erase(results.begin());
    return results;
}

inline outcome read_scan(const node_call& n) {
    const std::int64_t count = n.integer("num_scan_inputs");
    require(0 < count && count <= std::ssize(n.inputs), "it has ", n.inputs.size(), " inputs and scans ", count);
    const values initial(n.inputs.begin(), n.inputs.end() - count);
    const auto setting = [&](std::string_view label, std::size_t index) {
        const dims all = n.list(label);
        return index - initial.size() < all.size() ? all[index - initial.size()] : 0;
    };
    values sequences;
    for (std::size_t index = initial.size(); index < n.inputs.size(); ++index) {
        const value steps = transpose(n[index], moving(n[index], setting("scan_input_axes", index), 0));
        sequences.push_back(reversed_if(setting("scan_input_directions", index) != 0, steps));
        require(steps.extent(0) == sequences.front().extent(0), "its sequences differ in length");
    }
    values results = loop_over(sequences.front(), initial, std::max(n.results, initial.size()) - initial.size(),
                               [&](const value& trip, values state) {
                                   for (const value& sequence : sequences) state.push_back(gather(sequence, trip, 0));
                                   return n.names.run(n.graph("body"), state);
                               });
    for (std::size_t index = initial.size(); index < results.size() && all_known(results); ++index) {
        const value steps = reversed_if(setting("scan_output_directions", index) != 0, results[index]);
        results[index] = transpose(steps, moving(steps, 0, setting("scan_output_axes", index)));
    }
    return results;
}

inline rules control_rules() { return {{"If", read_if}, {"Loop", read_loop}, {"Scan", read_scan}}; }

} // namespace ingrain::detail::importing::from_onnx
