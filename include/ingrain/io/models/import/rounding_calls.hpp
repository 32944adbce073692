/// Makes a quantised file's training aware of that: weights that train are rounded as they will be written, and each
/// marked rounding becomes a call. A range follows the training if a weight that trains comes before it.
#pragma once

#include <ingrain/io/models/import/call_edits.hpp>
#include <ingrain/io/models/import/parameters.hpp>

namespace ingrain::detail::importing {

/// Runs once the parameters have their names and it is known which of them train.
class rounding_maker {
public:
    explicit rounding_maker(importer& in) : in_(in), model_(in.model) {}

    void run() {
        const std::map<int, int> following = following_grids();
        for (std::size_t owner = 0; owner < model_.layers.size(); ++owner)
            for (const int index : std::vector(model_.layers[owner].parameters)) round_weight(owner, index);
        for (const auto& [which, owner] : following) add_activation_range(which, owner);
        for (call& each : model_.main.calls) {
            const auto mark = in_.roundings.find(each.results.front());
            if (mark == in_.roundings.end()) continue;
            each = rounding_call(model_, mark->second);
            each.results = {mark->first};
        }
    }

    static call rounding_call(const description& model, const rounding_mark& mark) {
        const activation_grid& own = model.grids[at(mark.grid)];
        if (own.range < 0)
            return INGRAIN_CALL(fake_quantize, mark.input, static_cast<double>(own.scales.front()),
                                narrow(own.zeros.front()),
                                quantize_options{own.lowest, own.highest, own.tied == activation_grid::tie::output,
                                                 mark.ties_away ? std::optional(0) : std::nullopt});
        const auto id = [&model](int index) { return model.parameters[at(index)].id; };
        range_options options = own.options();
        if (mark.ties_away) options.ties_away_from = options.lowest - own.lowest;
        return INGRAIN_CALL(fake_quantize_activation, mark.input, id(own.range), id(own.range + 1),
                            id(model.rounding_switch), options);
    }

private:
    /// What a variable is computed from.
    struct ancestry {
        int layer = -1; ///< The last.
        bool trains = false;

        void join(const ancestry& other) { *this = {std::max(layer, other.layer), trains || other.trains}; }
    };

    variable append(std::vector<call>& calls, call made) {
        made.results = {in_.add_variable({in_.infer(made).front(), {}, -1, true})};
        return calls.emplace_back(std::move(made)).results.front();
    }

    const adapter* adapter_of(int index) const {
        const auto found = std::ranges::find(model_.adapters, index, &adapter::weight);
        return found == model_.adapters.end() ? nullptr : &*found;
    }

    bool trains(int index) const {
        const parameter& own = model_.parameters[at(index)];
        return own.kind == parameter_kind::weight && (!own.frozen || adapter_of(index) != nullptr);
    }

    /// With the last layer before each, or -1. What comes before all layers follows if the first of them trains.
    std::map<int, int> following_grids() const {
        if (in_.roundings.empty()) return {};
        std::map<variable, ancestry> known;
        std::optional<bool> first_trains;
        for (int owner = 0; const layer& each : model_.layers) {
            for (const int index : each.parameters) {
                if (model_.parameters[at(index)].kind != parameter_kind::weight) continue;
                known[model_.parameters[at(index)].id] = {owner, trains(index)};
                first_trains = first_trains.value_or(trains(index));
            }
            ++owner;
        }
        std::map<int, ancestry> of_grids;
        for (const call& each : model_.main.calls) {
            ancestry made;
            for_each_use(each, [&](variable used) { made.join(known[used]); });
            for (const variable result : each.results) known[result] = made;
            if (const auto mark = in_.roundings.find(each.results.front()); mark != in_.roundings.end())
                of_grids[mark->second.grid].join(made);
        }
        std::map<int, int> found;
        for (const auto& [which, from] : of_grids)
            if (model_.grids[at(which)].tied == activation_grid::tie::none &&
                (from.layer < 0 ? first_trains.value_or(false) : from.trains))
                found[which] = from.layer;
        return found;
    }

