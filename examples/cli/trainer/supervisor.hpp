/// What happens between the batches of a run.
#pragma once

#include "course.hpp"
#include "keeper.hpp"
#include "rates.hpp"

namespace ingrain::cli {

/// Sets the rates, shows progress, saves checkpoints, and stops the fit after a signal.
class supervisor final : public observer {
public:
    supervisor(training_engine& engine, const training_job& job, rate_plan rates, run_notes notes)
        : engine_(engine), job_(job), rates_(std::move(rates)),
          keeper_(job.request, std::move(notes), std::bind_front(&supervisor::save, this)),
          shown_(progress_stream(job.request)) {}

    double begin_step(std::int64_t step) override {
        if (rates_.grow) {
            trainer_state state = engine_.state();
            state.tunings = rates_.factors_at(step);
            engine_.restore_state(state);
        }
        return rates_.rates(step);
    }

    status batch_done(fit_run& run) override {
        if (!job_.request.json) shown_.after_batch(no_trainer{}, run);
        if (stop_status() != 0) run.stop();
        return {};
    }

    status epoch_done(fit_run& run) override {
        const status saved = run_keeper::is_due(run) ? keeper_.save(engine_.state(), run) : status{};
        job_.request.json ? print_json(run.state.history.back()) : shown_.after_epoch(no_trainer{}, run);
        return saved;
    }

    status fit_done(fit_run& run) override {
        shown_.after_fit(no_trainer{}, run);
        return keeper_.fit_done(engine_.state(), run);
    }

    const run_keeper& keeper() const { return keeper_; }

private:
    /// `progress` reads only the fit_run.
    struct no_trainer {
        using executors_type = void;
        std::int64_t steps() const;
    };

    status save(run_record record, run_notes notes, const std::string& path) const {
        // What the schedule has made of these follows from the step.
        record.optimizer = job_.optimizer;
        record.tunings = rates_.factors;
        // These weights are about to be exported, perhaps over the model.
        if (record.fit.start.epoch == record.fit.epochs) notes.models.insert(fingerprint_of(job_.model, &engine_));
        record.notes = notes_as_text(notes, job_.request);
        return engine_.save_run(path, record);
    }

    training_engine& engine_;
    const training_job& job_;
    rate_plan rates_;
    run_keeper keeper_;
    progress shown_;
};

} // namespace ingrain::cli
