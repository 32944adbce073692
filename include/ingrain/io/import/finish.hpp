/// Turns the calls that a front end left into the model: drops those that no output needs, lets each layer make the
/// parameters that it alone uses, names everything, and decides what trains.
#pragma once

#include <ingrain/io/import/parameters.hpp>

#include <set>

namespace ingrain::detail::importing {

/// Calls visit(variable) for each use in a call and its bodies.
template <std::invocable<variable> Visit> void for_each_use(const call& each, const Visit& visit) {
    for (const variable input : each.inputs) visit(input);
    for (const variable own : each.makes) visit(own);
    for (const body& part : each.bodies) {
        for (const call& inner : part.calls) for_each_use(inner, visit);
        for (const variable result : part.results) visit(result);
    }
}

class finisher {
public:
    explicit finisher(importer& in) : in_(in), model_(in.model) {}

    void run() {
        model_.main.calls = std::move(in_.scope.calls);
        prune(model_.main);
        adopt_layer_calls(model_.main);
        uses_.clear();
        prune(model_.main);
        declare_parameters();
        name_layers();
        label_calls(model_.main);
        choose_what_trains();
    }

private:
    parameter* parameter_of(variable which) {
        return model_[which].parameter < 0 ? nullptr : &model_.parameters[at(model_[which].parameter)];
    }

    /// Counts the uses of each variable, from the results backwards, and removes the calls that have none.
    void prune(body& part) {
        for (const variable result : part.results) ++uses_[result];
        std::vector<call> kept;
        for (; !part.calls.empty(); part.calls.pop_back()) {
            call& each = part.calls.back();
            if (std::ranges::none_of(each.results, [this](variable result) { return uses_.contains(result); }))
                continue;
            for (const variables* used : {&each.inputs, &each.makes})
                for (const variable input : *used) ++uses_[input];
            for (body& inner : each.bodies) prune(inner);
            kept.push_back(std::move(each));
        }
        part.calls.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
    }

    bool is_exclusive(const variables& parameters) {
        return std::ranges::all_of(parameters, [this](variable own) { return parameter_of(own) && uses_[own] == 1; });
    }

    void adopt_layer_calls(body& part) {
        for (call& each : part.calls) {
            for (body& inner : each.bodies) adopt_layer_calls(inner);
            if (!is_exclusive(each.makes)) in_.lacks("a recurrent layer whose weights are shared or computed");
            const auto found = in_.layer_calls.find(each.results.front());
            if (found == in_.layer_calls.end() || !is_exclusive(found->second.makes)) continue;
            found->second.results = each.results;
            each = std::move(found->second);
        }
    }

    /// A layer that makes its parameters gives them its own suffixes, whatever they were first taken for.
    void claim_layers(const call& each) {
        constexpr std::string_view usual[] = {"weight", "bias", "running_mean", "running_var"};
        for (std::size_t index = 0; const variable own : each.makes) {
            parameter_of(own)->layer = model_[each.makes.front()].parameter;
            if (each.members.empty()) parameter_of(own)->suffix = usual[index++];
            parameter_of(own)->made_by_layer = true;
        }
        for (const body& part : each.bodies)
            for (const call& inner : part.calls) claim_layers(inner);
    }

    /// Lists the layers, and makes each other parameter just before the first call that needs it.
    void declare_parameters() {
        std::vector<call> calls;
        std::map<int, std::size_t> layer_of;
        std::set<variable> seen;
        const auto meet = [&](variable which) {
            const parameter* const own = parameter_of(which);
            if (own == nullptr || !seen.insert(which).second) return;
            const auto [entry, fresh] = layer_of.emplace(own->layer, model_.layers.size());
            if (fresh) model_.layers.push_back({{}, own->family, {}});
            model_.layers[entry->second].parameters.push_back(model_[which].parameter);
            if (!own->made_by_layer) calls.push_back(declaration(*own));
        };
        for (const call& each : model_.main.calls) claim_layers(each);
        for (call& each : model_.main.calls) {
            for_each_use(each, meet);
            calls.push_back(std::move(each));
        }
        std::ranges::for_each(model_.main.results, meet);
        model_.main.calls = std::move(calls);
    }

    static call declaration(const parameter& own) {
        const std::string_view kind = own.kind == parameter_kind::weight      ? ""
                                      : own.kind == parameter_kind::statistic ? ", ig::parameter_kind::statistic"
                                                                              : ", ig::parameter_kind::constant";
        return {"g.parameter(@, " + spell(own.shape) + ", ig::init::zeros" + std::string(kind) + ")",
                [extents = own.shape, sort = own.kind](bindings& known, const call& self) -> tensor_list {
                    return known.g.parameter(self.label, extents, init::zeros, sort);
                },
                {},
                {own.id}};
    }

    /// The stem of a name such as PyTorch's "layer1.0.conv.weight", or nothing.
    std::string stem_in_file(const parameter& own) const {
        if (in_.claims[own.origins.front()] < 0) return {};
        const std::string& whole = model_.stored_at(own.origins.front())->name;
        const auto plain = [](unsigned char letter) {
            return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
        };
        constexpr std::string_view ending = ".weight";
        if (!whole.ends_with(ending) || whole.size() > most_name_bytes || !std::ranges::all_of(whole, plain)) return {};
        return whole.substr(0, whole.size() - ending.size());
    }

