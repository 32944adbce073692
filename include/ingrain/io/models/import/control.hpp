/// Branches, and what loops share with them. One that constants decide is resolved here. One that each sample decides
/// for itself computes both ways and chooses with `where`.
#pragma once

#include <ingrain/io/models/import/reductions.hpp>

namespace ingrain::detail::importing {

/// Does work that is computed for all samples, but only counts for those where `condition` holds.
template <std::invocable Work> auto only_where(const value& condition, const Work& work) {
    importer& in = condition.in();
    const std::shared_ptr<void> leave(nullptr, [&in, outer = in.taken](void*) { in.taken = outer; });
    if (condition.batched) in.taken = in.taken ? binary("logical_and", in.taken, condition) : condition;
    return work();
}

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
    values yes = first.run([&] { return only_where(condition, then); });
    const values no = second.run([&] { return only_where(elementwise("logical_not", {condition}), otherwise); });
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

} // namespace ingrain::detail::importing
