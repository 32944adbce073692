/// Makes one parameter of a tied weight that an exporter stored twice, once of them transposed.
#pragma once

#include <ingrain/io/models/import/call_edits.hpp>
#include <ingrain/io/models/import/held.hpp>
#include <ingrain/io/models/import/spelling.hpp>

#include <bit>

namespace ingrain::detail::importing {

class tie_finder {
public:
    explicit tie_finder(importer& in) : in_(in), model_(in.model) {}

    /// `used` are the model's parameters, in order. The first of each set of copies remains.
    void run(const std::vector<parameter*>& used) {
        // Transposing moves neither the first value nor the last.
        std::map<std::tuple<std::size_t, std::uint32_t, std::uint32_t, std::string>, std::vector<parameter*>> alike;
        for (parameter* const own : used) {
            const bool recurrent = own->family == "lstm" || own->family == "gru";
            const std::string group = own->shape.rank > 1 ? "" : name_of(*own);
            if (own->kind != parameter_kind::weight || own->fresh || recurrent ||
                (own->shape.rank < 2 && group.empty()))
                continue;
            auto& earlier = alike[{own->origins.size(), bits(own->origins.front()), bits(own->origins.back()), group}];
            in_.spend(std::ssize(earlier));
            if (std::ranges::none_of(earlier, [&](parameter* first) { return tie(*first, *own); }))
                earlier.push_back(own);
        }
    }

private:
    std::uint32_t bits(std::uint32_t origin) const { return std::bit_cast<std::uint32_t>(model_.reals[origin]); }
    std::string name_of(const parameter& own) const { return model_.name_at(own.origins.front()); }

    static bool lies_transposed(const parameter& own) {
        return own.shape.rank == 2 && own.shape[1] > 1 && own.origins[1] != own.origins[0] + 1;
    }

    /// Where the elements of a matrix or of its transpose lie in a copy.
    static places counterparts(const parameter& copy, bool transposed) {
        return transposed ? copy.origins.transposed(copy.shape[0]) : copy.origins;
    }

    bool repeats(const parameter& a, const parameter& b, bool transposed) const {
        if (transposed ? a.shape.rank != 2 || b.shape != shape{a.shape[1], a.shape[0]} : a.shape != b.shape)
            return false;
        return model_.reals.same_bits(a.origins, counterparts(b, transposed),
                                      at(a.shape.size(a.shape.rank > 1 ? 1 : 0)));
    }

    /// Equal weights that play the same part are clones, as the layers of a new transformer are, and train apart. So do
    /// those that could be equal by chance, such as two of zeros or two identities.
    bool tie(parameter& a, parameter& b) {
        const auto is_recorded = [this](const parameter& own) {
            return model_.provenance_at(own.origins.front()).role == tensor_role::parameter && !name_of(own).empty();
        };
        const bool same_name = !name_of(a).empty() && name_of(a) == name_of(b);
        if (!same_name && (is_regular(a) || (is_recorded(a) && is_recorded(b)))) return false;
        const bool other_part = a.family != b.family || lies_transposed(a) != lies_transposed(b);
        const bool transposed = !((same_name || other_part) && repeats(a, b, false));
        if (transposed && !repeats(a, b, true)) return false;

        a.copies.push_back({counterparts(b, transposed), a.origins});
        a.copies.insert(a.copies.end(), b.copies.begin(), b.copies.end());
        a.operators.insert(a.operators.end(), b.operators.begin(), b.operators.end());
        if (!name_of(b).empty() && !same_name) a.aliases.insert(name_of(b));
        compute_parameter(in_, b.id,
                          transposed ? INGRAIN_CALL(transpose, a.id, axes{1, 0}) : call{"$0", pass_on, {a.id}});
        return true;
    }

    /// Whether it has only two different values, or is its own transpose.
    bool is_regular(const parameter& own) const {
        std::set<std::uint32_t> seen;
        for (std::size_t index = 0; index < own.origins.size() && seen.size() < 3; ++index)
            seen.insert(bits(own.origins[index]));
        return seen.size() < 3 || repeats(own, own, true);
    }

    importer& in_;
    description& model_;
};

} // namespace ingrain::detail::importing
