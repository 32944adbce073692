/// What a weight becomes with its adapter's product in it.
#pragma once

#include <ingrain/io/models/import/description.hpp>

namespace ingrain::detail::importing {

/// weight + scale * up * down, rounded once. Where the product is zero, the weight keeps its bits.
inline std::vector<float> merged_weight(const description& model, const adapter& each) {
    const auto values_of = [&model](int index) { return model.reals.read(model.parameters[at(index)].origins); };
    std::vector<float> weight = values_of(each.weight);
    const std::vector<float> down = values_of(each.down), up = values_of(each.up);
    const double scale = values_of(each.scale).front();
    const std::size_t inputs = at(model.parameters[at(each.down)].shape[1]), rank = down.size() / inputs;
    std::vector<double> row(inputs);
    double* const sums = row.data();
    for (std::size_t unit = 0; unit < up.size() / rank; ++unit) {
        std::ranges::fill(row, 0);
        for (std::size_t inner = 0; inner < rank; ++inner) {
            const double factor = scale * static_cast<double>(up[unit * rank + inner]);
            const float* const terms = &down[inner * inputs];
            for (std::size_t input = 0; input < inputs; ++input)
                sums[input] += factor * static_cast<double>(terms[input]);
        }
        float* const target = &weight[unit * inputs];
        for (std::size_t input = 0; input < inputs; ++input)
            if (sums[input] != 0) target[input] = static_cast<float>(static_cast<double>(target[input]) + sums[input]);
    }
    return weight;
}

} // namespace ingrain::detail::importing
