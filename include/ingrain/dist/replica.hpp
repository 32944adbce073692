/// One rank's part in a step: its executors work on a share of the batch, and end as if they had had all of it.
#pragma once

#include <ingrain/dist/buckets.hpp>
#include <ingrain/exec/executors.hpp>

namespace ingrain::detail {

/// True of an empty container, and of an xt::xarray that was never given a shape.
template <user_data Data> bool holds_no_sample(const Data& data) {
    if constexpr (expression<Data>)
        return data.dimension() == 0 || data.size() == 0;
    else
        return std::ranges::empty(data);
}

template <class Executors>
    requires std::is_class_v<Executors>
class replica {
    using training = typename Executors::training;
    using scalar = typename Executors::scalar;
    static constexpr std::size_t loss_count = Executors::loss_count;
    static_assert(!Executors::from_caller, "data-parallel training needs a loss; caller_gradients is not supported");

public:
    static constexpr auto gradient_bytes = static_cast<std::size_t>(training::tables.slot_bytes);

    replica(mpi::communicator ranks, std::size_t bucket_bytes) : ranks_(ranks), exchange_(ranks, bucket_bytes) {
        isize count = 0;
        for (const placed_parameter& each : Executors::placed) count += moves(each) ? each.stored_size : 0;
        if (count > 0) statistics_.resize(static_cast<std::size_t>(count) + 1);
    }

    const mpi::communicator& ranks() const { return ranks_; }
    std::span<const bucket> buckets() const { return exchange_.buckets(); }
    /// This rank's, in the last call.
    int samples() const { return samples_; }

    template <user_data... Data> status evaluate(Executors& own, const std::tuple<Data...>& data) {
        auto call = own.template start_call<typename Executors::evaluating>();
        return forward(own, call, data, {});
    }

    /// With `updates_next`, no other batch follows before the update.
    template <user_data... Data>
    status accumulate(Executors& own, const std::tuple<Data...>& data, std::int64_t step, bool updates_next) {
        const random_stream masks = own.random_at(step);
        const auto rank = static_cast<std::uint64_t>(ranks_.rank());
        return own.add_batch(
            rank == 0 ? masks : masks.split(hash("rank")).split(rank), updates_next && !own.accumulating(),
            [&](runner<training>& call) { return forward(own, call, data, own.updates_.prepare(step)); },
            // Every rank holds the sums of earlier batches, and one may add them in.
            [&](runner<training>& call, bool keeps, double weight) {
                return backward(own, call, keeps && rank == 0, weight);
            },
            [&](std::size_t loss) { return shares_[loss]; });
    }

private:
    /// The ranks meet after it, so that a failure on one stops all before anything lasting has changed.
    template <compiled_plan Plan, user_data... Data>
    status forward(Executors& own, runner<Plan>& call, const std::tuple<Data...>& data, status outcome) {
        const bool idle = std::apply([](const auto&... each) { return (holds_no_sample(each) && ...); }, data);
        own.forget_results();
        if (outcome && !idle) outcome = own.template run_losses<stage::forward>(call, data);
        samples_ = outcome && !idle ? call.samples() : 0;

        // Each loss, each divisor, and the samples.
        std::array<double, 2 * loss_count + 1> sums{};
        for (std::size_t at = 0; at < loss_count && samples_ > 0; ++at) {
            sums[at] = static_cast<double>(own.loss(at)) * (Executors::averages(at) ? own.divisor(at) : 1);
            sums[loss_count + at] = own.divisor(at);
        }
        sums.back() = samples_;
        if (status agreed = ranks_.agree(outcome, sums); !agreed) return agreed;
        all_samples_ = static_cast<int>(sums.back());
        if (all_samples_ == 0) return status(failure::wrong_shape, "no rank was given a sample");

        for (std::size_t at = 0; at < loss_count; ++at) {
            const double divisor = sums[loss_count + at], whole = divisor == 0 ? 1 : divisor;
            const bool averages = Executors::averages(at);
            shares_[at] = averages ? own.divisor(at) / whole : 1;
            own.losses_[at] = static_cast<scalar>(sums[at] / (averages ? whole : 1));
            own.divisors_[at] = divisor;
        }
        return {};
    }

    status backward(Executors& own, runner<training>& call, bool keeps, double weight) {
        std::byte* const state = own.memory_.template at<std::byte>(region::optimizer_state, 0);
        if (samples_ > 0) {
            call.set(control::keep_gradients, keeps ? 1 : 0);
            call.set(control::gradient_weight, weight);
            call.run_instead(own.team_, [this](const frame_of<training>& f) { exchange_.run_backward(f); });
            own.input_gradients_.template note<training>(samples_);
        } else if (!keeps) {
            for (const bucket& each : buckets()) std::fill_n(state + each.offset, each.bytes, std::byte{});
        }
        exchange_.finish(state);
        return statistics_.empty() ? status{} : average_statistics(own.memory_, call.refused_update());
    }

    static constexpr bool moves(const placed_parameter& each) {
        return each.kind == parameter_kind::statistic && !each.frozen;
    }

    /// By samples, and in double, so that a float that is the same on every rank keeps its bits.
    status average_statistics(const memory& regions, const status& moved) {
        const auto each_value = [&](auto visit) {
            double* sum = statistics_.data();
            for (const placed_parameter& each : Executors::placed)
                for (isize at = 0; moves(each) && at < each.stored_size; ++at)
                    visit(regions.at<scalar>(each.home(), each.offset)[at], *sum++);
        };
        each_value([&](scalar value, double& sum) { sum = static_cast<double>(value) * samples_; });
        statistics_.back() = moved ? 0 : 1;
        ranks_.add_up(statistics_);
        each_value([&](scalar& value, double sum) { value = static_cast<scalar>(sum / all_samples_); });
        return statistics_.back() == 0 ? status{} : ranks_.agree(moved);
    }

    mpi::communicator ranks_;
    gradient_exchange<training> exchange_;
    std::vector<double> statistics_;          ///< And then how many ranks could not move theirs.
    std::array<double, loss_count> shares_{}; ///< This rank's part of each loss.
    int samples_ = 0;
    int all_samples_ = 0;
};

} // namespace ingrain::detail
