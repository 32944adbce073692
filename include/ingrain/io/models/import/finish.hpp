/// Turns the calls that a front end left into the model: drops those that no output needs, lets each layer make the
/// parameters that it alone uses, names everything, and decides what trains.
#pragma once

#include <ingrain/io/models/import/adapters.hpp>
#include <ingrain/io/models/import/ending.hpp>
#include <ingrain/io/models/import/names.hpp>
#include <ingrain/io/models/import/parameters.hpp>
#include <ingrain/io/models/import/rounding_calls.hpp>
#include <ingrain/io/models/import/selection.hpp>
#include <ingrain/io/models/import/ties.hpp>
#include <ingrain/io/models/import/whole_tables.hpp>

namespace ingrain::detail::importing {

class finisher {
public:
    explicit finisher(importer& in) : in_(in), model_(in.model) {}

    /// Without `ties`, a head that repeats another layer's weight stays a layer of its own.
    void run(bool ties) {
        model_.main.calls = std::move(in_.scope.calls);
        prune();
        for (parameter& own : model_.parameters) {
            const stored_tensor* const whole = model_.stored_at(own.origins.front());
            own.fresh = whole != nullptr && whole->fresh;
        }
        hand_out_repetitions(in_);
        if (model_.varying_input() != nullptr) {
            keep_tables_whole(in_, in_order_of_use());
            prune();
        }
        if (in_.options.rules_version > 1) {
            hold_constants(in_);
            if (ties) tie_finder(in_).run(in_order_of_use());
            prune();
            take_names_from_file(model_, in_order_of_use());
        }
        adopt_layer_calls(model_.main);
        prune();
        list_layers();
        layer_namer(model_, in_.options.rules_version).run();
        model_.ending = ending_finder(model_).run();
        selector(in_).run();
        // What trains is known only once a new head is in place.
        if (in_.options.classes == 0 || in_.plan.has_new_head()) {
            if (in_.options.lora) adapter_maker(in_).run();
            rounding_maker(in_).run();
        }
        declare_parameters();
        label_calls(model_.main);
    }

private:
    static constexpr std::string_view usual_suffixes[] = {"weight", "bias", "running_mean", "running_var"};

    parameter* parameter_of(variable which) {
        return model_[which].parameter < 0 ? nullptr : &model_.parameters[at(model_[which].parameter)];
    }

    std::vector<parameter*> in_order_of_use() {
        std::vector<parameter*> all;
        std::set<variable> seen;
        const auto meet = [&](variable which) {
            if (parameter_of(which) != nullptr && seen.insert(which).second) all.push_back(parameter_of(which));
        };
        for (const call& each : model_.main.calls) for_each_use(each, meet);
        std::ranges::for_each(model_.main.results, meet);
        return all;
    }

    void prune() {
        uses_.clear();
        remove_unused_calls(model_.main, uses_);
    }

    bool is_exclusive(const variables& parameters) {
        return std::ranges::all_of(parameters, [this](variable own) { return parameter_of(own) && uses_[own] == 1; });
    }

    /// Whether a layer that made these would give them the names that they have in the file, and take no held constant
    /// for its bias.
    bool suit_one_layer(const variables& parameters) {
        std::set<std::string> stems;
        for (std::size_t index = 0; const variable own : parameters) {
            const std::string& label = parameter_of(own)->name;
            const std::string_view suffix = usual_suffixes[index++];
            if (parameter_of(own)->held && parameter_of(own)->family == "shift") return false;
            if (label.empty()) continue;
            if (leaf_of(label) != suffix) return false;
            stems.insert(stem_of(label));
        }
        return stems.size() <= 1 && !stems.contains("");
    }

    /// A layer that makes its parameters would leave no place to round them.
    bool is_rounded(const variables& parameters) {
        return in_.options.rules_version > 1 &&
               std::ranges::any_of(parameters, [this](variable own) { return model_.is_narrow(*parameter_of(own)); });
    }

    void adopt_layer_calls(body& part) {
        for (call& each : part.calls) {
            for (body& inner : each.bodies) adopt_layer_calls(inner);
            if (!is_exclusive(each.makes)) in_.lacks("a recurrent layer whose weights are shared or computed");
            const auto found = in_.layer_calls.find(each.results.front());
            if (found == in_.layer_calls.end() || !is_exclusive(found->second.makes)) continue;
            // Only the layer itself can update statistics.
            if (found->second.function() != "batch_norm" &&
                (!suit_one_layer(found->second.makes) || is_rounded(found->second.makes)))
                continue;
            found->second.results = each.results;
            each = std::move(found->second);
        }
    }

    /// A layer that makes its parameters gives them its own suffixes, whatever they were first taken for.
    void claim_layers(const call& each) {
        for (std::size_t index = 0; const variable own : each.makes) {
            parameter_of(own)->layer = model_[each.makes.front()].parameter;
            if (each.members.empty()) parameter_of(own)->suffix = usual_suffixes[index++];
            parameter_of(own)->made_by_layer = true;
        }
        for (const body& part : each.bodies)
            for (const call& inner : part.calls) claim_layers(inner);
    }

    void list_layers() {
        for (const call& each : model_.main.calls) claim_layers(each);
        std::map<int, std::size_t> layer_of;
        for (const parameter* const own : in_order_of_use()) {
            const auto [entry, fresh] = layer_of.emplace(own->layer, model_.layers.size());
            if (fresh) model_.layers.push_back({{}, own->family, {}});
            model_.layers[entry->second].parameters.push_back(model_[own->id].parameter);
        }
    }

    /// Makes each parameter that no layer makes, just before the first call that needs it.
    void declare_parameters() {
        std::vector<call> calls;
        std::set<variable> seen;
        const auto meet = [&](variable which) {
            const parameter* const own = parameter_of(which);
            if (own != nullptr && !own->made_by_layer && seen.insert(which).second) calls.push_back(declaration(*own));
        };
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
        return {"g.parameter(@, " + spell(own.shape) + ", " + spell(own.start) + std::string(kind) + ")",
                [extents = own.shape, start = own.start, sort = own.kind](bindings& known, const call& self)
                    -> tensor_list { return known.g.parameter(self.label, extents, start, sort); },
                {},
                {own.id}};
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

    importer& in_;
    description& model_;
    use_counts uses_;
};

/// The stored tensors of the last dense layer or 1x1 convolution, and of any norm after it. Call it once the model is
/// finished.
inline head_tensors find_head(const importer& in) {
    const description& model = in.model;
    const bool convolution = model.ending.convolution && !model.ending.outputs.empty();
    const auto last = std::find_if(model.layers.rbegin(), model.layers.rend(), [convolution](const layer& each) {
        return each.family == (convolution ? "conv" : "dense");
    });
    require(last != model.layers.rend(), "it has no dense layer to give new classes; --head add gives it one");
    const parameter& first = model.parameters[at(last->parameters.front())];
    bool reached = false;
    for (auto each = model.main.calls.rbegin(); each != model.main.calls.rend() && !reached; ++each) {
        for_each_use(*each, [&](variable used) { reached = reached || used == first.id; });
        require(reached || each->function() != (convolution ? "conv2d" : "dense"),
                "it cannot get new classes, since the weight of its last dense layer is shared or computed");
    }
    const shape weight = first.shape;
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
        int axis = own.shape.rank == 4 ? 0 : static_cast<int>(extents.size()) - 1;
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
            head.fills[which] = own.suffix == "bias" || own.suffix == "running_mean" ? 0 : 1;
        }
    }
    return head;
}

} // namespace ingrain::detail::importing
