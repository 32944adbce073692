/// One call of a plan: data in, stages on all threads, results out.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/base/flush_to_zero.hpp>
#include <ingrain/base/team.hpp>
#include <ingrain/exec/frame.hpp>
#include <ingrain/exec/memory.hpp>
#include <ingrain/exec/user_data.hpp>

namespace ingrain::detail {

inline status check_threads(int threads) {
    return threads >= 0 ? status{}
                        : status(failure::invalid_argument, "threads is ", threads,
                                 "; it must be positive, or 0 for one a core");
}
inline int threads_for(int wanted, int most) { return std::min(wanted > 0 ? wanted : team::cores(), most); }

/// The way into a plan for either executor. It also has `ports<Kind>()` and `run<Stage>(frame)`.
template <class Entry>
concept plan_entry = requires(const Entry& entry) {
    typename Entry::scalar;
    Entry::most_loss_groups;
    { entry.threaded() } -> std::same_as<bool>;
    { entry.use() } -> std::same_as<purpose>;
    { entry.from_caller() } -> std::same_as<bool>;
};

template <plan_entry Entry> class runner {
public:
    using scalar = typename Entry::scalar;

    /// `samples` is 0 for a call that brings its own data.
    runner(const Entry& entry, const memory& regions, step_time* times, int samples)
        : entry_(entry), memory_(regions), times_(times), samples_(samples) {
        controls_.fill(1);
    }

    const Entry& entry() const { return entry_; }
    int samples() const { return samples_ > 0 ? samples_ : 1; }
    void set(control which, double value, std::size_t index = 0) {
        controls_[static_cast<std::size_t>(which) + index] = static_cast<scalar>(value);
    }

    void draw_from(const random_stream& stream) { random_ = stream; }

    /// Copies the caller's data into an input or a target.
    template <number Element, user_data Data>
    status receive(port_kind kind, const placed_port& port, const Data& data) {
        const data_label label{kind == port_kind::input ? "input"
                               : entry_.from_caller()   ? "the gradient of output"
                                                        : "target",
                               port.name};
        if (status fits = check_shape(data, label, port.shape, samples_); !fits) return fits;
        const isize size = port.shape.for_samples(samples_).size();
        Element* const target = memory_.at<Element>(region::workspace, port.offset);
        const status read = read_elements(data, label, target, size);
        if constexpr (std::floating_point<Element>)
            if (read && port.meaning.probabilities) return check_probabilities(label, target, size);
        return read;
    }

    scalar loss(std::size_t at) const { return *memory_.at<scalar>(region::workspace, losses()[at].offset); }

    /// What that loss is a mean over: its counted labels, or else the samples.
    double divisor(std::size_t at) const {
        for (const placed_port& each : entry_.template ports<port_kind::divisor>())
            if (each.name == losses()[at].name)
                return static_cast<double>(*memory_.at<scalar>(region::workspace, each.offset));
        return samples();
    }

    /// Runs the forward stage, the backward stage, both, or the update stage. After the forward stage it stops at a bad
    /// index or a loss that is not finite, before anything lasting has changed.
    template <stage First, stage Last> status run(team& threads, const void* rules = nullptr) {
        set(control::samples, samples());
        frame_ = {memory_.starts(), controls_.data(), rules, &fault_, samples(), {}, random_, times_};
        if (entry_.threaded())
            threads.run<&work<First, Last>>(*this);
        else
            work<First, Last>(*this, {});
        return First > stage::forward || healthy() ? refused_update() : complaint();
    }

    /// After the backward or the update stage.
    status refused_update() const {
        const std::string_view* const kept = fault_.not_finite.load();
        return kept == nullptr ? status{}
                               : status(failure::not_finite, "this step would make '", *kept,
                                        "' NaN or infinite; check the data, or lower the learning rate");
    }

    /// After the forward stage: every thread runs pass(frame) in place of the backward stage.
    template <std::invocable<const frame<scalar>&> Pass> void run_instead(team& threads, const Pass& pass) const {
        std::pair<const runner&, const Pass&> both{*this, pass};
        if (entry_.threaded())
            threads.run<&work_instead<Pass>>(both);
        else
            work_instead(both, {});
    }

private:
    template <std::invocable<const frame<scalar>&> Pass>
    static void work_instead(const std::pair<const runner&, const Pass&>& both, worker me) {
        const flush_to_zero guard;
        frame<scalar> own = both.first.frame_;
        own.worker = me;
        both.second(own);
    }

    template <stage First, stage Last> static void work(const runner& self, worker me) {
        const flush_to_zero guard;
        frame<scalar> own = self.frame_;
        own.worker = me;
        if constexpr (First == stage::forward) self.entry_.template run<stage::forward>(own);
        if constexpr (First == stage::forward && Last > First) {
            me.sync();
            if (!self.healthy()) return;
        }
        if constexpr (First <= stage::backward && stage::backward <= Last)
            self.entry_.template run<stage::backward>(own);
        if constexpr (First == stage::update) self.entry_.template run<stage::update>(own);
    }

    bool healthy() const {
        bool fine = !fault_.raised.load();
        if (entry_.use() == purpose::train)
            for (std::size_t at = 0; at < losses().size(); ++at)
                fine = fine && is_finite(static_cast<double>(loss(at)));
        return fine;
    }

    INGRAIN_COLD status complaint() const {
        if (fault_.raised.load() && fault_.what == nullptr)
            return status(failure::out_of_range, "while_loop at '", *fault_.layer,
                          "': its condition still holds after max_trips = ", fault_.limit);
        if (fault_.raised.load() && fault_.limit == 0)
            return status(
                failure::out_of_range, "integer arithmetic at or after '", *fault_.layer,
                "': a result is beyond 32 bits (24 in an imported float64), or undefined, as after a division by zero");
        if (fault_.raised.load() && fault_.limit < 0)
            return status(failure::out_of_range, "attention at or after '", *fault_.layer, "': token ", fault_.position,
                          " has position ", fault_.value, "; expected ", -1 - fault_.limit, ", ", fault_.what);
        if (fault_.raised.load())
            return status(failure::out_of_range, "'", *fault_.layer, "': ", fault_.what, " ", fault_.value,
                          " at position ", fault_.position, " is out of range; expected 0 to ", fault_.limit - 1);
        for (std::size_t at = 0; at < losses().size(); ++at)
            if (!is_finite(static_cast<double>(loss(at))))
                return status(failure::not_finite, "loss '", losses()[at].name,
                              "' is not finite; check the data, or lower the learning rate");
        return {};
    }

    std::span<const placed_port> losses() const { return entry_.template ports<port_kind::loss>(); }

    [[no_unique_address]] const Entry entry_;
    const memory& memory_;
    step_time* times_;
    int samples_;
    std::array<scalar, static_cast<std::size_t>(control::loss_factors) + Entry::most_loss_groups> controls_{};
    random_stream random_{0};
    fault fault_;
    frame<scalar> frame_;
};

} // namespace ingrain::detail
