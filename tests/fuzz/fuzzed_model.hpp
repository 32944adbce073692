/// What the fuzzers of both model formats ask of a file that imports.
#pragma once

#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/models/import/reading.hpp>

inline ingrain::import_options options_for(std::size_t seed) {
    return {.classes = seed % 3 == 0 ? 7 : 0,
            .max_trips = 3,
            .lora = seed % 5 == 0 ? ingrain::lora_settings{.rank = 2} : ingrain::lora_settings{},
            .pooling = seed % 11 == 0 ? ingrain::token_pooling::first_token : ingrain::token_pooling::automatic,
            .head = seed % 13 == 0 ? ingrain::head_change::add : ingrain::head_change::automatic};
}

inline void change_metadata(ingrain::model_file& file, std::size_t seed) {
    if (seed % 7 < 3) file.metadata() = {{"one", "two"}, {{{0.5}, {0.2, 0.3, 0.4}}}, seed % 7 == 0, {{"key", "text"}}};
    if (seed % 7 == 3) file.metadata() = {};
}

/// It gives a header or, if it has dynamic axes, is built for another extent of those, which it may refuse.
inline void check_builds(const ingrain::model_file& file, std::size_t seed) {
    std::vector<ingrain::shape> shapes;
    bool varies = false;
    for (const ingrain::model_port& input : file.inputs()) {
        shapes.push_back(input.shape);
        for (const auto& each : input.dynamic_axes) shapes.back().extents[each.axis] = static_cast<int>(1 + seed % 13);
        varies = varies || !input.dynamic_axes.empty();
    }
    if (!varies && file.header().empty()) std::abort();
    ingrain::detail::program tables;
    ingrain::graph g(tables);
    file.build(g, shapes);
}
