#include "training.hpp"

#include "data.hpp"
#include "destination.hpp"
#include "formats.hpp"
#include "safeguards.hpp"

#include <ingrain/io/checkpoint/format.hpp>
#include <ingrain/io/history.hpp>
#include <ingrain/train/progress.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

void print_json(const epoch_record& epoch) {
    nlohmann::ordered_json line{{"epoch", epoch.epoch + 1}};
    for (const reading& each : epoch.readings) line[each.name] = each.total.mean();
    line["seconds"] = epoch.seconds;
    std::cout << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << std::endl;
}

/// Shows progress, saves checkpoints, and stops the fit after a signal.
class supervisor final : public observer {
public:
    supervisor(const training_engine& engine, const train_request& request)
        : engine_(engine), request_(request), checkpoint_(request.saved_checkpoint()),
          shown_(progress_stream(request)) {}

    status batch_done(fit_run& run) override {
        if (!request_.json) shown_.after_batch(no_trainer{}, run);
        if (stop_status() != 0) run.stop();
        return {};
    }

    status epoch_done(fit_run& run) override {
        const status saved = checkpoint_.empty() ? status{} : save(record_of(run), checkpoint_);
        request_.json ? print_json(run.state.history.back()) : shown_.after_epoch(no_trainer{}, run);
        return saved ? saved : keep(record_of(run), saved);
    }

    status fit_done(fit_run& run) override {
        shown_.after_fit(no_trainer{}, run);
        last_ = record_of(run);
        return run.stop_wanted ? keep(last_) : status{};
    }

    /// After a fit whose model could not be written.
    void keep_result() const { static_cast<void>(keep(last_)); }

private:
    /// `progress` reads only the fit_run.
    struct no_trainer {
        using executors_type = void;
        std::int64_t steps() const;
    };

    detail::run_record record_of(const fit_run& run) const {
        detail::run_record record{engine_.state(), run.options};
        record.fit.start = run.state;
        return record;
    }

    status save(const detail::run_record& record, const std::string& path) const {
        return detail::write_checkpoint(path, engine_.weights(), record);
    }

    /// Saves a run that cannot go on, wherever it can, and says how to take it up. Returns `cause` if that succeeds.
    status keep(const detail::run_record& record, const status& cause = {}) const {
        result<std::string> path =
            save_somewhere(request_, [&](const std::string& each) { return save(record, each); });
        if (!path) return status(path);
        const int done = record.fit.start.epoch, left = record.fit.epochs - done;
        std::cerr << "ingrain: stopped " << (left > 0 ? "in" : "after") << " epoch " << done + (left > 0 ? 1 : 0)
                  << "; to go on, run it again with --checkpoint " << path.value();
        if (request_.adds_epochs() && left > 0) std::cerr << " --epoch " << left;
        if (request_.adds_epochs() && left == 0) std::cerr << " and with --epochs " << done << " in place of --epoch";
        std::cerr << '\n';
        return cause;
    }

    const training_engine& engine_;
    const train_request& request_;
    std::string checkpoint_;
    progress shown_;
    detail::run_record last_;
};

void check_writes(const training_job& job) {
    const train_request& request = job.request;
    check_destinations(request, job.model);
    if (!request.onert.export_circleplus.empty()) static_cast<void>(job.as_settings());
    if ((request.saved_checkpoint() + request.target + request.onert.export_circle + request.onert.export_circleplus)
            .empty())
        std::cerr << "ingrain: without --export or --checkpoint, the new weights will not be kept\n";
}

/// An export cannot change a file's constants, so a checkpoint must have the same ones.
void require_same_model(const safetensors_file& checkpoint, const model_file& model) {
    for (const model_parameter& each : model.parameters()) {
        const auto found = checkpoint.tensors().find(each.name);
        bool same = found != checkpoint.tensors().end() && found->second.shape == detail::extents_of(each.shape);
        if (same && each.kind == parameter_kind::constant) {
            const std::vector<float> ours = model.values(each.name);
            same =
                std::memcmp(checkpoint.read<float>(each.name).data(), ours.data(), std::span(ours).size_bytes()) == 0;
        }
        if (!same)
            refuse(checkpoint.path(), ": it is a checkpoint of another model than ", model.path(), ": they differ in '",
                   each.name, "'");
    }
}

