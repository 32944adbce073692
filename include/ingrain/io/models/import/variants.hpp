/// A variant is a model at other extents of its dynamic axes. The file is read again at those, so all that follows from
/// the shapes is folded anew, and each constant of that reading is then traced to the model's own parameters.
#pragma once

#include <ingrain/io/models/import/adapter_calls.hpp>
#include <ingrain/io/models/import/own_parameters.hpp>
#include <ingrain/io/models/import/rounding_calls.hpp>

namespace ingrain::detail::importing {

/// Puts the parameters that the graph has from `first` on into the order of these names.
inline void sort_parameters(program& p, int first, const std::vector<std::string>& order) {
    std::vector<parameter_record> sorted;
    for (const std::string& label : order) sorted.push_back(p.parameters[p.names[p.intern(label)].parameter]);
    for (int index = first; const parameter_record& each : sorted) {
        p.parameters[index] = each;
        p.names[each.name].parameter = p.tensors[each.tensor].parameter = index++;
    }
}

class variant_builder {
public:
    variant_builder(const own_parameters& own, const import_options& options, std::span<const shape> inputs)
        : own_(own), in_(options, {.own = &own.model, .inputs = inputs}) {
        const status intact = own.model.files.unchanged();
        require(intact.ok(), intact.message());
        own.model.read_again(in_);
        if (!model_.lacking.empty()) unsupported(model_.lacking.begin()->first);
        require_same_outputs();
        require(model_.grids.size() == own.model.grids.size(), "it quantises other tensors than with its own shapes");
        own.require_none_in(in_.folded);
        model_.main.calls = std::move(in_.scope.calls);
        remove_unused_calls(model_.main, uses_);
        find_sources();
        adopt_layer_calls(model_.main);
        use_counts left;
        remove_unused_calls(model_.main, left);
        if (!own.model.adapters.empty()) add_adapters();
    }

    void build(graph& g) const {
        program& tables = internals::tables(g);
        const int first = tables.parameters.size();
        for (const parameter* const own : own_.model.used_parameters())
            if (!made_by_layers_.contains(own)) g.parameter(own->name, own->shape, own->start, own->kind);

        bindings known{g, model_.records}, own_known = rounded_weights(g);
        for (std::size_t index = 0; const tensor input : model_.declare_inputs(g))
            known.tensors[model_.main.arguments[index++]] = input;
        const auto supply = [&](variable used) {
            const auto found = sources_.find(used);
            if (found == sources_.end() || known.tensors.contains(used)) return;
            const auto& [own, take, compute] = found->second;
            if (made_by_layers_.contains(own)) return;
            const tensor whole = own == nullptr ? compute(g) : as_used(own_known, *own);
            known.tensors[used] = take ? take(whole) : whole;
        };
        for (const call& each : model_.main.calls) {
            for_each_use(each, supply);
            const auto mark = in_.roundings.find(each.results.front());
            if (mark == in_.roundings.end())
                known.run(each);
            else
                known.tensors[mark->first] = rounded(own_known, known[mark->second.input], mark->second);
        }
        std::vector<tensor> results;
        for (const variable result : model_.main.results) {
            supply(result);
            results.push_back(known[result]);
        }
        for (const auto& [output, content, axis] : own_.model.stated_contents)
            results[output] = holding(results[output], content, axis);
        own_.model.freeze(g);
        model_.declare_outputs(g, results);
        if (!tables.failed()) sort_parameters(tables, first, own_.order);
    }

private:
    /// The parameters that no layer makes, and the weights that are rounded, under the model's own variables.
    bindings rounded_weights(graph& g) const {
        bindings known{g, own_.model.records};
        for (const parameter* const own : own_.model.used_parameters())
            if (!made_by_layers_.contains(own)) known.tensors[own->id] = g.find_parameter(own->name);
        for (const auto& [weight, calls] : own_.model.weight_roundings)
            for (const call& each : calls) known.run(each);
        return known;
    }

    tensor as_used(const bindings& own_known, const parameter& own) const {
        const auto found = own_.model.weight_roundings.find(own.id);
        return own_known[found == own_.model.weight_roundings.end() ? own.id : found->second.back().results.front()];
    }

    /// Any variable that is no parameter can stand for x.
    tensor rounded(bindings& own_known, tensor x, const rounding_mark& mark) const {
        const variable stand_in = own_.model.main.arguments.front();
        const call made = rounding_maker::rounding_call(own_.model, {stand_in, mark.grid, mark.ties_away});
        own_known.tensors[stand_in] = x;
        return made.apply(own_known, made)[0];
    }

