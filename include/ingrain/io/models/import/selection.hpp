/// Which weights train, as the import options ask.
#pragma once

#include <ingrain/base/pattern.hpp>
#include <ingrain/io/models/import/held.hpp>

namespace ingrain::detail::importing {

inline bool is_named(std::string_view any_of, const parameter& own) {
    return matches(any_of, own.name) ||
           std::ranges::any_of(own.aliases, [any_of](const std::string& alias) { return matches(any_of, alias); });
}

class selector {
public:
    explicit selector(importer& in) : in_(in), model_(in.model), asked_(in.options) {}

    void run() {
        for (std::string_view rest = asked_.train; !rest.empty();) release_held(take_pattern(rest));
        for (std::string_view rest = asked_.freeze; !rest.empty();) matching("--freeze", take_pattern(rest));
        int left = asked_.train_last < 0 ? std::numeric_limits<int>::max() : asked_.train_last;
        for (const layer* const each : from_last()) {
            bool counts = false;
            for (const int index : each->parameters) {
                parameter& own = model_.parameters[at(index)];
                const bool free = own.kind != parameter_kind::constant && !in_.pinned.touches(own.origins);
                own.frozen = !free || is_named(asked_.freeze, own) || !is_chosen(own, left > 0);
                require(!own.fresh || own.shape.rank < 2 || !is_named(asked_.freeze, own), "--freeze takes in ",
                        in_quotes(own.name), ", which --classes makes anew and which must therefore train");
                counts = counts || (free && !is_lone_number(own) && !released_.contains(&own));
            }
            left -= counts ? 1 : 0;
        }
    }

private:
    /// A tied weight counts where it is last used, so that a head which repeats the embedding is the last layer.
    std::vector<const layer*> from_last() const {
        std::vector<const layer*> all;
        for (const layer& each : model_.layers) all.push_back(&each);
        std::ranges::reverse(all);
        if (asked_.rules_version > 1)
            std::ranges::sort(all, std::greater{}, [this](const layer* each) {
                return std::pair{std::ranges::max(model_.parameters[at(each->parameters.front())].operators), each};
            });
        return all;
    }

    /// Such as a temperature, which is not the last layer that anyone means.
    static bool is_lone_number(const parameter& own) { return own.family == "parameter" && own.shape.size() == 1; }

    bool is_chosen(const parameter& own, bool among_last) const {
        if (is_named(asked_.train, own) || (own.fresh && (asked_.rules_version > 1 || asked_.lora))) return true;
        const int last = asked_.train_last_operators;
        if (asked_.train_last < 0 && last < 0 && !asked_.train_operators) return asked_.train.empty() && !asked_.lora;
        return among_last && std::ranges::any_of(own.operators, [&](int user) {
                   return (last < 0 || user >= model_.operators - last) &&
                          (!asked_.train_operators || std::ranges::count(*asked_.train_operators, user) > 0);
               });
    }

    /// A pattern that matches nothing is a slip of the pen.
    std::vector<parameter*> matching(std::string_view flag, std::string_view pattern) {
        std::vector<parameter*> found;
        std::vector<std::string> others;
        for (const layer& each : model_.layers)
            for (const int index : each.parameters) {
                parameter& own = model_.parameters[at(index)];
                if (own.kind == parameter_kind::constant && !own.held) continue;
                if (is_named(pattern, own)) found.push_back(&own);
                others.push_back(own.name);
            }
        if (!found.empty() || pattern.empty()) return found;
        if (others.size() > 8) *others.erase(others.begin() + 4, others.end() - 5) = "...";
        refuse(flag, " ", in_quotes(pattern), " matches no parameter; it has ",
               others.empty() ? "none" : joined(others), ", as `ingrain inspect` lists");
    }

    /// Only a pattern that matches no weight releases constants, so that 'blocks.3' leaves that block's mask alone.
    void release_held(std::string_view pattern) {
        const std::vector<parameter*> found = matching("--train", pattern);
        const auto is_constant = [this](const parameter* own) { return own->held || released_.contains(own); };
        if (!std::ranges::all_of(found, is_constant)) return;
        for (parameter* const own : found) {
            if (!released_.insert(own).second) continue;
            require(has_places_of_its_own(*own), "--train names ", in_quotes(own->name),
                    ", which cannot train: the file computes it, or computes other constants from it");
            own->held = false;
            own->kind = parameter_kind::weight;
        }
    }

    bool has_places_of_its_own(const parameter& own) const {
        if (own.origins.has_repeats() || in_.pinned.touches(own.origins) ||
            std::ranges::any_of(own.origins,
                                [this](auto origin) { return in_.claims[origin] == importer::computed_here; }))
            return false;
        place_marks ours;
        ours.set(own.origins);
        return std::ranges::none_of(model_.used_parameters(), [&](const parameter* other) {
            return other != &own && ours.touches(other->origins);
        });
    }

    importer& in_;
    description& model_;
    const import_options& asked_;
    std::set<const parameter*> released_;
};

} // namespace ingrain::detail::importing
