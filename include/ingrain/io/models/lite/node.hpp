/// One operator of a .tflite or .circle file, as its rule sees it.
#pragma once

#include <ingrain/io/models/import/front_end.hpp>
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

    int integer(int slot, int fallback = 0) const { return options.number<std::int32_t>(slot, fallback); }
    double real(int slot) const { return options.number<float>(slot); }

    /// y after the activation that the slot names.
    value activated(const value& y, int slot) const {
        switch (const auto which = options.number<std::uint8_t>(slot)) {
        case 0: return y;
        case 1: return elementwise("relu", {y});
        case 2: return elementwise("clip", {y, in.scalar(-1, y.element), in.scalar(1, y.element)});
        case 3: return elementwise("relu6", {y});
        case 4: return elementwise("tanh", {y});
        default: unsupported("fused activation ", which);
        }
    }

    /// The rule in slot 0.
    padding border() const { return options.flag(0) ? valid : same; }

    /// Options give a width and then a height.
    size2d size_at(int slot, int fallback = 0) const {
        const size2d size{integer(slot + 1, fallback), integer(slot, fallback)};
        require(size.height > 0 && size.width > 0, "its window, stride and dilation must be positive");
        return size;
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
