/// Saves a run's checkpoints: after its epochs, and wherever it can once the run cannot go on.
#pragma once

#include "resume.hpp"
#include "safeguards.hpp"

#include <iostream>

namespace ingrain::cli {

class run_keeper {
public:
    /// Writes the trainer's weights with this record and these notes.
    using writer = std::function<status(run_record, run_notes, const std::string& path)>;

    run_keeper(const train_request& request, run_notes notes, writer write)
        : request_(request), notes_(std::move(notes)), write_(std::move(write)),
          checkpoint_(request.saved_checkpoint()) {}

    /// Nothing happens unless the run has a checkpoint.
    status save(const trainer_state& state, const fit_run& run) {
        if (checkpoint_.empty()) return {};
        const status saved = write_(record_of(state, run), notes_, checkpoint_);
        if (saved && run.state.sample == 0) saved_epochs_ = run.state.epoch;
        return saved;
    }

    static bool is_due(const fit_run& run) {
        return run.state.epoch == run.options.epochs || checkpoint_due(run.state.history);
    }

    status fit_done(const trainer_state& state, const fit_run& run) {
        last_ = record_of(state, run);
        if (!run.outcome) keep_failed(run);
        return run.outcome && run.stop_wanted ? keep(request_) : status{};
    }

    /// Calls `write_result`, and keeps the run if that throws.
    template <std::invocable Write> void keep_unless(const Write& write_result) const {
        try {
            write_result();
        } catch (const std::exception&) {
            static_cast<void>(keep(request_));
            throw;
        }
    }

private:
    static run_record record_of(const trainer_state& state, const fit_run& run) {
        run_record record{state, run.options};
        record.fit.start = run.state;
        return record;
    }

    void keep_failed(const fit_run& run) {
        const fit_state &now = run.state, &start = run.options.start;
        const bool saved = now.sample == 0 && now.epoch == saved_epochs_;
        if (saved || (now.epoch == start.epoch && now.sample == start.sample) || !request_.keeps_weights()) return;
        notes_.data = 0; // The run may go on once a sample has been mended.
        // Weights that have led to a NaN may be worse than those in the file.
        train_request places = request_;
        if (std::error_code unknown;
            run.outcome.kind() == failure::not_finite && std::filesystem::exists(checkpoint_, unknown))
            (places.starts_from_checkpoint() ? places.onert.export_checkpoint : places.checkpoint) += ".failed";
        static_cast<void>(keep(places));
    }

    /// Saves a run that cannot go on, wherever it can, and says how to take it up.
    status keep(const train_request& places) const {
        result<std::string> path =
            save_somewhere(places, [&](const std::string& each) { return write_(last_, notes_, each); });
        if (!path) return status(path);
        const int done = last_.fit.start.epoch, left = last_.fit.epochs - done;
        std::cerr << "ingrain: stopped " << (left > 0 ? "in" : "after") << " epoch " << done + (left > 0 ? 1 : 0)
                  << "; to go on, run it again with --checkpoint " << path.value();
        if (request_.adds_epochs() && left > 0) std::cerr << " --epoch " << left;
        if (request_.adds_epochs() && left == 0) std::cerr << " and with --epochs " << done << " in place of --epoch";
        std::cerr << '\n';
        return {};
    }

    const train_request& request_;
    run_notes notes_;
    writer write_;
    std::string checkpoint_;
    run_record last_;
    int saved_epochs_ = -1; ///< Those in the checkpoint that this run last wrote.
};

} // namespace ingrain::cli
