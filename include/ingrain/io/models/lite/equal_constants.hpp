/// Sorts a file's real constants by their values. A converter gives each signature tensors of its own, so only their
/// values can tell that two are the same weight.
#pragma once

#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

struct likeness {
    static constexpr int foreign = -1;

    int group = foreign;     ///< Of the imported constants that have these values.
    bool transposed = false; ///< It is a matrix, and has them transposed.
    /// Whether unrelated tensors will not have them by chance, as they do one repeated number, or zeros and ones.
    bool distinctive = true;
};

/// The matrix with these extents, transposed.
inline std::vector<float> transposed(std::span<const float> matrix, const dims& extents) {
    const std::size_t rows = at(extents[0]), columns = at(extents[1]);
    std::vector<float> turned(matrix.size());
    for (std::size_t index = 0; index < turned.size(); ++index)
        turned[index] = matrix[index % rows * columns + index / rows];
    return turned;
}

class equal_constants {
public:
    explicit equal_constants(const source_file& file) : file_(file) {}

    /// Ask for all the constants of the imported subgraphs first.
    const likeness& of(address where) {
        if (!known_.contains(where)) known_[where] = compare(where);
        return known_[where];
    }

private:
    /// The values, and how far storing them narrow may have moved each.
    struct contents {
        element_type type{};
        dims extents;
        std::vector<float> values;
        float absolute_error = 0, relative_error = 0;
    };

    /// Nothing if they are stored in a way that the importer does not read.
    std::optional<contents> read(const table& tensor) const {
        if (tensor.has(slot::tensor::sparsity)) return {};
        try {
            contents made{type_of(tensor), tensor.list(slot::tensor::shape), reals_of(tensor, file_.data_of(tensor))};
            if (made.type == element_type::float16) {
                made.absolute_error = 0x1p-25F;
                made.relative_error = 0x1p-11F;
            } else if (is_quantised(tensor)) {
                const table rule = tensor.child(slot::tensor::quantization);
                made.absolute_error =
                    0.501F * std::ranges::max(numbers_in<float>(rule.bytes(slot::quantization::scales, 4)));
            }
            return made;
        } catch (const shortfall&) {
            return {};
        }
    }

    static bool is_distinctive(const std::vector<float>& values) {
        return std::ranges::any_of(values, [&](float each) { return each != values.front(); }) &&
               std::ranges::any_of(values, [](float each) { return each != 0 && std::abs(each) != 1; });
    }

    /// Whether they are equal or, if `rounded`, the same numbers in two precisions.
    static bool agree(const contents& a, const contents& b, bool rounded) {
        if (!rounded) return a.values == b.values;
        const float absolute = a.absolute_error + b.absolute_error, relative = a.relative_error + b.relative_error;
        return a.type != b.type && std::ranges::equal(a.values, b.values, [=](float x, float y) {
                   return std::abs(x - y) <= absolute + relative * std::max(std::abs(x), std::abs(y));
               });
    }

    /// The first group that agrees.
    int find(const contents& wanted, bool rounded, bool same_extents) const {
        for (int index = 0; const contents& group : groups_) {
            if ((!same_extents || group.extents == wanted.extents) && agree(group, wanted, rounded)) return index;
            ++index;
        }
        return likeness::foreign;
    }

    likeness compare(address where) {
        std::optional<contents> own = read(file_.tensor(where));
        if (!own) return {};
        likeness found{find(*own, false, false), false, is_distinctive(own->values)};
        if (found.group != likeness::foreign) return found;
        if (file_.subgraphs_read.contains(where.first)) {
            groups_.push_back(std::move(*own));
            return {static_cast<int>(groups_.size()) - 1, false, found.distinctive};
        }
        found.group = find(*own, true, true);
        if (found.group != likeness::foreign || !found.distinctive || own->extents.size() != 2) return found;
        own->values = transposed(own->values, own->extents);
        std::swap(own->extents[0], own->extents[1]);
        for (const bool rounded : {false, true})
            if (const int group = find(*own, rounded, true); group != likeness::foreign) return {group, true};
        return found;
    }

    const source_file& file_;
    std::vector<contents> groups_;
    std::map<address, likeness> known_;
};

} // namespace ingrain::detail::lite
