/// The parameters of a model at its own shapes, which are those of all its variants, found by their origins.
#pragma once

#include <ingrain/io/models/import/whole_tables.hpp>

namespace ingrain::detail::importing {

class own_parameters {
public:
    /// `in` has read the model, and `built` is its graph.
    own_parameters(const importer& in, const program& built) : model(in.model) {
        for (const parameter_record& each : built.parameters) order.emplace_back(built.name(each.name));
        for (const parameter* const own : model.used_parameters()) {
            by_size_.emplace(own->origins.size(), own);
            holders_.push_back({own, own->origins});
            for (const repetitions& each : own->copies)
                if (each.originals == own->origins) holders_.push_back({own, each.copies});
        }
        for (const bool changes : {false, true})
            for (int number = 1; const holder& each : holders_) {
                const bool free = each.own->kind != parameter_kind::constant && !in.pinned.touches(each.own->origins);
                if (free == changes) holder_at_.set(each.origins, number);
                if (free && changes) changing_.set(each.origins, number);
                ++number;
            }
        note_layers(model.main);
    }
    own_parameters(const own_parameters&) = delete;
    own_parameters& operator=(const own_parameters&) = delete;
    ~own_parameters() = default;

    /// Where a parameter of a variant gets its values: from one of these, or else from a formula.
    struct source {
        const parameter* own = nullptr;
        excerpt take{}; ///< Empty if it is that one itself.
        formula compute{};
    };

    /// Of equal ones, it prefers one that is not in `taken`. Refuses if there is none.
    source find(const importer& in, const parameter& wanted, const std::set<const parameter*>& taken) const {
        const description& variant = in.model;
        const parameter* equal = nullptr;
        const auto [first, last] = by_size_.equal_range(wanted.origins.size());
        for (auto entry = first; entry != last; ++entry)
            if (const parameter& own = *entry->second; is_equal(variant, wanted, own))
                if (equal == nullptr || (taken.contains(equal) && !taken.contains(&own))) equal = &own;
        if (equal != nullptr) return {equal};

        if (const int number = holder_at_[wanted.origins.front()];
            number > 0 && holder_at_.all_are(wanted.origins, number)) {
            const holder& from = holders_[at(number - 1)];
            if (excerpt take =
                    excerpt_at(from.origins.indices_of(wanted.origins), from.own->shape, wanted.shape, formula_or_list))
                return {from.own, std::move(take)};
        }
        if (wanted.kind == parameter_kind::constant && !changing_.touches(wanted.origins))
            return {nullptr, {}, formula_or_list(variant.reals.read(wanted.origins), wanted.shape)};
        const stored_tensor* const whole = variant.stored_at(wanted.origins.front());
        const std::string user = in.titles.empty() ? "an output" : in.titles[at(wanted.operators.front())];
        if (whole != nullptr)
            refuse(user, " uses ", in_quotes(whole->name), " otherwise than with the model's own shapes", remedy);
        refuse(user, " needs a constant of ", wanted.shape, " that holds part of a weight which trains", remedy);
    }

    /// Refuses if a variant has used the present value of something that may change.
    void require_none_in(const place_marks& folded) const {
        for (const holder& each : holders_)
            require(!changing_.touches(each.origins) || !folded.touches(each.origins), "it computes a constant from ",
                    in_quotes(each.own->name), ", which would not follow it as it trains", remedy);
    }

    /// All that a layer makes, if `first` is the first of those. Otherwise none.
    std::span<const parameter* const> layer_from(const parameter* first) const {
        return layers_.contains(first) ? layers_.at(first) : std::span<const parameter* const>();
    }

    static constexpr const char* remedy = "; fix the shapes with --shape or import_options::shapes";

    const description model;        ///< With the values that were read.
    std::vector<std::string> order; ///< In which its graph has them.

private:
    /// A parameter, or a copy of it in the file.
    struct holder {
        const parameter* own = nullptr;
        places origins;
    };

    void note_layers(const body& part) {
        for (const call& each : part.calls) {
            for (const body& inner : each.bodies) note_layers(inner);
            for (const variable own : each.makes)
                layers_[model.parameter_of(each.makes.front())].push_back(model.parameter_of(own));
        }
    }

    /// Each reading computes its constants anew, so those go by their values.
    bool is_equal(const description& variant, const parameter& wanted, const parameter& own) const {
        if (wanted.shape != own.shape) return false;
        if (wanted.origins == own.origins) return true;
        return wanted.kind == parameter_kind::constant && own.kind == parameter_kind::constant &&
               !changing_.touches(wanted.origins) &&
               variant.reals.same_bits(wanted.origins, own.origins, at(own.shape[-1]));
    }

    std::vector<holder> holders_;
    place_marks holder_at_; ///< Counted from 1.
    place_marks changing_;  ///< The same, of those whose values may change.
    std::multimap<std::size_t, const parameter*> by_size_;
    std::map<const parameter*, std::vector<const parameter*>> layers_;
};

} // namespace ingrain::detail::importing
