#include "standalone.hpp"

#include "flags.hpp"
#include "safeguards.hpp"
#include "training.hpp"

#include <ingrain/io/model_file.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

int run_request(const built_trainer& built, const train_request& request) {
    if (request.model.empty() && built.model.empty())
        refuse("give the path of ", built.model_name, ", whose weights are in files beside it");
    const model_source source = [&](const import_options& options) {
        if (!request.model.empty()) return try_read_model(request.model, options);
        return try_read_model(std::string(built.model_name), {built.model.begin(), built.model.end()}, options);
    };
    train_request completed = request;
    std::optional<earlier_run> earlier = take_up_checkpoint(completed);
    if (completed.named.has_flags())
        refuse(request.checkpoint, ": its run is on photos, texts or names, which only `ingrain train` reads");
    training_job job(completed, std::move(earlier), shaped_by(source, completed.data));
    if (job.definitions() != built.definitions || (request.onert.metric == 0 && !built.measures_accuracy))
        refuse(
            "this trainer was built for another model, loss, optimizer, metric or choice of layers; run `ingrain build` again",
            job.request.import.rules_version < request.import.rules_version
                ? ", with --rules-version 1 for this checkpoint"
                : "");
    if (job.clips() && !built.can_clip) refuse("this trainer cannot clip gradients; build it with --max-gradient-norm");
    if (job.batch_size > built.largest_batch)
        refuse("this trainer was built for batches of up to ", built.largest_batch);
    return train(job, [&](const training_job& ready) {
        return built.make_engine(ready.model, request.threads, ready.classifying_outputs());
    });
}

} // namespace

int run_standalone(const built_trainer& built, int argc, const char* const* argv) {
    guard_streams();
    CLI::App app("Trains " + std::string(built.model_name) + ". The flags that it was built with are its defaults.",
                 argv[0]);
    train_request request;
    app.add_option("model", request.model, "A file of the same model with other weights, in place of the built-in one");
    add_training_flags(app, request);
    try {
        app.parse(std::vector(built.defaults));
        app.parse(arguments_of(argc, argv));
        // The two flags for epochs exclude each other, so one that is given now replaces the other's default.
        if (app.count("--epoch") > 0) request.epochs.reset();
        if (app.count("--epochs") > 0) request.onert.epochs.reset();
        return run_request(built, request);
    } catch (const CLI::ParseError& problem) {
        return app.exit(problem);
    } catch (const std::exception& problem) {
        std::cerr << "ingrain: " << problem.what() << '\n';
        return 1;
    }
}

} // namespace ingrain::cli
