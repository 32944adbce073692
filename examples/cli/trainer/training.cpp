#include "training.hpp"

#include "destination.hpp"
#include "parts.hpp"
#include "summary.hpp"
#include "supervisor.hpp"

#include <ingrain/io/history.hpp>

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
    return all;
}

/// Where the fit begins.
fit_options plan_fit(const training_job& job) {
    const train_request& request = job.request;
    const bool raw = !request.data.raw_inputs.empty();
    fit_options chosen{job.epochs, job.batch_size, request.shuffle.value_or(!raw), request.seed.value_or(0), raw};
    if (job.earlier) {
        require_own_checkpoint(request, *job.earlier, job.model);
        chosen.start = job.earlier->record.fit.start;
    }
    fit_state& start = chosen.start;
    if (request.adds_epochs()) chosen.epochs += std::min(start.epoch, INT_MAX - chosen.epochs);
    if (start.epoch > chosen.epochs || (start.epoch == chosen.epochs && start.sample > 0))
        refuse(request.checkpoint, ": it has come further than --epochs ", chosen.epochs,
               ", which counts from the very start");
    // A run keeps its rule, so that nothing it has trained on comes to be validated on.
    if (request.validation_split > 0 && !start.split)
        start.split = {chosen.shuffle && !request.validates_on_tail ? split_method::by_class : split_method::tail,
                       chosen.seed};
    return chosen;
}

/// `data` is the fingerprint of the files, and `size` counts the samples for training.
void check_samples(const training_job& job, const fit_options& chosen, std::uint64_t data, std::size_t size) {
    if (chosen.drop_last && std::cmp_less(size, job.batch_size))
        refuse(job.request.data.raw_inputs, ": its ", size, " samples for training fill no batch of ", job.batch_size);
    if (chosen.start.sample == 0) return;
    const std::uint64_t earlier_data = job.earlier->notes.data;
    if (chosen.start.sample > size || chosen.shuffle != job.earlier->record.fit.shuffle ||
        (earlier_data != 0 && earlier_data != data))
        refuse(job.request.checkpoint, ": it stopped inside an epoch over other data, or with another choice of ",
               "shuffling; finish epoch ", chosen.start.epoch + 1, " as it began");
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
    // Frozen weights too, since an earlier part of the run may have trained them.
    for (const parameter_info& each : engine.parameters()) {
        if (each.kind == parameter_kind::constant) continue;
        const array<float> trained = engine.parameter(each.name);
        job.model.assign(each.name, {trained.data(), trained.size()});
    }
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

int train(training_job& job, const engine_source& make_engine) {
    const train_request& request = job.request;
    check_writes(job);
    const file_samples all = open_samples(job);
    run_notes notes = job.earlier ? job.earlier->notes : run_notes{};
    notes.data = all.require_finite();
    if (job.loss != loss_kind::mse) all.require_probabilities();
    const fit_options chosen = plan_fit(job);
    const auto [training, validation] = part_samples(all, request.validation_split.value_or(0), chosen.start.split);
    check_samples(job, chosen, notes.data, training.size());
    if (job.earlier) require_unseen_validation(request, *job.earlier, notes.data, training.size(), validation.size());
    const auto rates =
        rate_schedule_of(job, steps_in_all(chosen, training.size(), job.earlier ? job.earlier->record.step : 0));
    if (request.keeps_weights()) notes.models.insert(fingerprint_of(job.model));

    const std::unique_ptr<training_engine> engine = make_engine(job);
    rate_factors factors = prepare(job, *engine, training, notes);
    print_summary(job, *engine, notes.limits_steps);
    if (chosen.start.epoch == chosen.epochs)
        std::cerr << "ingrain: the checkpoint has all " << chosen.epochs << " epochs already; --epochs can add more\n";

    catch_stop_signals();
    supervisor watcher(*engine, job, {rates, std::move(factors), notes.limits_steps}, notes);
    const fit_state end = engine->fit(training, validation, chosen, watcher).value();
    if (end.epoch < chosen.epochs) return stop_status();
    try {
        export_model(job, *engine);
    } catch (const std::exception&) {
        watcher.keep_result();
        throw;
    }
    if (!request.history.empty()) try_save_history_csv(end.history, request.history).check();
    if (!request.curve.empty()) try_save_loss_curve(end.history, request.curve).check();
    return 0;
}

} // namespace ingrain::cli