/// Where the fit begins. It needs no engine, so a checkpoint of another run is refused before any compiling.
fit_options plan_fit(const training_job& job, bool resumes, std::size_t size) {
    const train_request& request = job.request;
    const bool raw = !request.data.raw_inputs.empty();
    fit_options chosen{job.epochs, job.batch_size, !request.in_order && !raw, request.seed, raw};
    if (raw && std::cmp_less(size, job.batch_size))
        refuse(request.data.raw_inputs, ": its ", size, " samples for training fill no batch of ", job.batch_size);
    if (!resumes) return chosen;

    const safetensors_file checkpoint(request.checkpoint);
    const detail::run_record earlier = detail::read_run_record(checkpoint).value();
    require_same_model(checkpoint, job.model);
    detail::check_optimizer(request.checkpoint, earlier.optimizer, job.optimizer).check();
    chosen.start = earlier.fit.start;
    chosen.seed = earlier.fit.seed;
    if (request.adds_epochs()) chosen.epochs += std::min(chosen.start.epoch, INT_MAX - chosen.epochs);
    if (chosen.start.epoch > chosen.epochs || (chosen.start.epoch == chosen.epochs && chosen.start.sample > 0))
        refuse(request.checkpoint, ": it has come further than --epochs ", chosen.epochs,
               ", which counts from the very start");
    if (chosen.start.sample > 0 && (chosen.start.sample > size || chosen.shuffle != earlier.fit.shuffle))
        refuse(request.checkpoint, ": it stopped inside an epoch over other data, or with another choice of shuffling");
    return chosen;
}

void resume(const training_job& job, training_engine& engine) {
    detail::run_record run = detail::read_checkpoint(job.request.checkpoint, engine.weights(), job.optimizer).value();
    for (const auto& [label, value] : job.given_settings) run.optimizer.settings[label] = value;
    engine.restore(run);
    std::cerr << "ingrain: resuming from " << job.request.checkpoint << " after " << run.step << " steps\n";
}

void export_model(training_job& job, const detail::weights<float>& trained) {
    for (const detail::placed_parameter& each : trained.table()) {
        // Frozen weights too, since a checkpoint may have brought others than the file's.
        if (each.kind == parameter_kind::constant) continue;
        const std::vector<float> values = trained.copy(each);
        if (!each.frozen && !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
            refuse("training diverged: '", each.name, "' is no longer finite; lower the learning rate");
        job.model.assign(each.name, values);
    }
    const train_request& request = job.request;
    for (const std::string& path : {request.target, request.onert.export_circle})
        if (!path.empty()) destination(request.model, path).save(job.model);
    if (request.onert.export_circleplus.empty()) return;
    job.model.training() = job.as_settings();
    destination(request.model, request.onert.export_circleplus).save(job.model);
}

} // namespace

void load_parameters(const model_file& model, const detail::weights<float>& target) {
    for (const model_parameter& each : model.parameters()) target.assign(each.name, model.values(each.name)).check();
}

int train(training_job& job, const std::function<std::unique_ptr<training_engine>()>& make_engine) {
    const train_request& request = job.request;
    check_writes(job);
    file_samples training(request.data, job.model.inputs());
    training.add_targets(request.data, job.targets, job.loss == loss_kind::cross_entropy);
    training.require_finite();
    if (job.loss != loss_kind::mse) training.require_probabilities();
    const file_samples validation = training.split_off(request.validation_split);
    const bool resumes = !request.checkpoint.empty() &&
                         (request.starts_from_checkpoint() || std::filesystem::exists(request.checkpoint));
    const fit_options chosen = plan_fit(job, resumes, training.size());

    const std::unique_ptr<training_engine> engine = make_engine();
    load_parameters(job.model, engine->weights());
    engine->restore({job.optimizer, 0, request.seed});
    if (resumes) resume(job, *engine);
    job.optimizer = engine->state().optimizer;

    catch_stop_signals();
    supervisor watcher(*engine, request);
    const fit_state end = engine->fit(training, validation, chosen, watcher).value();
    if (end.epoch < chosen.epochs) return stop_status();
    try {
        export_model(job, engine->weights());
    } catch (const std::exception&) {
        watcher.keep_result();
        throw;
    }
    if (!request.history.empty()) try_save_history_csv(end.history, request.history).check();
    if (!request.curve.empty()) try_save_loss_curve(end.history, request.curve).check();
    return 0;
}

} // namespace ingrain::cli
