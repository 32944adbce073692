/// Parts of a data set.
#pragma once

#include <ingrain/train/split.hpp>

#include <memory>

namespace ingrain {

struct hold_out_options {
    double fraction = 0; ///< Of the samples, rounded to the nearest whole number.
    /// Unless it is false, which holds out the last samples, they are drawn at random: by class, if there are labels.
    std::optional<bool> shuffle{};
    std::uint64_t seed = 0;
};

namespace detail {

/// What the two parts of a split share, so that they change together.
struct shared_split : split_samples {
    std::optional<split_rule> rule{}; ///< None if the caller chose the samples.
    bool asked_to_shuffle = false;
};

} // namespace detail

/// The chosen samples of a data set, which must outlive it.
template <dataset Data> class subset {
public:
    using batch_type = detail::batch_of<Data>;
    static constexpr bool keeps_state = detail::stateful<Data>;

    subset(Data& whole, std::vector<std::size_t> chosen)
        : subset(whole, std::make_shared<detail::shared_split>(detail::shared_split{{std::move(chosen), {}}}), false) {}
    subset(Data& whole, std::shared_ptr<detail::shared_split> split, bool held_out)
        : whole_(&whole), split_(std::move(split)), held_out_(held_out) {}

    std::size_t size() const { return chosen().size(); }
    bool varies() const { return detail::varies(*whole_); }

    status gather(std::span<const std::size_t> indices, batch_type& filled, std::optional<int> epoch = {}) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        return gather_batch(*whole_, in_whole(indices), filled, epoch);
    }

    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const
        requires detail::looks_ahead<Data>
    {
        if (detail::check_indices(indices, size())) whole_->expect(in_whole(indices), epoch);
    }

    /// For `fit`. Both parts of a hold_out are drawn again by the `rule` of a run that goes on; a new run gets theirs.
    status agree_on_split(std::optional<split_rule>& rule) const {
        if (!split_->rule) return {};
        if (!rule) rule = split_->rule;
        // A version 1 checkpoint does not say that its run asked for a random split.
        if (rule->method == split_method::tail && split_->asked_to_shuffle)
            rule = {split_method::random, split_->rule->seed};
        if (rule == split_->rule) return {};
        result<split_samples> drawn = detail::split_of(*whole_, split_->validation.size(), *rule);
        if (!drawn) return status(drawn);
        *split_ = {std::move(drawn).value(), rule};
        return {};
    }

private:
    const std::vector<std::size_t>& chosen() const { return held_out_ ? split_->validation : split_->training; }

    std::vector<std::size_t> in_whole(std::span<const std::size_t> indices) const {
        std::vector<std::size_t> found(indices.size());
        for (std::size_t at = 0; at < indices.size(); ++at) found[at] = chosen()[indices[at]];
        return found;
    }

    Data* whole_;
    std::shared_ptr<detail::shared_split> split_;
    bool held_out_;
};

template <dataset Data> struct data_split {
    subset<Data> training;
    subset<Data> validation;
};

/// Sets part of a data set aside for validation. To find the classes, it reads data with labels once.
template <dataset Data> result<data_split<Data>> try_hold_out(Data& whole, const hold_out_options& chosen) {
    if (!(chosen.fraction > 0) || chosen.fraction >= 1)
        return status(failure::invalid_argument, "hold_out: the fraction must be above 0 and below 1");
    const std::size_t size = whole.size();
    const auto held = static_cast<std::size_t>(std::llround(chosen.fraction * static_cast<double>(size)));
    if (held == 0 || held == size)
        return status(failure::invalid_argument, "hold_out: that fraction of ", size, " samples leaves none for ",
                      held == 0 ? "validation" : "training");
    const split_rule rule{chosen.shuffle.value_or(true) ? split_method::by_class : split_method::tail, chosen.seed};
    result<split_samples> drawn = detail::split_of(whole, held, rule);
    if (!drawn) return status(drawn);
    const auto split = std::make_shared<detail::shared_split>(
        detail::shared_split{std::move(drawn).value(), rule, chosen.shuffle.value_or(false)});
    return data_split<Data>{{whole, split, false}, {whole, split, true}};
}

template <dataset Data> data_split<Data> hold_out(Data& whole, const hold_out_options& chosen) {
    return try_hold_out(whole, chosen).value();
}

} // namespace ingrain
