#include "train.hpp"

#include "../trainer/keeper.hpp"
#include "../trainer/rates.hpp"
#include "adapter_flag.hpp"
#include "job.hpp"

#include <ingrain/prebuilt.hpp>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace ingrain::cli {
namespace {

using adapter_trainer = lora_trainer<prebuilt::trainer>;

/// Shows progress, saves checkpoints, and stops the fit after a signal.
class language_supervisor {
public:
    language_supervisor(const language_job& job, run_keeper& keeper)
        : json_(job.request.json), keeper_(keeper), shown_(json_ ? nullptr : stdout) {}

    void before_fit(const adapter_trainer& trainer, const fit_run& run) { shown_.before_fit(trainer, run); }
    void before_batch(const adapter_trainer& trainer, const fit_run& run) { shown_.before_batch(trainer, run); }

    status after_batch(const adapter_trainer& trainer, fit_run& run) {
        shown_.after_batch(trainer, run);
        if (stop_status() != 0) run.stop();
        return std::chrono::steady_clock::now() - saved_at_ < between_saves ? status{} : save(trainer, run);
    }

    status after_epoch(const adapter_trainer& trainer, const fit_run& run) {
        const status saved = run_keeper::is_due(run) ? save(trainer, run) : status{};
        shown_.after_epoch(trainer, run);
        if (!json_) return saved;
        epoch_record last = with_perplexity(run.state.history.back());
        last.readings.add("tokens_per_second", {shown_.tokens_per_second(), 1});
        print_json(last);
        return saved;
    }

    status after_fit(const adapter_trainer& trainer, const fit_run& run) {
        shown_.after_fit(trainer, run);
        return keeper_.fit_done(trainer_state_of(trainer), run);
    }

private:
    /// An epoch may take hours.
    static constexpr std::chrono::minutes between_saves{10};

    status save(const adapter_trainer& trainer, const fit_run& run) {
        saved_at_ = std::chrono::steady_clock::now();
        return keeper_.save(trainer_state_of(trainer), run);
    }

    bool json_;
    run_keeper& keeper_;
    token_progress shown_;
    std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
};

void require_counted(const example_file& examples, std::span<const std::size_t> chosen, const char* purpose) {
    if (std::ranges::none_of(chosen, [&](std::size_t each) { return examples.counted(each) > 0; }))
        refuse("no example for ", purpose, " has a token that counts",
               examples.cut() > 0 ? "; raise --max-length" : "");
}

adapter_trainer start_trainer(const language_job& job, int batch_size, int longest) {
    const train_request& request = job.request;
    const auto budget = static_cast<isize>(std::min<std::uint64_t>(request.memory_budget, PTRDIFF_MAX));
    adapter_trainer trainer(job.model, job.start,
                            {.batch_size = batch_size,
                             .max_length = longest,
                             .optimizer = optimizer_like(job.optimizer).value(),
                             .memory_budget = budget,
                             .threads = request.threads});
    trainer_state state{job.optimizer, 0, request.seed.value_or(0), {}, request.max_gradient_norm};
    if (job.earlier) {
        const run_record run = load_run(trainer, request.checkpoint);
        if (const status same = trainer.try_adapter(); !same) refuse(request.checkpoint, ": ", same.message());
        state = {job.optimizer, run.step, run.seed, run.tunings, request.max_gradient_norm};
        std::cerr << "ingrain: resuming from " << request.checkpoint << " after " << run.step << " steps\n";
    }
    restore_state(trainer, state);
    return trainer;
}

/// The trainer has the adapter's first values now, and the heap still holds the pages that its planning used.
void free_what_started(language_job& job) {
    job.start = {};
#ifdef __GLIBC__
    ::malloc_trim(0);
#endif
}

void describe_run(const language_job& job, const adapter_trainer& trainer, const example_file& examples,
                  std::span<const std::size_t> training, const fit_options& chosen) {
    std::uint64_t tokens = 0, counted = 0;
    for (const std::size_t each : training) {
        tokens += static_cast<std::uint64_t>(examples.length(each));
        counted += static_cast<std::uint64_t>(examples.counted(each));
    }
    const train_request& request = job.request;
    std::cerr << "ingrain: training " << trainer.parameter_count() << " weights of LoRA in "
              << job.start.layers().size() << " layers, on " << training.size() << " examples of " << tokens
              << " tokens, of which " << counted << " count\n"
              << "ingrain: optimizer " << job.optimizer.kind << ", learning rate "
              << job.optimizer.settings.at("learning_rate") << ", warm-up " << request.warm_up.value_or(0)
              << ", schedule " << request.schedule << ", max gradient norm " << request.max_gradient_norm.value_or(0)
              << ", batch size " << chosen.batch_size << ", epochs " << chosen.epochs << '\n';
    say_if_complete(chosen);
}

} // namespace

