#include "training.hpp"

#include "destination.hpp"
#include "parts.hpp"
#include "summary.hpp"
#include "supervisor.hpp"

#include <iostream>

namespace ingrain::cli {
namespace {

void check_writes(const training_job& job) {
    const train_request& request = job.request;
    check_destinations(request, job.model);
    if (request.exports() && !job.changes_nothing) job.model.can_be_tuned().check();
    if (!request.onert.export_circleplus.empty()) static_cast<void>(job.as_settings());
    if (!request.keeps_weights())
        std::cerr << "ingrain: without --export or --checkpoint, the new weights will not be kept\n";
}

file_samples open_samples(const training_job& job) {
    const train_request& request = job.request;
    file_samples all(request.data, job.model.inputs());
    all.add_targets(request.data, job.targets, job.loss == loss_kind::cross_entropy,
                    request.ignore_label.value_or(padding_label));
    if (job.names_label() && !all.has_labels())
        refuse("--ignore-label would do nothing, since the targets are one-hot or soft values, not labels");
    if (job.loss != loss_kind::mse) all.require_probabilities();
    all.warn_if_clipped();
    return all;
}

/// Gives the engine its settings, and the checkpoint's weights if there is one. Returns the factors on the rate.
rate_factors prepare(const training_job& job, training_engine& engine, const samples& training, run_notes& notes) {
    const train_request& request = job.request;
    trainer_state state{job.optimizer, 0, request.seed.value_or(0), rate_factors{},
                        request.max_gradient_norm.value_or(0)};
    if (job.earlier) {
        const run_record run = engine.load_run(request.checkpoint);
        state.step = run.step;
        state.seed = run.seed;
        // A rate that is given is for every layer.
        if (run.tunings && !(notes.limits_steps && request.learning_rate)) state.tunings = run.tunings;
        notes.limits_steps = notes.limits_steps && !request.learning_rate;
        std::cerr << "ingrain: resuming from " << request.checkpoint << " after " << run.step << " steps\n";
    }
    if (!job.rate_given && !job.changes_nothing) {
        state.tunings = limit_steps(job, engine, state, training);
        notes.limits_steps = !state.tunings->empty();
    }
    engine.restore_state(state);
    return *state.tunings;
}

void export_model(training_job& job, const training_engine& engine) {
    take_trained(job.model, engine).check();
    const train_request& request = job.request;
    for (const std::string& path : {request.target, request.onert.export_circle})
        if (!path.empty()) destination(request.model, path).save(job.model);
    if (request.onert.export_circleplus.empty()) return;
    training_settings& settings = job.model.training().emplace(job.as_settings());
    // The file holds one rate, which must harm no layer.
    double least = 1;
    for (const trainer_state state = engine.state(); const auto& [label, factors] : *state.tunings)
        least = std::min(least, factors.learning_rate);
    settings.learning_rate *= static_cast<float>(least);
    destination(request.model, request.onert.export_circleplus).save(job.model);
}

} // namespace

int train(training_job& job, const engine_source& make_engine) { return train(job, open_samples(job), make_engine); }

int train(training_job& job, const training_samples& all, const engine_source& make_engine) {
    const train_request& request = job.request;
    check_writes(job);
    run_notes notes = job.earlier ? job.earlier->notes : run_notes{};
    notes.data = all.check();
    if (job.earlier) require_own_checkpoint(request, *job.earlier, job.model);
    const fit_options chosen = plan_fit(request, job.earlier, job.epochs, job.batch_size);
    const auto [training, validation] = part_samples(all, request.validation_split.value_or(0), chosen.start.split);
    if (chosen.drop_last && std::cmp_less(training.size(), job.batch_size))
        refuse(request.data.raw_inputs, ": its ", training.size(), " samples for training fill no batch of ",
               job.batch_size);
    if (job.earlier) require_same_course(request, *job.earlier, chosen, notes.data, training.size(), validation.size());
    const std::int64_t steps = steps_in_all(chosen, training.size(), job.earlier ? job.earlier->record.step : 0);
    if (job.tunes_briefly && !job.rate_given && !request.warm_up)
        job.request.warm_up = std::min<std::int64_t>(steps / 8, 200);
    const auto rates =
        rate_schedule_of(request, job.changes_nothing ? 0 : job.optimizer.settings.at("learning_rate"), steps);
    if (request.keeps_weights()) notes.models.insert(fingerprint_of(job.model));

    const std::unique_ptr<training_engine> engine = make_engine(job);
    rate_factors factors = prepare(job, *engine, training, notes);
    const bool grows = notes.limits_steps && !job.tunes_briefly;
    print_summary(job, *engine, grows);
    say_if_complete(chosen);

    catch_stop_signals();
    supervisor watcher(*engine, job, {rates, std::move(factors), grows}, notes);
    const fit_state end = engine->fit(training, validation, chosen, watcher).value();
    if (end.epoch < chosen.epochs) return stop_status();
    watcher.keeper().keep_unless([&] { export_model(job, *engine); });
    save_reports(request, end.history);
    return 0;
}

} // namespace ingrain::cli
