/// Shows a language model's fit as it goes.
#pragma once

#include <ingrain/train/progress.hpp>

#include <chrono>

namespace ingrain {

/// The same record, with exp(loss) after each loss.
inline epoch_record with_perplexity(const epoch_record& epoch) {
    epoch_record shown{epoch.epoch, {}, epoch.seconds};
    for (const auto& [label, total] : epoch.readings) {
        shown.readings.add(label, total);
        if (label.ends_with("loss"))
            shown.readings.add(label.substr(0, label.size() - 4) + "perplexity",
                               {std::exp(total.mean()) * total.count, total.count});
    }
    return shown;
}

/// A callback for a lora_trainer: the last step's loss, the tokens a second and the time left. It redraws that line on
/// a terminal, and elsewhere adds one every ten seconds. Under MPI only rank 0 prints, and with a null stream it only
/// measures.
class token_progress {
public:
    explicit token_progress(std::FILE* out = stdout, progress_style style = progress_style::automatic)
        : out_(out), redraws_(out != nullptr && (style == progress_style::automatic ? detail::is_terminal(out)
                                                                                    : style == progress_style::bar)) {}

    template <any_trainer Trainer> void before_fit(const Trainer& trainer, const fit_run& run) {
        if constexpr (detail::distributed<Trainer>)
            if (!trainer.ranks().is_root()) out_ = nullptr;
        first_tokens_ = trainer.trained_tokens();
        first_done_ = examples_done(run);
        began_ = clock::now();
        seconds_ = 0;
        shown_at_ = -quiet_seconds;
    }
    void before_batch(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) { step_began_ = clock::now(); }

    void after_batch(const any_trainer auto& trainer, const fit_run& run) {
        seconds_ += since(step_began_);
        rate_ = static_cast<double>(trainer.trained_tokens() - first_tokens_) / seconds_;
        const double now = since(began_), done = examples_done(run),
                     all = static_cast<double>(run.samples) * run.options.epochs;
        if (out_ == nullptr || now < shown_at_ + (redraws_ ? 0.1 : quiet_seconds)) return;
        shown_at_ = now;
        const auto left = static_cast<long long>(now * (all - done) / (done - first_done_));
        static_cast<void>(
            std::fprintf(out_, "%sstep %lld  %3.0f%%  loss %.4f  %.0f tokens/s  %lld:%02lld:%02lld left%s",
                         redraws_ ? "\r" : "", static_cast<long long>(trainer.steps()), 100 * done / all, run.loss,
                         rate_, left / 3600, left / 60 % 60, left % 60, redraws_ ? "\033[K" : "\n"));
        static_cast<void>(std::fflush(out_));
    }

    void after_epoch(const any_trainer auto& trainer, const fit_run& run) const {
        if (out_ == nullptr) return;
        after_fit(trainer, run);
        const epoch_record last = with_perplexity(run.state.history.back());
        static_cast<void>(std::fprintf(out_, "epoch %d/%d", last.epoch + 1, run.options.epochs));
        for (const reading& each : last.readings) detail::print_reading(out_, each);
        static_cast<void>(std::fprintf(out_, "  %.0f tokens/s  %.1f s\n", rate_, last.seconds));
        static_cast<void>(std::fflush(out_));
    }

    void after_fit(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) const {
        if (out_ == nullptr || !redraws_) return;
        static_cast<void>(std::fputs("\r\033[K", out_));
        static_cast<void>(std::fflush(out_));
    }

    /// Over the steps of this fit so far.
    double tokens_per_second() const { return rate_; }

private:
    using clock = std::chrono::steady_clock;
    static constexpr double quiet_seconds = 10;

    static double since(clock::time_point then) { return std::chrono::duration<double>(clock::now() - then).count(); }
    static double examples_done(const fit_run& run) {
        return static_cast<double>(run.samples) * run.state.epoch + static_cast<double>(run.state.sample);
    }

    std::FILE* out_;
    bool redraws_;
    std::uint64_t first_tokens_ = 0;
    double first_done_ = 0, seconds_ = 0, rate_ = 0, shown_at_ = 0;
    clock::time_point began_, step_began_;
};

} // namespace ingrain
