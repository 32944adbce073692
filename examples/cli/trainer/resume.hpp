/// Going on from a checkpoint: the settings that it supplies, and whether it is this model's.
#pragma once

#include "engine.hpp"
#include "request.hpp"

#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

/// What the program keeps in a checkpoint, besides its flags.
struct run_notes {
    /// Fingerprints of the weights that the run began with, and of those that it had at each of its ends.
    std::set<std::uint64_t> models{};
    std::uint64_t data = 0;    ///< A fingerprint of all the data, or 0.
    bool limits_steps = false; ///< Whether the factors on the rate are the program's own choice.
    /// The --validation-split of the run so far.
    double validation_share = 0;
};

struct earlier_run {
    run_record record;
    run_notes notes{};
    bool supplies_label = false; ///< Whether the request left --ignore-label to it.
};

/// Nothing, unless the request resumes. Then what it leaves unset is filled in from the checkpoint.
std::optional<earlier_run> take_up_checkpoint(train_request& request);

/// For run_record::notes.
std::string notes_as_text(const run_notes& notes, const train_request& request);

/// Gives the model what the engine has learnt, for an export. It stops at a value that is not finite.
status take_trained(model_file& model, const training_engine& trained);

/// Of the weights and statistics, but for a new head's: the file's or, if given, the `trained` ones as an export would
/// have them.
std::uint64_t fingerprint_of(const model_file& model, const training_engine* trained = nullptr);

/// Refuses a model that is neither the one that the run began with nor one that it has exported.
void require_own_checkpoint(const train_request& request, const earlier_run& earlier, const model_file& model);

/// Refuses a split of the run's own data that would validate on what it has trained on. `data` is their fingerprint.
void require_unseen_validation(const train_request& request, const earlier_run& earlier, std::uint64_t data,
                               std::size_t training, std::size_t validation);

} // namespace ingrain::cli
