/// The data that a workload is given at every step.
#pragma once

#include <ingrain/ir/shape.hpp>

#include <random>
#include <vector>

namespace benchmarks {

/// Reals are standard normal. Labels and tokens are uniform over the `classes` of the output.
template <ingrain::dtype Element>
auto random_values(const ingrain::shape& extents, int classes, std::mt19937& generator) {
    auto distribution = [=] {
        if constexpr (Element == ingrain::dtype::real)
            return std::normal_distribution<float>();
        else
            return std::uniform_int_distribution<std::int32_t>(0, classes - 1);
    }();
    std::vector<decltype(distribution(generator))> values(static_cast<std::size_t>(extents.size()));
    for (auto& value : values) value = distribution(generator);
    return values;
}

} // namespace benchmarks
