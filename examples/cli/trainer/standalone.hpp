/// What `ingrain build` puts into a standalone trainer, besides its engine.
#pragma once

#include "engine.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// An instance of compiled_engine.
using engine_maker = std::unique_ptr<training_engine>(const model_file& file, int threads,
                                                      std::vector<std::string> classifying);

struct built_trainer {
    engine_maker* make_engine = nullptr;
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
