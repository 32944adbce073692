/// Branches and loops. One that constants decide is resolved here. One that each sample decides for itself computes
/// both ways and chooses with `where`.
#pragma once

#include <ingrain/io/import/reductions.hpp>

namespace ingrain::detail::importing {

/// Calls that are kept apart from those around them.
class side_scope {
public:
    explicit side_scope(importer& in) : in_(in), own_{{}, in.scope.made} { in.spend(16 * std::ssize(own_.made)); }

    /// What `work` calls goes here.
    template <std::invocable Work> auto run(const Work& work) {
        const entered guard(*this);
        require(in_.depth <= most_nesting, "its branches and loops are nested over ", most_nesting, " deep");
        return work();
    }

    std::vector<call> take() { return std::move(own_.calls); }
    /// Makes the calls part of the body around them after all.
    void merge() { std::ranges::move(own_.calls, std::back_inserter(in_.scope.calls)); }

private:
    struct entered {
        explicit entered(side_scope& of) : scope(of) { turn(1); }
        entered(const entered&) = delete;
        entered& operator=(const entered&) = delete;
        ~entered() { turn(-1); }
        void turn(int way) const {
            std::swap(scope.in_.scope, scope.own_);
            scope.in_.depth += way;
        }
        side_scope& scope;
    };

    importer& in_;
    importer::open_body own_;
};

inline bool all_known(const values& list) { return std::ranges::all_of(list, &value::is_known); }

inline bool same_value(const value& a, const value& b) {
    return a.shape == b.shape && a.origins == b.origins && a.source == b.source && a.order == b.order;
}

/// How tensors cross the border of a body: each in one form, whichever of several values it is.
class crossing {
public:
    void add(const values& alternatives) {
        const value& first = alternatives.front();
        for (const value& other : alternatives)
            if (other.shape != first.shape || other.element != first.element)
                unsupported("a result that is ", first.element, " ", first.shape, " or ", other.element, " ",
                            other.shape);
        if (forms_.size() == tensor_list::capacity) unsupported("over ", tensor_list::capacity, " tensors that change");
        forms_.push_back(outline(alternatives, first.shape));
    }

    variables pack(const values& list) const {
        variables packed;
        for (std::size_t index = 0; const value& form : forms_)
            packed.push_back(frame(form).whole_operand(list[index++], sample_shape(form)));
        return packed;
    }

    /// New values, whose variables go to `made`.
    values unpack(variables& made) const {
        values list;
        for (const value& form : forms_) {
            const frame axes(form);
            const shape held = shape_from(axes.extents(sample_shape(form)), form.batched).for_samples(1);
            made.push_back(form.in().add_variable({{held, form.element}, {}, -1, true}));
            list.push_back(axes.result(made.back(), sample_shape(form)));
        }
        return list;
    }

    /// Adds a call that returns such a list.
    values emit(importer& in, call made) const {
        values results = unpack(made.results);
        for (int index = 0; index < std::ssize(results); ++index) made.members.push_back("[" + spell(index) + "]");
        in.add_call(std::move(made));
        return results;
    }

private:
    values forms_;
};

inline tensor_list run_body(bindings& known, const body& part, const tensor_list& arguments = {}) {
    tensor_list results;
    for (const tensor result : known.run(part, {arguments.begin(), arguments.end()})) results.add(result);
    return results;
}

inline value as_scalar(const value& condition) {
    require(condition.size() == 1, "its condition is ", condition.shape, "; expected one value");
    return reshape(condition, {});
}

inline values branch(const value& decider, const std::function<values()>& then,
                     const std::function<values()>& otherwise) {
    importer& in = decider.in();
    const value condition = as_scalar(decider);
    side_scope first(in), second(in);
    if (condition.is_constant()) {
        values results = first.run(condition.number() != 0 ? then : otherwise);
        first.merge();
        return results;
    }
    values yes = first.run(then);
    const values no = second.run(otherwise);
    require(yes.size() == no.size(), "its branches have ", yes.size(), " and ", no.size(), " results");
    if (!all_known(yes) || !all_known(no) || yes.empty()) return in.unknown(yes.size());
    if (condition.batched) {
        first.merge();
        second.merge();
        for (std::size_t index = 0; index < yes.size(); ++index) {
            if (yes[index].shape != no[index].shape) unsupported("branches whose results differ in shape");
            yes[index] = elementwise("where", {condition, yes[index], no[index]});
        }
        return yes;
    }
    crossing results;
    for (std::size_t index = 0; index < yes.size(); ++index) results.add({yes[index], no[index]});
    const auto finished = [&results](side_scope& scope, const values& list) {
        const variables packed = scope.run([&] { return results.pack(list); });
        return body{{}, scope.take(), packed};
    };
    return results.emit(in, {"ig::if_else($0, %0, %1)",
                             [](bindings& known, const call& self) {
                                 return if_else(
                                     known[self.inputs[0]], [&] { return run_body(known, self.bodies[0]); },
                                     [&] { return run_body(known, self.bodies[1]); });
                             },
                             {condition.source},
                             {},
                             {finished(first, yes), finished(second, no)}});
}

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
            const int trips = static_cast<int>(history_.size()) - 1;
            require(trips <= most_trips, "it makes over ", most_trips, " trips");
            counting_on = counted_ || ((counts || trips <= std::ssize(next)) && trips <= in_.options.max_trips);
        }
        return true;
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
            values after = step_(before);
            if (!all_known(after)) return false;
            if (per_sample_) {
                const value verdict = as_scalar(test_(before));
                for (const std::size_t index : changes_)
                    after[index] = elementwise("where", {verdict, after[index], before[index]});
            }
            trip.results = state.pack(changing(after));
            return true;
        });
        if (!known) return in_.unknown(history_.front().size());
        condition.calls = testing.take();
        trip.calls = stepping.take();
        const int trips = bounded_ ? static_cast<int>(history_.size()) - 1 : in_.options.max_trips;
        const variables initial = state.pack(changing(history_.front()));
        const std::string code = "ig::while_loop(ig::tensor_list{" + placeholders(initial.size()) +
                                 "}, %0, %1, {.max_trips = " + spell(trips) + "})";
        const auto apply = [trips](bindings& tensors, const call& self) {
            return while_loop(
                tensors[self.inputs], [&](const tensor_list& now) { return run_body(tensors, self.bodies[0], now)[0]; },
                [&](const tensor_list& now) { return run_body(tensors, self.bodies[1], now); }, {.max_trips = trips});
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
