/// All that `ingrain build` compiles anew for each model.
#pragma once

#include "losses.hpp"
#include "trainer_engine.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// Samples as a data set, for a model whose inputs and targets have these elements.
template <dtype... Elements> struct columns_of {
    using batch_type = std::tuple<std::vector<std::conditional_t<Elements == dtype::real, float, std::int32_t>>...>;

    const samples& source;

    std::size_t size() const { return source.size(); }
    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        status outcome;
        std::size_t column = 0;
        std::apply(
            [&](auto&... values) {
                static_cast<void>(((outcome = source.gather(column++, indices, values)).ok() && ...));
            },
            filled);
        return outcome;
    }
};

/// With the weights of `file`.
template <any_trainer Trainer, dataset Data>
std::unique_ptr<training_engine> compiled_engine(const model_file& file, int threads,
                                                 std::vector<std::string> classifying) {
    Trainer trainer({.threads = threads});
    file.load_into(trainer);
    return std::make_unique<trainer_engine<Trainer, Data>>(std::move(trainer), std::move(classifying));
}

} // namespace ingrain::cli