    /// It has no place in the file, so its values follow those that do.
    int add_statistic(std::size_t owner, const std::string& label, const shape& extents, std::vector<float> numbers) {
        const int index = static_cast<int>(model_.parameters.size());
        const parameter& leader = model_.parameters[at(model_.layers[owner].parameters.front())];
        parameter made{{label, extents, parameter_kind::statistic},
                       in_.add_variable({{extents}, {}, index}),
                       places::consecutive(model_.reals.size(), numbers.size()),
                       leader.layer,
                       "range",
                       leaf_of(label),
                       leader.operators};
        made.of_rounding = true;
        model_.reals.add(real_block::of(std::move(numbers)));
        model_.parameters.push_back(std::move(made));
        model_.layers[owner].parameters.push_back(index);
        return index;
    }

    /// Makes `stem_min` and `stem_max`, and returns the first.
    int add_range(std::size_t owner, const std::string& stem, const shape& extents, const grid& own) {
        if (model_.rounding_switch < 0) {
            model_.rounding_switch = add_statistic(owner, std::string(rounding_switch), {}, {1});
            model_.parameters.back().start = init::ones;
        }
        const std::string label = unused_name(stem, [this](const std::string& tried) {
            return std::ranges::any_of(model_.parameters, [low = tried + "_min", high = tried + "_max"](auto& each) {
                return each.name == low || each.name == high;
            });
        });
        in_.spend(std::ssize(model_.parameters));
        std::vector<float> lows, highs;
        for (std::size_t channel = 0; channel < own.scales.size(); ++channel) {
            lows.push_back(own.low(channel));
            highs.push_back(own.high(channel));
        }
        const int first = add_statistic(owner, label + "_min", extents, std::move(lows));
        add_statistic(owner, label + "_max", extents, std::move(highs));
        return first;
    }

    void add_activation_range(int which, int owner) {
        // No ReLU follows a new head, whatever the old one's range was.
        if (activation_grid& own = model_.grids[at(which)];
            own.may_rectify && owner >= 0 && model_.parameters[at(model_.layers[at(owner)].parameters.front())].fresh)
            own.fixed_zero = false;
        const std::string stem = owner < 0 ? "input" : model_.layers[at(owner)].label + ".output";
        model_.grids[at(which)].range = add_range(at(std::max(owner, 0)), stem, {}, model_.grids[at(which)]);
    }

    void round_weight(std::size_t owner, int index) {
        const parameter own = model_.parameters[at(index)];
        const std::optional<shape> ranges = model_.ranges_of(own);
        const bool halves = !own.frozen && model_.is_float16(own);
        if (!trains(index) || own.made_by_layer || in_.options.rules_version == 1 || (!ranges && !halves)) return;

        // The calls that read the weight keep their variable, which becomes the rounded one.
        variable x = model_.parameters[at(index)].id = in_.add_variable(variable_record(model_[own.id]));
        const auto id = [this](int which) { return model_.parameters[at(which)].id; };
        std::vector<call>& calls = model_.weight_roundings[x];
        if (const adapter* const added = adapter_of(index)) {
            const variable product = append(calls, INGRAIN_CALL(matmul, id(added->up), id(added->down)));
            x = append(calls, INGRAIN_CALL(add, x, append(calls, INGRAIN_CALL(mul, product, id(added->scale)))));
        }
        if (ranges) {
            coding& how = model_.stored[at(model_.stored_at(own.origins.front()) - model_.stored.data())].coding;
            how.range = add_range(owner, own.name, *ranges, how.own);
            calls.push_back(INGRAIN_CALL(fake_quantize_weight, x, id(how.range), id(how.range + 1),
                                         id(model_.rounding_switch), how.own.options()));
        } else {
            calls.push_back(INGRAIN_CALL(round_to_float16, x));
        }
        calls.back().results = {own.id};
        compute_parameter(in_, calls);
    }

    importer& in_;
    description& model_;
};

} // namespace ingrain::detail::importing
