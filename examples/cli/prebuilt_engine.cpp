#include "prebuilt_engine.hpp"

#include "any_columns.hpp"
#include "trainer/data.hpp"
#include "trainer/losses.hpp"
#include "trainer/trainer_engine.hpp"

#include <ingrain/io/cached_trainer.hpp>
#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {
namespace {

prebuilt::trainer::settings_type settings_of(const training_job& job) {
    const auto attach = [kind = job.loss, targeted = job.targeted](graph& g, std::span<const prediction> outputs) {
        constexpr std::array each{attach_where<mse>, attach_where<marked_cross_entropy>,
                                  attach_where<binary_cross_entropy>};
        each.at(static_cast<std::size_t>(kind))(targeted, g, outputs);
    };
    return {.loss = attach,
            .options = job.as_options(),
            .optimizer = optimizer_like(job.optimizer).value(),
            .threads = job.request.threads};
}

template <std::movable Made> Made or_refusal(result<Made> made, const model_file& model) {
    if (!made) refuse(model.path(), ": ", printable(made.message(), 1000));
    return std::move(made).value();
}

/// Nothing for a model without a mask, since then its padding counts.
std::optional<length_options> lengths_of(const model_file& model, bool by_length) {
    const auto is_mask = [](const model_port& port) {
        return port.name.find("mask") != std::string::npos && port.shape.batched && port.shape.rank == 2;
    };
    if (!by_length || std::ranges::count_if(model.inputs(), is_mask) != 1) return std::nullopt;
    return length_options{};
}

template <any_trainer Trainer>
std::unique_ptr<training_engine> engine_of(result<Trainer> made, const training_job& job) {
    return std::make_unique<trainer_engine<Trainer, any_columns>>(or_refusal(std::move(made), job.model),
                                                                  job.classifying_outputs());
}

template <weight_owner Predictor> prediction_source predictions_of(result<Predictor> made, const model_file& model) {
    return [predictor = std::make_shared<Predictor>(or_refusal(std::move(made), model)), ports = model.outputs(),
            count = model.inputs().size(), inputs = any_columns::batch_type{}](
               const samples& data, std::span<const std::size_t> indices, std::span<const std::size_t> next,
               std::vector<std::vector<double>>& results) mutable {
        results.resize(ports.size());
        for (std::size_t at = 0; at < ports.size(); ++at)
            results[at].resize(product_of(extents_for(ports[at], indices.size())));
        any_columns{data}.gather(indices, inputs).check();
        if (!next.empty()) data.expect(next, std::nullopt);
        // Any targets follow the inputs.
        predictor->predict_into(std::span(std::get<0>(inputs)).first(count), results);
    };
}

} // namespace

std::unique_ptr<training_engine> prebuilt_engine(const training_job& job) {
    using cached_trainer = runtime::cached_trainer<runtime::any_optimizer, backend::prebuilt>;
    const std::optional<length_options> lengths = lengths_of(job.model, job.by_length);
    // Neither the epochs, the budget nor the disk has a say here, so none of them can change a bit.
    if (cached_trainer::pays(job.model, settings_of(job), lengths))
        return engine_of(cached_trainer::try_create(job.model, settings_of(job), lengths), job);
    if (lengths)
        return engine_of(runtime::by_length<prebuilt::trainer>::try_create(job.model, settings_of(job), *lengths), job);
    return engine_of(prebuilt::trainer::try_create(job.model, settings_of(job)), job);
}

prediction_source prebuilt_predictions(const model_file& model, int batch_size, int threads, bool by_length) {
    const runtime::predictor_settings chosen{.options = {.batch = batch_size, .max_threads = most_threads(threads)},
                                             .threads = threads};
    std::optional<length_options> lengths = lengths_of(model, by_length);
    if (!lengths) return predictions_of(prebuilt::predictor::try_create(model, chosen), model);
    // A text's scores then do not depend on its neighbours.
    lengths->overhead = 0;
    return predictions_of(runtime::by_length<prebuilt::predictor>::try_create(model, chosen, *lengths), model);
}

void require_plan(const training_job& job) {
    const plan planned = runtime::plan_of<backend::prebuilt>(job.model, settings_of(job));
    if (!planned.error().empty()) refuse(job.model.path(), ": ", printable(planned.error(), 1000));
}

} // namespace ingrain::cli
