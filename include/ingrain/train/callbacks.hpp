/// Code that `fit` calls as it goes.
#pragma once

#include <ingrain/train/fit_state.hpp>
#include <ingrain/train/measure.hpp>

namespace ingrain {

/// What a callback sees of a fit.
struct fit_run {
    const fit_state& state; ///< A copy taken in any hook can be resumed from.
    const fit_options& options;
    const std::size_t samples; ///< In each epoch.
    double loss = 0;           ///< Of the last batch, before its update.
    bool stop_wanted = false;
    status outcome{};                          ///< In `after_fit`: the failure that ended the fit, if any.
    std::span<const std::byte> best_weights{}; ///< Early stopping's, for a checkpoint.
    bool restored_best = false;                ///< Whether the trainer has those now, and cannot go on from `state`.

    /// Ends the fit once every callback has had the current hook.
    void stop() { stop_wanted = true; }
};

namespace detail {

/// Each can be invoked on exactly those callbacks that have the member of its name.
namespace hook {

inline constexpr auto before_fit = [](auto& self, auto&... with) -> decltype(self.before_fit(with...)) {
    return self.before_fit(with...);
};
inline constexpr auto before_batch = [](auto& self, auto&... with) -> decltype(self.before_batch(with...)) {
    return self.before_batch(with...);
};
inline constexpr auto after_batch = [](auto& self, auto&... with) -> decltype(self.after_batch(with...)) {
    return self.after_batch(with...);
};
inline constexpr auto after_epoch = [](auto& self, auto&... with) -> decltype(self.after_epoch(with...)) {
    return self.after_epoch(with...);
};
inline constexpr auto after_fit = [](auto& self, auto&... with) -> decltype(self.after_fit(with...)) {
    return self.after_fit(with...);
};

} // namespace hook

template <class Self, class Trainer, class... Hooks>
concept has_hook = (std::invocable<Hooks, Self&, Trainer&, fit_run&> || ...);

/// Does nothing if `self` lacks the hook.
template <std::copy_constructible Hook, std::destructible Self, any_trainer Trainer>
status call_hook([[maybe_unused]] Hook when, Self& self, Trainer& trainer, [[maybe_unused]] fit_run& run) {
    if constexpr (has_hook<Self, Trainer, Hook>) {
        using returned = decltype(when(self, trainer, run));
        static_assert(std::is_void_v<returned> || std::derived_from<returned, status>,
                      "a hook returns nothing or a status; to end the fit, call run.stop()");
        if constexpr (std::is_void_v<returned>)
            when(self, trainer, run);
        else
            return when(self, trainer, run);
    }
    return {};
}

template <std::invocable<fit_run&> Function> struct after_batch_callback {
    Function function;
    auto after_batch(any_trainer auto& /*trainer*/, fit_run& run) { return function(run); }
};

template <std::invocable<fit_run&> Function> struct after_epoch_callback {
    Function function;
    auto after_epoch(any_trainer auto& /*trainer*/, fit_run& run) { return function(run); }
};

} // namespace detail

/// Has any of the members `before_fit`, `before_batch`, `after_batch`, `after_epoch` and `after_fit`. Each takes
/// (trainer&, fit_run&) and returns nothing or a status; a failure ends the fit and becomes its result. `after_fit` is
/// called however a fit that began has ended, unless by an exception.
template <class Callback, class Trainer>
concept callback_for = detail::has_hook<Callback, Trainer, decltype(detail::hook::before_fit),
                                        decltype(detail::hook::before_batch), decltype(detail::hook::after_batch),
                                        decltype(detail::hook::after_epoch), decltype(detail::hook::after_fit)>;

/// Callbacks made of a function of the fit_run.
template <std::invocable<fit_run&> Function> auto after_batch(Function function) {
    return detail::after_batch_callback<Function>{std::move(function)};
}
template <std::invocable<fit_run&> Function> auto after_epoch(Function function) {
    return detail::after_epoch_callback<Function>{std::move(function)};
}

} // namespace ingrain
