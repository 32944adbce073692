/// Samples as a data set for the run-time executor, which takes any number of tensors as one column.
#pragma once

#include "trainer/engine.hpp"

#include <variant>

namespace ingrain::cli {

struct any_columns {
    using tensors = std::vector<std::variant<std::vector<float>, std::vector<std::int32_t>>>;
    using batch_type = std::tuple<tensors>;

    const samples& source;

    std::size_t size() const { return source.size(); }
    bool varies() const { return source.varies(); }
    status gather(std::span<const std::size_t> indices, batch_type& filled, std::optional<int> epoch = {}) const {
        tensors& all = std::get<0>(filled);
        if (all.empty())
            for (const dtype element : source.elements())
                if (auto& added = all.emplace_back(); element != dtype::real) added.emplace<1>();
        for (std::size_t column = 0; column < all.size(); ++column) {
            auto* const reals = std::get_if<0>(&all[column]);
            const status gathered = reals != nullptr ? source.gather_in(epoch, column, indices, *reals)
                                                     : source.gather(column, indices, std::get<1>(all[column]));
            if (!gathered) return gathered;
        }
        return {};
    }
    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const { source.expect(indices, epoch); }
};

} // namespace ingrain::cli
