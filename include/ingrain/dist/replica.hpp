/// One rank's part in a step: its executors work on a share of the batch, and end as if they had had all of it.
#pragma once

#include <ingrain/dist/buckets.hpp>
#include <ingrain/exec/training.hpp>

namespace ingrain::detail {

/// True of an empty container, and of an xt::xarray that was never given a shape.
template <tensor_data Data> bool holds_no_sample(const Data& data) {
    if constexpr (expression<Data>)
        return data.dimension() == 0 || data.size() == 0;
    else
        return std::ranges::empty(data);
}

template <class Executors>
    requires std::is_class_v<Executors>
class replica {
    using scalar = typename Executors::scalar;
    using training_call = typename Executors::training_call;

public:
    replica(const Executors& own, mpi::communicator ranks, std::size_t bucket_bytes)
        : ranks_(ranks), exchange_(ranks, own.placed, bucket_bytes), sums_(2 * own.loss_count + 1),
          shares_(own.loss_count) {
        isize count = 0;
        for (const placed_parameter& each : own.placed) count += moves(each) ? each.stored_size : 0;
        if (count > 0) statistics_.resize(static_cast<std::size_t>(count) + 1);
    }

    const mpi::communicator& ranks() const { return ranks_; }
    std::span<const bucket> buckets() const { return exchange_.buckets(); }
    /// This rank's, in the last call.
    int samples() const { return samples_; }

    template <user_data... Data> status evaluate(Executors& own, const std::tuple<Data...>& data) {
        const status planned = is_idle(data) ? status{} : own.select(purpose::evaluate, data);
        auto call = own.template start_call<purpose::evaluate>();
        return forward(own, call, data, planned);
    }

    /// With `updates_next`, no other batch follows before the update.
    template <user_data... Data>
    status accumulate(Executors& own, const std::tuple<Data...>& data, std::int64_t step, bool updates_next) {
        status ready = own.updates_.prepare(step);
        if (ready && !is_idle(data)) ready = own.select(purpose::train, data);
        const random_stream masks = own.random_at(step);
        const auto rank = static_cast<std::uint64_t>(ranks_.rank());
        return own.add_batch(
            rank == 0 ? masks : masks.split(hash("rank")).split(rank), updates_next && !own.accumulating(),
            [&](training_call& call) { return forward(own, call, data, ready); },
            // Every rank holds the sums of earlier batches, and one may add them in.
            [&](training_call& call, bool keeps, double weight) {
                return backward(own, call, keeps && rank == 0, weight);
            },
            [&](std::size_t loss) { return shares_[loss]; });
    }

private:
    template <user_data... Data> static bool is_idle(const std::tuple<Data...>& data) {
        bool idle = true;
        for_each_tensor(data, [&](std::size_t /*index*/, const auto& each) { idle = idle && holds_no_sample(each); });
        return idle;
    }

    /// The ranks meet after it, so that a failure on one stops all before anything lasting has changed.
    template <plan_entry Entry, user_data... Data>
    status forward(Executors& own, runner<Entry>& call, const std::tuple<Data...>& data, status outcome) {
        const bool idle = is_idle(data);
        own.forget_results();
        if (outcome && !idle) outcome = own.template run_losses<stage::forward>(call, data);
        samples_ = outcome && !idle ? call.samples() : 0;

        const std::span<const placed_port> losses = own.loss_ports();
        std::ranges::fill(sums_, 0);
        for (std::size_t at = 0; at < losses.size() && samples_ > 0; ++at) {
            sums_[at] = static_cast<double>(own.loss(at)) * (losses[at].averages ? own.divisor(at) : 1);
            sums_[losses.size() + at] = own.divisor(at);
        }
        sums_.back() = samples_;
        if (status agreed = ranks_.agree(outcome, sums_); !agreed) return agreed;
        all_samples_ = static_cast<int>(sums_.back());
        if (all_samples_ == 0) return status(failure::wrong_shape, "no rank was given a sample");

        for (std::size_t at = 0; at < losses.size(); ++at) {
            const double divisor = sums_[losses.size() + at], whole = divisor == 0 ? 1 : divisor;
            shares_[at] = losses[at].averages ? own.divisor(at) / whole : 1;
            own.losses_[at] = static_cast<scalar>(sums_[at] / (losses[at].averages ? whole : 1));
            own.divisors_[at] = divisor;
        }
        return {};
    }

    status backward(Executors& own, training_call& call, bool keeps, double weight) {
        std::byte* const state = own.memory_.template at<std::byte>(region::optimizer_state, 0);
        if (samples_ > 0) {
            call.set(control::keep_gradients, keeps ? 1 : 0);
            call.set(control::gradient_weight, weight);
            // The buckets count the steps of the main plan. One for other shapes sends them all at its end.
            const bool overlaps = call.entry().parameters().data() == own.placed.data();
            call.run_instead(own.team_, [&](const frame<scalar>& f) {
                call.entry().run_backward(f, [&](int step) {
                    if (overlaps) exchange_.after(step, f.worker, state);
                });
            });
            own.input_gradients_.note(call);
        } else if (!keeps) {
            for (const bucket& each : buckets()) std::fill_n(state + each.offset, each.bytes, std::byte{});
        }
        exchange_.finish(state);
        return statistics_.empty() ? status{} : average_statistics(own, call.refused_update());
    }

    static constexpr bool moves(const placed_parameter& each) {
        return each.kind == parameter_kind::statistic && !each.frozen;
    }

    /// By samples, and in double, so that a float that is the same on every rank keeps its bits.
    status average_statistics(const Executors& own, const status& moved) {
        const auto each_value = [&](auto visit) {
            double* sum = statistics_.data();
            for (const placed_parameter& each : own.placed)
                for (isize at = 0; moves(each) && at < each.stored_size; ++at)
                    visit(own.memory_.template at<scalar>(each.home(), each.offset)[at], *sum++);
        };
        each_value([&](scalar value, double& sum) { sum = static_cast<double>(value) * samples_; });
        statistics_.back() = moved ? 0 : 1;
        ranks_.add_up(statistics_);
        each_value([&](scalar& value, double sum) { value = static_cast<scalar>(sum / all_samples_); });
        return statistics_.back() == 0 ? status{} : ranks_.agree(moved);
    }

    mpi::communicator ranks_;
    gradient_exchange<scalar> exchange_;
    std::vector<double> statistics_; ///< And then how many ranks could not move theirs.
    std::vector<double> sums_;       ///< Each loss, each divisor, and the samples.
    std::vector<double> shares_;     ///< This rank's part of each loss.
    int samples_ = 0;
    int all_samples_ = 0;
};

} // namespace ingrain::detail
