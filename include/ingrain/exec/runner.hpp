/// One call of a plan: data in, stages on all threads, results out.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/base/flush_to_zero.hpp>
#include <ingrain/base/team.hpp>
#include <ingrain/exec/executor.hpp>
#include <ingrain/exec/memory.hpp>
#include <ingrain/exec/user_data.hpp>

namespace ingrain::detail {

template <compiled_plan Plan> class runner {
public:
    using scalar = typename Plan::scalar;
    using entry = executor<typename Plan::backend_type, typename Plan::layout_type, Plan, 0>;
    template <port_kind Kind> static constexpr auto ports = manifest<Plan>::template ports<Kind>;
    template <port_kind Kind, std::size_t At> static constexpr dtype element_of = ports<Kind>[At].element;
    template <port_kind Kind, std::size_t At> using element = element_type<element_of<Kind, At>, scalar>;

    /// `samples` is 0 for a call that brings its own data.
    runner(const memory& regions, step_time* times, int samples) : memory_(regions), times_(times), samples_(samples) {
        controls_.fill(1);
    }

    int samples() const { return samples_ > 0 ? samples_ : 1; }
    void set(control which, double value, std::size_t index = 0) {
        controls_[static_cast<std::size_t>(which) + index] = static_cast<scalar>(value);
    }

    void draw_from(const random_stream& stream) { random_ = stream; }

    /// Copies the items of `data` from `First` on into the ports of one kind.
    template <port_kind Kind, std::size_t First, user_data... Data> status receive(const std::tuple<Data...>& data) {
        return each_port<Kind>([&]<std::size_t At>() {
            const placed_port& port = ports<Kind>[At];
            constexpr bool from_caller = Plan::tables.from_caller;
            const data_label label{Kind == port_kind::input ? "input"
                                   : from_caller            ? "the gradient of output"
                                                            : "target",
                                   port.name};
            if (status fits = check_shape(std::get<First + At>(data), label, port.shape, samples_); !fits) return fits;
            const isize size = port.shape.for_samples(samples_).size();
            const status read = read_elements(std::get<First + At>(data), label, address_of<Kind, At>(), size);
            if constexpr (ports<Kind>[At].meaning.probabilities)
                if (read) return check_probabilities(label, address_of<Kind, At>(), size);
            return read;
        });
    }

    scalar loss(std::size_t at) const {
        return *memory_.at<scalar>(region::workspace, ports<port_kind::loss>[at].offset);
    }

    /// What that loss is a mean over: its counted labels, or else the samples.
    double divisor(std::size_t at) const {
        for (const placed_port& each : ports<port_kind::divisor>)
            if (each.name == ports<port_kind::loss>[at].name)
                return static_cast<double>(*memory_.at<scalar>(region::workspace, each.offset));
        return samples();
    }

    /// Runs the forward stage, the backward stage, both, or the update stage. After the forward stage it stops at a bad
    /// index or a loss that is not finite, before anything lasting has changed.
    template <stage First, stage Last>
    status run(team& threads, const rule_of<typename Plan::optimizer_type, scalar>* rules = nullptr) {
        set(control::samples, samples());
        frame_ = {memory_.starts(), controls_.data(), rules, &fault_, samples(), {}, random_, times_};
        if constexpr (Plan::tables.threaded)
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
    template <std::invocable<const frame_of<Plan>&> Pass> void run_instead(team& threads, const Pass& pass) const {
        std::pair<const runner&, const Pass&> both{*this, pass};
        if constexpr (Plan::tables.threaded)
            threads.run<&work_instead<Pass>>(both);
        else
            work_instead(both, {});
    }

private:
    template <std::invocable<const frame_of<Plan>&> Pass>
    static void work_instead(const std::pair<const runner&, const Pass&>& both, worker me) {
        const flush_to_zero guard;
        frame_of<Plan> own = both.first.frame_;
        own.worker = me;
        both.second(own);
    }

    template <stage First, stage Last> static void work(const runner& self, worker me) {
        const flush_to_zero guard;
        frame_of<Plan> own = self.frame_;
        own.worker = me;
        if constexpr (First == stage::forward) entry::template run<stage::forward>(own);
        if constexpr (First == stage::forward && Last > First) {
            me.sync();
            if (!self.healthy()) return;
        }
        if constexpr (First <= stage::backward && stage::backward <= Last) entry::template run<stage::backward>(own);
        if constexpr (First == stage::update) entry::template run<stage::update>(own);
    }

    bool healthy() const {
        bool fine = !fault_.raised.load();
        if constexpr (Plan::purpose == purpose::train)
            for (std::size_t at = 0; at < ports<port_kind::loss>.size(); ++at)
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
        if (fault_.raised.load())
            return status(failure::out_of_range, "'", *fault_.layer, "': ", fault_.what, " ", fault_.value,
                          " at position ", fault_.position, " is out of range; expected 0 to ", fault_.limit - 1);
        for (std::size_t at = 0; at < ports<port_kind::loss>.size(); ++at)
            if (!is_finite(static_cast<double>(loss(at))))
                return status(failure::not_finite, "loss '", ports<port_kind::loss>[at].name,
                              "' is not finite; check the data, or lower the learning rate");
        return {};
    }

    template <port_kind Kind, std::size_t At> element<Kind, At>* address_of() const {
        return memory_.at<element<Kind, At>>(region::workspace, ports<Kind>[At].offset);
    }

    /// The first failure of visit.operator()<At>() over the ports of one kind.
    template <port_kind Kind, std::size_t At = 0, std::copy_constructible Visit>
    static status each_port(const Visit& visit) {
        if constexpr (At == ports<Kind>.size()) {
            return {};
        } else {
            if (status outcome = visit.template operator()<At>(); !outcome) return outcome;
            return each_port<Kind, At + 1>(visit);
        }
    }

    const memory& memory_;
    step_time* times_;
    int samples_;
    std::array<scalar, static_cast<std::size_t>(control::loss_factors) + std::size_t{Plan::tables.loss_groups}>
        controls_{};
    random_stream random_{0};
    fault fault_;
    frame_of<Plan> frame_;
};

} // namespace ingrain::detail
