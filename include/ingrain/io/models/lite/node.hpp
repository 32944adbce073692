/// One operator of a .tflite or .circle file, as its rule sees it.
#pragma once

#include <ingrain/io/models/import/front_end.hpp>
#include <ingrain/io/models/lite/options.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

struct node {
    importer& in;
    values inputs;
    table options;
    std::vector<table> outputs;
    std::string_view function; ///< For a rule that serves several operators.
    /// Reads a subgraph with these inputs.
    std::function<values(std::int64_t, const values&)> run;

    const value& operator[](std::size_t index) const {
        require(index < inputs.size() && inputs[index], "its input ", index, " is missing");
        return inputs[index];
    }
    value optional(std::size_t index) const { return index < inputs.size() ? inputs[index] : value{}; }

    /// y after the activation that the slot names.
    value activated(const value& y, option::fused slot) const {
        switch (const fused_activation which = options.get(slot)) {
        case fused_activation::none: return y;
        case fused_activation::relu: return elementwise("relu", {y});
        case fused_activation::relu_n1_to_1:
            return elementwise("clip", {y, in.scalar(-1, y.element), in.scalar(1, y.element)});
        case fused_activation::relu6: return elementwise("relu6", {y});
        case fused_activation::tanh: return elementwise("tanh", {y});
        default: unsupported("fused activation ", static_cast<int>(which));
        }
    }

    padding border(option::border slot) const { return options.get(slot) == padding_rule::same ? same : valid; }

    size2d size(option::integer height, option::integer width) const {
        const size2d both{options.get(height), options.get(width)};
        require(both.height > 0 && both.width > 0, "its window, stride and dilation must be positive");
        return both;
    }
};

/// An operand that lists `count` integers.
inline dims integers_in(const value& list, std::int64_t count) {
    require(list.size() == count, "an operand is ", list.shape, " where ", count, " numbers are expected");
    dims all = list.integers();
    for (std::int64_t& number : all) number = std::clamp<std::int64_t>(number, -0x7fffffff, 0x7fffffff);
    return all;
}

inline std::int64_t integer_in(const value& one) { return integers_in(one, 1).front(); }

/// From [count, 2]: the amounts before, and those after.
inline std::pair<dims, dims> margins_in(const value& pairs, std::int64_t count) {
    const dims all = integers_in(pairs, 2 * count);
    std::pair<dims, dims> margins;
    for (std::size_t index = 0; index < all.size(); ++index)
        (index % 2 == 0 ? margins.first : margins.second).push_back(all[index]);
    return margins;
}

} // namespace ingrain::detail::lite
