/// Gives low-rank adapters to the dense layers that import_options::lora asks for.
#pragma once

#include <ingrain/io/models/import/adapter_calls.hpp>
#include <ingrain/io/models/import/selection.hpp>

namespace ingrain::detail::importing {

/// Runs once the parameters have their names and it is known which of them train.
class adapter_maker {
public:
    explicit adapter_maker(importer& in) : in_(in), model_(in.model), asked_(in.options.lora), uses_(in.model) {
        for (const parameter* const own : model_.used_parameters())
            if (uses_.feeds_layer(own->id)) matrices_.push_back(model_[own->id].parameter);
    }

    void run() {
        const std::set<int> chosen = targets();
        std::int64_t count = 0;
        for (const int index : chosen) count += std::int64_t{rank_} * (units(index) + inputs(index)) + 1;
        require(count <= most_elements && model_.reals.size() + at(count) <= at(most_file_bytes), "--lora-rank ", rank_,
                " would give its adapters ", count, " values, which is too many; choose a lower rank");

        std::map<variable, adapter_operands> adapted;
        for (layer& each : model_.layers)
            for (const int index : std::vector(each.parameters))
                if (chosen.contains(index)) {
                    const adapter_operands made = add_adapter(each, index);
                    // The product goes into a quantised weight before that is rounded, as it will in the file.
                    if (in_.options.rules_version == 1 || !model_.ranges_of(matrix(index)))
                        adapted[matrix(index).id] = made;
                }
        add_adapter_calls(in_, model_.main, uses_, adapted);
    }

private:
    const parameter& matrix(int index) const { return model_.parameters[at(index)]; }
    int units(int index) const { return matrix(index).shape[-2]; }
    int inputs(int index) const { return matrix(index).shape[-1]; }

    static std::string layer_name(const std::string& weight) {
        return weight.ends_with(".weight") ? stem_of(weight) : weight;
    }

    /// By the last parts of the layer's name, as in peft, or by a pattern.
    static bool is_meant(std::string_view target, const parameter& own) {
        const auto ends_in_it = [ending = "." + std::string(target)](const std::string& weight) {
            return layer_name(weight).ends_with(ending);
        };
        return is_named(target, own) || ends_in_it(own.name) || std::ranges::any_of(own.aliases, ends_in_it);
    }

    /// Why no product could be merged into it, or nothing.
    std::string_view obstacle(const parameter& own) const {
        if (uses_.has_other_uses(own.id)) return "it is tied to something else, or the file computes with it first";
        const bool fixed = own.kind != parameter_kind::weight || in_.pinned.touches(own.origins);
        return fixed ? "it is held as a constant" : "";
    }

    bool needs_adapter(const parameter& own) const { return own.frozen && !is_named(in_.options.freeze, own); }

    /// Of many, only the last parts of their names.
    std::string listed_layers() const {
        std::vector<std::string> names, endings;
        for (const int index : matrices_) {
            if (!obstacle(matrix(index)).empty()) continue;
            const std::string ending = leaf_of(names.emplace_back(layer_name(matrix(index).name)));
            if (std::ranges::count(endings, ending) == 0) endings.push_back(ending);
        }
        if (names.empty()) return "none that can take an adapter";
        if (joined(names).size() <= 120) return joined(names);
        if (endings.size() > 10) *endings.erase(endings.begin() + 7, endings.end() - 3) = "...";
        return "layers whose names end in " + joined(endings) + ", as `ingrain inspect` lists";
    }

    std::vector<int> matching(std::string_view target) const {
        std::vector<int> found;
        std::ranges::copy_if(matrices_, std::back_inserter(found),
                             [&](int index) { return is_meant(target, matrix(index)); });
        require(!found.empty(), "--lora-targets ", in_quotes(target), " matches no dense layer; it has ",
                listed_layers());
        for (const int index : found)
            require(obstacle(matrix(index)).empty(), "--lora-targets ", in_quotes(target), " takes in ",
                    in_quotes(matrix(index).name), ", into which no adapter can be merged: ", obstacle(matrix(index)));
        std::erase_if(found, [this](int index) { return !needs_adapter(matrix(index)); });
        require(!found.empty(), "--lora-targets ", in_quotes(target),
                " would do nothing, since what it matches trains whole or is named by --freeze");
        return found;
    }

    std::set<int> targets() const {
        std::set<int> chosen;
        for (std::string_view rest = asked_.targets; !rest.empty();)
            if (const std::string_view target = take_pattern(rest); !target.empty())
                for (const int index : matching(target)) chosen.insert(index);
        if (!chosen.empty()) return chosen;
        for (const int index : matrices_)
            if (obstacle(matrix(index)).empty() && needs_adapter(matrix(index))) chosen.insert(index);
        require(!chosen.empty(), "LoRA would do nothing, since it has no dense layer whose weight is its own and ",
                "neither trains whole nor is named by --freeze; leave out the --lora flags");
        return chosen;
    }

    /// It has no place in the file, so its values follow those that do.
    int add_parameter(layer& owner, int base, std::string_view suffix, const shape& extents, const initializer& start) {
        const int index = static_cast<int>(model_.parameters.size());
        std::vector<float> numbers =
            start.rule == initializer::kind::fan_in
                ? fresh_values(extents.size(), inputs(base), random_stream(0).split(model_.adapters.size()))
                : std::vector(at(extents.size()), static_cast<float>(start.a));
        parameter made{{layer_name(matrix(base).name) + "." + std::string(suffix), extents,
                        extents.rank == 0 ? parameter_kind::constant : parameter_kind::weight},
                       in_.add_variable({{extents}, {}, index, true}),
                       places::consecutive(model_.reals.size(), numbers.size()),
                       matrix(base).layer,
                       "adapter",
                       std::string(suffix),
                       matrix(base).operators};
        made.frozen = made.kind == parameter_kind::constant;
        made.of_adapter = true;
        made.start = start;
        model_.reals.add(real_block::of(std::move(numbers)));
        model_.parameters.push_back(std::move(made));
        owner.parameters.push_back(index);
        return index;
    }

    /// With the names and the first values that ingrain::dense gives them.
    adapter_operands add_adapter(layer& owner, int base) {
        const auto scale = static_cast<float>(asked_.alpha.value_or(lora_settings::default_alpha) / rank_);
        require(std::isnormal(scale), "--lora-alpha over --lora-rank is beyond the range of a float");
        const adapter made{
            base, add_parameter(owner, base, "lora_A.weight", {rank_, inputs(base)}, init::fan_in(inputs(base))),
            add_parameter(owner, base, "lora_B.weight", {units(base), rank_}, init::zeros),
            add_parameter(owner, base, "lora_scale", {}, init::constant(scale))};
        model_.adapters.push_back(made);
        return {matrix(made.down).id, matrix(made.up).id, matrix(made.scale).id};
    }

    importer& in_;
    description& model_;
    const lora_settings& asked_;
    const int rank_ = asked_.rank.value_or(lora_settings::default_rank);
    const matrix_uses uses_;
    std::vector<int> matrices_; ///< The parameters that dense layers multiply by, in order of use.
};

} // namespace ingrain::detail::importing
