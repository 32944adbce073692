/// What happens between the batches of a run.
#pragma once

#include "rates.hpp"
#include "safeguards.hpp"

#include <iostream>

namespace ingrain::cli {

inline void print_json(const epoch_record& epoch) {
    nlohmann::ordered_json line{{"epoch", epoch.epoch + 1}};
    for (const reading& each : epoch.readings) line[each.name] = each.total.mean();
    line["seconds"] = epoch.seconds;
    std::cout << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << std::endl;
}

/// Sets the rates, shows progress, saves checkpoints, and stops the fit after a signal.
class supervisor final : public observer {
public:
    supervisor(training_engine& engine, const training_job& job, rate_plan rates, run_notes notes)
        : engine_(engine), job_(job), request_(job.request), rates_(std::move(rates)), notes_(std::move(notes)),
          checkpoint_(request_.saved_checkpoint()), shown_(progress_stream(request_)) {}

    double begin_step(std::int64_t step) override {
        if (rates_.grow) {
            trainer_state state = engine_.state();
            state.tunings = rates_.factors_at(step);
            engine_.restore_state(state);
        }
        return rates_.rates(step);
    }

    status batch_done(fit_run& run) override {
        if (!request_.json) shown_.after_batch(no_trainer{}, run);
        if (stop_status() != 0) run.stop();
        return {};
    }

    status epoch_done(fit_run& run) override {
        const bool due = run.state.epoch == run.options.epochs || checkpoint_due(run.state.history);
        const status saved = checkpoint_.empty() || !due ? status{} : save(record_of(run), checkpoint_);
        request_.json ? print_json(run.state.history.back()) : shown_.after_epoch(no_trainer{}, run);
        if (saved && due && !checkpoint_.empty()) saved_epochs_ = run.state.epoch;
        return saved;
    }

    status fit_done(fit_run& run) override {
        shown_.after_fit(no_trainer{}, run);
        last_ = record_of(run);
        if (!run.outcome) keep_failed(run);
        return run.outcome && run.stop_wanted ? keep(last_, request_) : status{};
    }

    /// After a fit whose model could not be written.
    void keep_result() const { static_cast<void>(keep(last_, request_)); }

private:
    /// `progress` reads only the fit_run.
    struct no_trainer {
        using executors_type = void;
        std::int64_t steps() const;
    };

    run_record record_of(const fit_run& run) const {
        run_record record{engine_.state(), run.options};
        // What the schedule has made of these follows from the step.
        record.optimizer = job_.optimizer;
        record.tunings = rates_.factors;
        record.fit.start = run.state;
        return record;
    }

    status save(run_record record, const std::string& path) const {
        run_notes notes = notes_;
        // These weights are about to be exported, perhaps over the model.
        if (record.fit.start.epoch == record.fit.epochs) notes.models.insert(fingerprint_of(job_.model, &engine_));
        record.notes = notes_as_text(notes, request_);
        return engine_.save_run(path, record);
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
        static_cast<void>(keep(last_, places));
    }

    /// Saves a run that cannot go on, wherever it can, and says how to take it up.
    status keep(const run_record& record, const train_request& places) const {
        result<std::string> path = save_somewhere(places, [&](const std::string& each) { return save(record, each); });
        if (!path) return status(path);
        const int done = record.fit.start.epoch, left = record.fit.epochs - done;
        std::cerr << "ingrain: stopped " << (left > 0 ? "in" : "after") << " epoch " << done + (left > 0 ? 1 : 0)
                  << "; to go on, run it again with --checkpoint " << path.value();
        if (request_.adds_epochs() && left > 0) std::cerr << " --epoch " << left;
        if (request_.adds_epochs() && left == 0) std::cerr << " and with --epochs " << done << " in place of --epoch";
        std::cerr << '\n';
        return {};
    }

    training_engine& engine_;
    const training_job& job_;
    const train_request& request_;
    rate_plan rates_;
    run_notes notes_;
    std::string checkpoint_;
    progress shown_;
    run_record last_;
    int saved_epochs_ = -1; ///< Those in the checkpoint that this run last wrote.
};

} // namespace ingrain::cli