    void require_same_outputs() const {
        for (std::size_t index = 0; const model_port& own : own_.model.outputs) {
            const model_port& now = model_.outputs[index++];
            require(now.shape.rank == own.shape.rank && now.shape.batched == own.shape.batched &&
                        now.activation == own.activation,
                    "its output ", in_quotes(own.name), " would be ", now.shape, ", and of another kind than ",
                    own.shape);
        }
    }

    void find_sources() {
        std::set<const parameter*> taken;
        for (const parameter& wanted : model_.parameters) {
            if (!uses_.contains(wanted.id)) continue;
            const parameter* const own = (sources_[wanted.id] = own_.find(in_, wanted, taken)).own;
            taken.insert(own);
            readers_[own] += uses_[wanted.id];
        }
    }

    const parameter* own_behind(variable which) const {
        return sources_.contains(which) ? sources_.at(which).own : nullptr;
    }

    /// Whether these are all that one of the model's own layers makes, and nothing else reads them.
    bool are_own_layer(const variables& makes) {
        std::vector<const parameter*> found;
        for (const variable each : makes) {
            if (!sources_.contains(each) || sources_[each].take || readers_[sources_[each].own] != 1) return false;
            found.push_back(sources_[each].own);
        }
        return std::ranges::equal(found, own_.layer_from(found.front()));
    }

    /// Any other layer is written out on its parameters, which serves for all but a recurrent one and a batch norm.
    void adopt_layer_calls(body& part) {
        for (call& each : part.calls) {
            for (body& inner : each.bodies) adopt_layer_calls(inner);
            const auto found = in_.layer_calls.find(each.results.front());
            const bool has_layer = found != in_.layer_calls.end();
            if (has_layer && are_own_layer(found->second.makes)) {
                found->second.results = each.results;
                each = std::move(found->second);
            } else if (has_layer && found->second.function() == "batch_norm") {
                const parameter* const own = own_behind(found->second.makes.front());
                require(!in_.options.update_statistics || own == nullptr || !own->made_by_layer,
                        "its batch norms are not those of its own shapes");
            }
            if (each.makes.empty()) continue;
            require(are_own_layer(each.makes), "its ", each.function(), " layers are not those of its own shapes");
            each.label = stem_of(sources_[each.makes.front()].own->name);
            for (const variable own : each.makes) made_by_layers_.insert(sources_[own].own);
        }
    }

    void add_adapters() {
        const matrix_uses uses(model_);
        const auto operand = [this](int index) {
            const parameter& own = own_.model.parameters[at(index)];
            const variable made = in_.add_variable({{own.shape}});
            sources_[made] = {&own};
            return made;
        };
        std::map<variable, adapter_operands> adapted;
        for (const adapter& each : own_.model.adapters) {
            const parameter& weight = own_.model.parameters[at(each.weight)];
            if (own_.model.weight_roundings.contains(weight.id)) continue;
            const adapter_operands operands{operand(each.down), operand(each.up), operand(each.scale)};
            for (const parameter& wanted : model_.parameters) {
                if (own_behind(wanted.id) != &weight) continue;
                const auto is_copy = [&](const repetitions& other) {
                    return other.originals == weight.origins && other.copies == wanted.origins;
                };
                const bool whole = wanted.origins == weight.origins || std::ranges::any_of(weight.copies, is_copy);
                require(whole && wanted.shape[-1] == weight.shape[-1] && !uses.has_other_uses(wanted.id), "it uses ",
                        in_quotes(weight.name), ", which has an adapter, otherwise than with its own shapes",
                        own_parameters::remedy);
                adapted[wanted.id] = operands;
            }
        }
        add_adapter_calls(in_, model_.main, uses, adapted);
    }

    const own_parameters& own_;
    importer in_;
    description& model_ = in_.model;
    use_counts uses_;
    std::map<variable, own_parameters::source> sources_;
    std::map<const parameter*, int> readers_;
    std::set<const parameter*> made_by_layers_;
};

/// For a model with dynamic axes that has been read, and whose graph is `built`.
inline void allow_variants(importer& in, const program& built) {
    in.model.build_variant = [own = std::make_shared<const own_parameters>(in, built),
                              options = in.options](graph& g, std::span<const shape> inputs) {
        try {
            variant_builder(*own, options, inputs).build(g);
        } catch (const refusal& problem) {
            g.require(false, problem.cause);
        } catch (const shortfall& problem) {
            g.require(false, "ingrain does not support ", problem.cause);
        } catch (const std::bad_alloc&) {
            g.require(false, "there is too little memory to read the file again");
        }
    };
}

} // namespace ingrain::detail::importing
