/// Loops. One that constants decide is followed trip by trip. One that each sample ends for itself goes on for all, and
/// keeps the state of those that have ended.
#pragma once

#include <ingrain/io/models/import/control.hpp>

namespace ingrain::detail::importing {

/// state = step(state) while test(state).
class loop_reader {
public:
    using test_function = std::function<value(const values&)>;
    using step_function = std::function<values(const values&)>;

    loop_reader(const values& initial, test_function test, step_function step)
        : in_(initial.front().in()), test_(std::move(test)), step_(std::move(step)), history_{initial} {}

    /// A counted loop stays written out trip by trip if its body needs the counter as a constant.
    values read() {
        side_scope written_out(in_);
        if (!written_out.run([this] { return follow(); })) return in_.unknown(history_.front().size());
        if (!counted_) return as_loop();
        if (history_.size() > 2 && !std::ranges::all_of(history_.back(), &value::is_constant)) {
            const shortfalls before = in_.model.lacking;
            try {
                if (values results = as_loop(); all_known(results)) return results;
            } catch (const shortfall&) { // NOLINT(bugprone-empty-catch): the trips are written out instead
            }
            in_.model.lacking = before;
        }
        written_out.merge();
        return history_.back();
    }

private:
    /// Goes through the trips, to learn how many there can be and what changes. False if something is not supported.
    bool follow() {
        for (bool counting_on = true; counting_on;) {
            const values state = history_.back();
            const value verdict = test_(state);
            if (!verdict.is_known()) return false;
            if (is_number(as_scalar(verdict), 0)) {
                bounded_ = true;
                return true;
            }
            counted_ = counted_ && verdict.is_constant();
            per_sample_ = per_sample_ || verdict.batched;
            const values next = step_(state);
            require(next.size() == state.size(), "its body turns ", state.size(), " tensors into ", next.size());
            if (!all_known(next)) return false;
            in_.spend(64 * std::ssize(next));
            history_.push_back(next);
            bool counts = false;
            for (std::size_t index = 0; index < next.size(); ++index) {
                if (same_value(next[index], state[index])) continue;
                counts = counts || next[index].is_constant();
                pin(state[index]); // A state to start from is no weight.
            }
            const int trips = followed();
            require(trips <= most_trips, "it makes over ", most_trips, " trips");
            counting_on = counted_ || ((counts || trips <= std::ssize(next)) && trips <= in_.options.max_trips);
        }
        return true;
    }

    int followed() const { return static_cast<int>(history_.size()) - 1; }

    /// Whether constants end the loop within this many trips, if its counters go on as they did in the last one
    /// followed.
    bool ends_within(int trips) {
        values state = history_.back();
        const shortfalls before = in_.model.lacking;
        bool ends = false;
        try {
            side_scope(in_).run([&] {
                for (std::size_t index = 0; value & each : state)
                    if (const value& earlier = history_[history_.size() - 2][index++];
                        each.is_constant() && earlier.is_constant() && each.size() == 1 &&
                        each.element != dtype::boolean && !same_value(each, earlier))
                        each = each + (each - earlier) * static_cast<double>(trips - 1 - followed());
                ends = is_number(test_(state), 0);
                if (!ends) state = step_(state);
                ends = ends || (all_known(state) && is_number(test_(state), 0));
            });
        } catch (const shortfall&) { // NOLINT(bugprone-empty-catch): nothing is known of that trip
        } catch (const refusal&) {   // The counter has run out of what it indexes.
            ends = true;
        }
        in_.model.lacking = before;
        return ends;
    }

    /// The most trips that a counter allows, found by bisection, in a loop that the data may end sooner.
    std::optional<int> counters_bound() {
        int low = followed(), high = 1 << 30;
        if (!ends_within(high)) return std::nullopt;
        while (high - low > 1) {
            const int middle = low + (high - low) / 2;
            (ends_within(middle) ? high : low) = middle;
        }
        return high;
    }

    values changing(const values& state) const {
        values some;
        for (const std::size_t index : changes_) some.push_back(state[index]);
        return some;
    }

    values completed(const values& some) const {
        values state = history_.front();
        for (std::size_t slot = 0; const std::size_t index : changes_) state[index] = some[slot++];
        return state;
    }

    crossing carried() {
        crossing state;
        for (std::size_t index = 0; index < history_.front().size(); ++index) {
            values taken;
            for (const values& trip : history_) taken.push_back(trip[index]);
            if (std::ranges::all_of(taken, [&](const value& x) { return same_value(x, taken.front()); })) continue;
            if (per_sample_) { // Each sample stops at a trip of its own.
                taken.push_back(outline(taken, taken.front().shape));
                taken.back().batched = true;
            }
            state.add(taken);
            changes_.push_back(index);
        }
        return state;
    }

    variable goes_on(const value& verdict) {
        if (verdict.is_constant()) return literal(verdict);
        if (!verdict.batched) return verdict.source;
        return in_.emit(INGRAIN_CALL(max, cast(verdict, dtype::real).source));
    }

    values as_loop() {
        const crossing state = carried();
        if (changes_.empty()) unsupported("a loop that changes nothing");
        body condition{{}, {}, {}, true}, trip;
        side_scope testing(in_), stepping(in_);
        const bool known = testing.run([&] {
            const value verdict = test_(completed(state.unpack(condition.arguments)));
            if (verdict.is_known()) condition.results = {goes_on(verdict)};
            return verdict.is_known();
        }) && stepping.run([&] {
            const values before = completed(state.unpack(trip.arguments));
            const value verdict = per_sample_ ? as_scalar(test_(before)) : in_.scalar(1, dtype::boolean);
            values after = only_where(verdict, [&] { return step_(before); });
            if (!all_known(after)) return false;
            if (per_sample_)
                for (const std::size_t index : changes_)
                    after[index] = elementwise("where", {verdict, after[index], before[index]});
            trip.results = state.pack(changing(after));
            return true;
        });
        if (!known) return in_.unknown(history_.front().size());
        condition.calls = testing.take();
        trip.calls = stepping.take();
        const int trips = bounded_ ? followed() : counters_bound().value_or(in_.options.max_trips);
        // Training plans memory for every trip.
        const int in_training = trips <= most_trips ? trips : in_.options.max_trips;
        const variables initial = state.pack(changing(history_.front()));
        const std::string code =
            "ig::while_loop(ig::tensor_list{" + placeholders(initial.size()) + "}, %0, %1, {.max_trips = " +
            (in_training == trips ? "" : "$0.graph().training() ? " + spell(in_training) + " : ") + spell(trips) + "})";
        const auto apply = [trips, in_training](bindings& tensors, const call& self) {
            return while_loop(
                tensors[self.inputs], [&](const tensor_list& now) { return run_body(tensors, self.bodies[0], now)[0]; },
                [&](const tensor_list& now) { return run_body(tensors, self.bodies[1], now); },
                {.max_trips = tensors.g.training() ? in_training : trips});
        };
        return completed(state.emit(in_, {code, apply, initial, {}, {std::move(condition), std::move(trip)}}));
    }

    importer& in_;
    test_function test_;
    step_function step_;
    std::vector<values> history_;
    std::vector<std::size_t> changes_;
    bool counted_ = true; ///< Constants alone decide when it ends.
    bool bounded_ = false;
    bool per_sample_ = false;
};

inline values loop(const values& initial, loop_reader::test_function test, loop_reader::step_function step) {
    require(!initial.empty() && std::ranges::all_of(initial, &value::operator bool), "its state is missing");
    return loop_reader(initial, std::move(test), std::move(step)).read();
}

} // namespace ingrain::detail::importing
