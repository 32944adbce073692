/// Shows a fit as it goes.
#pragma once

#include <ingrain/train/callbacks.hpp>

#include <cstdio>
#include <cstdlib>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace ingrain {

enum class progress_style : std::uint8_t {
    automatic, ///< A bar on a terminal, and lines elsewhere.
    lines,     ///< One line after each epoch.
    bar,       ///< Those, and a bar that is redrawn in place ten times a second.
};

namespace detail {

inline bool is_terminal([[maybe_unused]] std::FILE* out) {
#if __has_include(<unistd.h>)
    const char* const kind = std::getenv("TERM");
    return isatty(fileno(out)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
#else
    return false;
#endif
}

/// Four decimals, or an exponent where those would show too little or too much.
inline void print_reading(std::FILE* out, const reading& each) {
    const double value = each.total.mean(), size = std::abs(value);
    const bool plain = size == 0 || (size >= 1e-3 && size < 1e5);
    static_cast<void>(std::fprintf(out, plain ? "  %s %.4f" : "  %s %.2e", each.name.c_str(), value));
}

} // namespace detail

/// A callback. Output that cannot be written does not end the fit.
class progress {
public:
    explicit progress(std::FILE* out = stdout, progress_style style = progress_style::automatic)
        : out_(out),
          draws_bar_(style == progress_style::automatic ? detail::is_terminal(out) : style == progress_style::bar) {}

    void after_batch(const any_trainer auto& /*trainer*/, const fit_run& run) {
        if (draws_bar_ && (!showing_ || run.state.seconds >= drawn_at_ + 0.1)) draw_bar(run);
    }
    void after_epoch(const any_trainer auto& /*trainer*/, const fit_run& run) { print_line(run); }
    void after_fit(const any_trainer auto& /*trainer*/, const fit_run& /*run*/) { erase_bar(); }

private:
    static constexpr std::size_t bar_width = 24;

    void draw_bar(const fit_run& run) {
        const fit_state& state = run.state;
        const double done = static_cast<double>(state.sample) / static_cast<double>(run.samples);
        std::string bar(static_cast<std::size_t>(done * bar_width), '#');
        bar.resize(bar_width, '.');
        static_cast<void>(std::fprintf(out_, "\repoch %d/%d  [%s] %3.0f%%", state.epoch + 1, run.options.epochs,
                                       bar.c_str(), 100 * done));
        // Only the loss, for a line that wraps cannot be redrawn.
        detail::print_reading(out_, *state.running.begin());
        static_cast<void>(std::fprintf(out_, "  %.0f s left\033[K", state.seconds * (1 - done) / done));
        static_cast<void>(std::fflush(out_));
        showing_ = true;
        drawn_at_ = state.seconds;
    }

    void erase_bar() {
        if (!std::exchange(showing_, false)) return;
        static_cast<void>(std::fputs("\r\033[K", out_));
        static_cast<void>(std::fflush(out_));
    }

    void print_line(const fit_run& run) {
        erase_bar();
        const epoch_record& last = run.state.history.back();
        static_cast<void>(std::fprintf(out_, "epoch %d/%d", last.epoch + 1, run.options.epochs));
        for (const reading& each : last.readings) detail::print_reading(out_, each);
        static_cast<void>(std::fprintf(out_, "  %.1f s\n", last.seconds));
        static_cast<void>(std::fflush(out_));
    }

    std::FILE* out_;
    bool draws_bar_;
    bool showing_ = false;
    double drawn_at_ = 0;
};

} // namespace ingrain