    void name_layers() {
        std::set<std::string> taken{""};
        for (layer& each : model_.layers)
            if (std::string stem = stem_in_file(model_.parameters[at(each.parameters.front())]);
                taken.insert(stem).second)
                each.label = std::move(stem);
        std::map<std::string_view, int> counts;
        for (layer& each : model_.layers) {
            while (each.label.empty())
                if (std::string label = std::string(each.family) + spell(++counts[each.family]);
                    taken.insert(label).second)
                    each.label = std::move(label);
            std::map<std::string_view, int> suffixes;
            std::ranges::sort(each.parameters, {}, [this](int index) {
                return std::pair{!model_.parameters[at(index)].made_by_layer, index};
            });
            for (const int index : each.parameters) {
                parameter& own = model_.parameters[at(index)];
                const int earlier = suffixes[own.suffix]++;
                own.name = each.label + "." + std::string(own.suffix) + (earlier > 0 ? spell(earlier + 1) : "");
            }
        }
    }

    void label_calls(body& part) {
        for (call& each : part.calls) {
            for (body& inner : each.bodies) label_calls(inner);
            if (const parameter* const declared = parameter_of(each.results.front())) each.label = declared->name;
            if (each.makes.empty()) continue;
            const std::string& first = parameter_of(each.makes.front())->name;
            each.label = first.substr(0, first.rfind('.'));
        }
    }

    bool is_pinned(const places& origins) const {
        const char* const pinned = in_.pinned.data();
        for (const std::uint32_t *origin = origins.data(), *const end = origin + origins.size(); origin != end;
             ++origin)
            if (pinned[*origin] != 0) return true;
        return false;
    }

    bool is_chosen(int operation) const {
        const import_options& chosen = in_.options;
        return (chosen.train_last_operators < 0 || operation >= model_.operators - chosen.train_last_operators) &&
               (!chosen.train_operators || std::ranges::count(*chosen.train_operators, operation) > 0);
    }

    void choose_what_trains() {
        int left = in_.options.train_last < 0 ? std::numeric_limits<int>::max() : in_.options.train_last;
        for (std::size_t position = model_.layers.size(); position-- > 0;) {
            bool has_weights = false;
            for (const int index : model_.layers[position].parameters) {
                parameter& own = model_.parameters[at(index)];
                const bool free = own.kind != parameter_kind::constant && !is_pinned(own.origins);
                has_weights = has_weights || free;
                own.fresh = in_.claims[own.origins.front()] >= 0 && model_.stored_at(own.origins.front())->resized;
                own.frozen = !free || left <= 0 ||
                             std::ranges::none_of(own.operators, [this](int user) { return is_chosen(user); });
            }
            left -= has_weights ? 1 : 0;
        }
    }

    importer& in_;
    description& model_;
    std::map<variable, int> uses_;
};

/// The stored tensors of the last dense layer, and of any norm after it. Call it once the model is finished.
inline head_tensors find_head(const importer& in) {
    const description& model = in.model;
    const auto last = std::find_if(model.layers.rbegin(), model.layers.rend(),
                                   [](const layer& each) { return each.family == "dense"; });
    require(last != model.layers.rend(), "it has no dense layer to give new classes");
    const shape weight = model.parameters[at(last->parameters.front())].shape;
    head_tensors head{{}, weight[1]};
    for (const int index : last->parameters) {
        const parameter& own = model.parameters[at(index)];
        const auto only = [&own](bool holds) {
            require(holds, "it cannot get new classes, since ", in_quotes(own.name), " is shared or computed");
        };
        only(in.claims[own.origins.front()] == index && own.operators.size() == 1);
        const std::size_t which = at(model.stored_at(own.origins.front()) - model.stored.data());
        const dims& extents = model.stored[which].shape;
        only(count_of(extents) == own.shape.size());
        const std::int64_t step = weight[0] == 1 ? 0 : own.origins[at(own.shape.size(1))] - own.origins.front();
        int axis = static_cast<int>(extents.size()) - 1;
        while (axis >= 0 && (extents[at(axis)] != weight[0] || (step != 0 && product_from(extents, axis + 1) != step)))
            --axis;
        only(axis >= 0);
        head.axes[static_cast<int>(which)] = axis;
    }
    for (const layer& later : std::span(last.base(), model.layers.end())) {
        for (const int index : later.parameters) {
            const parameter& own = model.parameters[at(index)];
            if (in.claims[own.origins.front()] != index || own.family == "prelu") continue;
            const auto which = static_cast<int>(model.stored_at(own.origins.front()) - model.stored.data());
            if (model.stored[at(which)].shape != dims{weight[0]}) continue;
            head.axes[which] = 0;
            head.fills[which] = own.suffix == "weight" || own.suffix == "running_var" ? 1 : 0;
        }
    }
    return head;
}

} // namespace ingrain::detail::importing
