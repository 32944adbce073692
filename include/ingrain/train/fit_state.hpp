/// What a fit is to do, and how far it has come.
#pragma once

#include <ingrain/train/readings.hpp>

namespace ingrain {

struct epoch_record {
    int epoch = 0; ///< Counted from 0.
    /// Those of training, taken before each update, and then those of validation with "validation_" in front.
    ingrain::readings readings{};
    double seconds = 0;

    double operator[](std::string_view label) const { return readings[label]; }
};

/// Plain values. With the trainer's own state, the same data and the same options, `epoch` and `sample` decide every
/// later step; the rest only completes the history.
struct fit_state {
    int epoch = 0;          ///< Epochs finished.
    std::size_t sample = 0; ///< Samples of the current epoch that have been trained on.
    readings running{};     ///< Of those samples.
    double seconds = 0;     ///< Spent on them.
    std::vector<epoch_record> history{};
};

struct fit_options {
    int epochs = 1;     ///< In all, counting those before `start`.
    int batch_size = 0; ///< 0 is the trainer's largest.
    bool shuffle = true;
    std::uint64_t seed = 0; ///< Epoch e visits the samples in shuffled_order(size, seed, e).
    bool drop_last = false; ///< Whether each epoch leaves out a last batch that is short.
    fit_state start{};      ///< Where to resume.
};

} // namespace ingrain
