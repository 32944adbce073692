/// A trainer of either executor as an engine.
#pragma once

#include "engine.hpp"

#include <iostream>

namespace ingrain::cli {

struct observer_callback {
    observer& listener;

    void before_batch(any_trainer auto& trainer, fit_run& /*run*/) const {
        trainer.optimizer().learning_rate = listener.begin_step(trainer.steps());
    }
    status after_batch(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.batch_done(run); }
    status after_epoch(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.epoch_done(run); }
    status after_fit(any_trainer auto& /*trainer*/, fit_run& run) const { return listener.fit_done(run); }
};

/// `Data` makes `samples` a data set for this trainer.
template <any_trainer Trainer, dataset Data> class trainer_engine final : public training_engine {
public:
    /// It measures the accuracy of the `classifying` outputs. An empty name is the model's only one.
    trainer_engine(Trainer trainer, std::vector<std::string> classifying)
        : trainer_(std::move(trainer)), classifying_(std::move(classifying)) {}

    std::vector<parameter_info> parameters() const override {
        const auto all = trainer_.parameters();
        return {all.begin(), all.end()};
    }
    array<float> parameter(std::string_view label) const override { return trainer_.parameter(label); }
    std::span<float> stored_values(std::string_view label) override { return ingrain::stored_values(trainer_, label); }
    void clear_optimizer_state() override { ingrain::clear_optimizer_state(trainer_); }

    trainer_state state() const override { return trainer_state_of(trainer_); }
    void restore_state(const trainer_state& state) override { ingrain::restore_state(trainer_, state); }
    status save_run(const std::string& path, const run_record& run) const override {
        return try_save_run(trainer_, path, run);
    }
    run_record load_run(const std::string& path) override { return ingrain::load_run(trainer_, path); }

    result<fit_state> fit(const samples& training, const samples& validation, const fit_options& chosen,
                          observer& listener) override {
        const Data trained{training}, held_out{validation};
        if constexpr (requires { trainer_.cached(trained); }) {
            const bool repeats = chosen.epochs - chosen.start.epoch > 1;
            auto first = trainer_.cached(trained, {.keep = repeats});
            auto second = trainer_.cached(held_out, {.keep = repeats});
            if (first.keeps())
                std::cerr << "ingrain: the frozen layers run once for each sample; their outputs take "
                          << (first.bytes() + second.bytes() + 0xfffff) / 0x100000 << " MiB "
                          << (first.on_disk() ? "of a temporary file\n" : "of memory\n");
            return fit_on(first, second, chosen, listener);
        } else {
            return fit_on(trained, held_out, chosen, listener);
        }
    }

private:
    template <dataset Set>
    result<fit_state> fit_on(Set& training, Set& validation, const fit_options& chosen, observer& listener) {
        std::vector<accuracy> metrics;
        for (const std::string& output : classifying_) metrics.push_back({.output = output});
        if (validation.size() == 0) return try_fit(trainer_, training, chosen, metrics, observer_callback{listener});
        return try_fit(trainer_, training, validation, chosen, metrics, observer_callback{listener});
    }

    Trainer trainer_;
    std::vector<std::string> classifying_;
};

} // namespace ingrain::cli
