/// Data that the ranks share out, and the losses and metrics of all shares together.
#pragma once

#include <ingrain/dist/trainer.hpp>
#include <ingrain/train/evaluate.hpp>

namespace ingrain {
namespace detail {

/// Each rank fetches only its share of each batch.
template <dataset Data> struct sharded {
    using batch_type = batch_of<Data>;

    Data& whole;
    mpi::communicator ranks;

    std::size_t size() const { return whole.size(); }

    status gather(std::span<const std::size_t> indices, batch_type& filled, std::optional<int> epoch = {}) const {
        const std::span<const std::size_t> own = ranks.share_of(indices);
        if (own.empty()) filled = batch_type();
        return ranks.agree(own.empty() ? status{} : gather_batch(whole, own, filled, epoch));
    }

    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const {
        expect_batch(whole, ranks.share_of(indices), epoch);
    }
};

template <any_trainer Trainer>
    requires mpi::any_trainer<Trainer>
class measurer<Trainer> {
    using local_measurer = measurer<typename Trainer::local_type>;

public:
    explicit measurer(const Trainer& trainer) : trainer_(trainer), local_(trainer) {}

    template <std::destructible... Extras> status check(const Extras&... extras) const {
        return local_.check(extras...);
    }

    template <user_data... Columns, std::destructible... Extras>
    status add(readings& totals, std::size_t all_samples, const std::tuple<Columns...>& data, const Extras&... extras) {
        local_.add_losses(totals, all_samples);
        // A rank without samples measures nothing, so the names come from elsewhere.
        readings named, own;
        status outcome;
        (add_name(named, extras), ...);
        if (const auto samples = static_cast<std::size_t>(trainer_.own_samples()); samples > 0)
            outcome = local_.add_metrics(own, samples, data, extras...);

        sums_.clear();
        for (const reading& each : named) {
            const auto found = std::ranges::find(own, each.name, &reading::name);
            const tally part = found != own.end() ? found->total : tally{};
            sums_.insert(sums_.end(), {found != own.end() ? 1.0 : 0.0, part.sum, part.count});
        }
        if (status agreed = trainer_.ranks().agree(outcome, sums_); !agreed) return agreed;
        for (const double* sum = sums_.data(); const reading& each : named) {
            if (const bool measured = sum[0] > 0; measured) totals.add(each.name, {sum[1], sum[2]});
            sum += 3;
        }
        return {};
    }

private:
    template <std::destructible Extra> static void add_name(readings& named, [[maybe_unused]] const Extra& extra) {
        if constexpr (metric<Extra>) named.add(reading_name(extra), {});
    }

    const Trainer& trainer_;
    local_measurer local_;
    std::vector<double> sums_;
};

} // namespace detail

/// Every rank passes the whole data set, evaluates a share of it, and gets the readings of all.
template <mpi::any_trainer Trainer, dataset Data, metric... Metrics>
result<readings> try_evaluate(Trainer& trainer, Data&& data, const Metrics&... metrics) {
    if (!trainer.ranks().all_same(data.size()))
        return status(failure::invalid_argument, "every rank must pass the whole data set, and the sizes differ");
    if (status usable = detail::measurer<Trainer>(trainer).check(metrics...); !usable) return usable;
    detail::sharded<Data> shares{data, trainer.ranks()};
    return detail::evaluate_first(data.size(), trainer, shares, metrics...);
}

} // namespace ingrain