int train_language_model(const train_request& asked) {
    language_job job(asked);
    train_request& request = job.request;
    const text_format format = text_format::read(request.model);
    say_if_chats_differ(request.language.adapter, format);
    const example_file examples = open_examples(request.model, format, request.data.inputs.front(),
                                                request.language.max_length, job.model.config().vocabulary);
    const fit_options chosen = plan_fit(request, job.earlier, request.epochs.value_or(1),
                                        request.batch_size.value_or(lora_trainer_settings{}.batch_size));
    const std::size_t held_out = held_out_of(examples.size(), request.validation_split.value_or(0));
    const split_samples parts =
        draw_split(examples.size(), held_out, held_out > 0 ? chosen.start.split.value() : split_rule{});
    require_counted(examples, parts.training, "training");
    if (held_out > 0) require_counted(examples, parts.validation, "validation");
    if (job.earlier)
        require_same_course(request, *job.earlier, chosen, examples.fingerprint(), parts.training.size(), held_out);

    // The first step of a warm-up has a rate of 0, which the shortest runs cannot spare.
    const std::int64_t steps = steps_in_all(chosen, parts.training.size(), job.earlier ? job.earlier->record.step : 0);
    if (!request.warm_up) request.warm_up = steps < 5 ? 0 : std::min<std::int64_t>((steps + 19) / 20, 100);
    const scheduler rates(rate_schedule_of(request, job.optimizer.settings.at("learning_rate"), steps));

    adapter_trainer trainer = start_trainer(job, chosen.batch_size, examples.longest());
    describe_run(job, trainer, examples, parts.training, chosen);
    free_what_started(job);
    const packed all(examples);
    const subset training(all, parts.training), validation(all, parts.validation);
    if (held_out > 0 && !job.earlier)
        std::cerr << text<96>{"ingrain: validation perplexity before training: ",
                              std::to_string(std::exp(evaluate(trainer, validation)["loss"])), "\n"}
                         .view();

    run_keeper keeper(request, {{job.model.weights_fingerprint()}, examples.fingerprint()},
                      [&](run_record record, const run_notes& notes, const std::string& path) {
                          record.optimizer = job.optimizer; // What the schedule has made of it follows from the step.
                          record.notes = notes_as_text(notes, request);
                          return try_save_run(trainer, path, record);
                      });
    language_supervisor watcher(job, keeper);
    catch_stop_signals();
    fit_state end = held_out > 0 ? fit(trainer, training, validation, chosen, rates, watcher)
                                 : fit(trainer, training, chosen, rates, watcher);
    if (end.epoch < chosen.epochs) return stop_status();
    job.model.release_pages(); // This makes room for the export's copy of the adapter.
    if (!request.target.empty())
        keeper.keep_unless([&] {
            request.language.merge ? save_merged(job.model, trainer.adapter(), request.target)
                                   : trainer.adapter().save(request.target, job.model);
        });
    std::ranges::transform(end.history, end.history.begin(), with_perplexity);
    save_reports(request, end.history);
    return 0;
}

} // namespace ingrain::cli
