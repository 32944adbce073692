/// What `ingrain build` puts into a standalone trainer, besides its engine.
#pragma once

#include "engine.hpp"

namespace ingrain::cli {

struct built_trainer {
    engine_entry<training_engine> engine;
    int largest_batch = 0;
    bool measures_accuracy = false;
    bool can_clip = false;
    std::string_view definitions; ///< That the engine was compiled from.
    std::string_view model_name;
    std::span<const unsigned char> model; ///< Empty if the model is more than one file.
    std::vector<std::string> defaults;    ///< The flags of `ingrain build`, in reverse.
};

int run_standalone(const built_trainer& built, int argc, const char* const* argv);

} // namespace ingrain::cli
