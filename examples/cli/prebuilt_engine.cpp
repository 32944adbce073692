#include "prebuilt_engine.hpp"

#include "any_columns.hpp"
#include "trainer/losses.hpp"
#include "trainer/trainer_engine.hpp"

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

} // namespace

std::unique_ptr<training_engine> prebuilt_engine(const training_job& job) {
    result<prebuilt::trainer> made = prebuilt::trainer::try_create(job.model, settings_of(job));
    if (!made) refuse(job.model.path(), ": ", printable(made.message(), 1000));
    return std::make_unique<trainer_engine<prebuilt::trainer, any_columns>>(std::move(made).value(),
                                                                            job.classifying_outputs());
}

void require_plan(const training_job& job) {
    const plan planned = runtime::plan_of<backend::prebuilt>(job.model, settings_of(job));
    if (!planned.error().empty()) refuse(job.model.path(), ": ", printable(planned.error(), 1000));
}

} // namespace ingrain::cli
