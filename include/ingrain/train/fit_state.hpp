/// What a fit is to do, and how far it has come.
#pragma once

#include <ingrain/train/readings.hpp>

#include <memory>
#include <optional>

namespace ingrain {

struct epoch_record {
    int epoch = 0; ///< Counted from 0.
    /// Those of training, taken before each update, and then those of validation with "validation_" in front.
    ingrain::readings readings{};
    double seconds = 0;

    double operator[](std::string_view label) const { return readings[label]; }
};

enum class split_method : std::uint8_t {
    tail,     ///< The last samples.
    random,   ///< Drawn by the seed.
    by_class, ///< Drawn by the seed, and where there are labels from each class in proportion.
};

/// How the samples for validation were chosen.
struct split_rule {
    split_method method = split_method::tail;
    std::uint64_t seed = 0;

    friend bool operator==(const split_rule&, const split_rule&) = default;
};

/// Plain values. With the trainer's own state, the same data and the same options, `epoch`, `sample` and `split` decide
/// every later step.
struct fit_state {
    int epoch = 0;          ///< Epochs finished.
    std::size_t sample = 0; ///< Samples of the current epoch that have been trained on.
    readings running{};     ///< Of those samples.
    double seconds = 0;     ///< Spent on them.
    std::vector<epoch_record> history{};
    std::optional<split_rule> split{};
    /// Inside an epoch: fingerprints of its order and of its samples, or 0 where they are not known.
    std::uint64_t order_fingerprint = 0;
    std::uint64_t values_fingerprint = 0;
    /// What load_checkpoint hands on to early stopping.
    std::shared_ptr<const std::vector<std::byte>> best_weights{};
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
